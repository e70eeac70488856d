import type { Database } from '../duckdb/database.js';
import { LakejoinError } from '../errors.js';
import type { DamagedFile } from '../hudi/damage.js';
import { keepsDeleted } from '../hudi/deleted-at.js';
import type { FileGroupId } from '../hudi/file-names.js';
import type { HudiTable } from '../hudi/table.js';
import { readWholeRows } from '../hudi/whole-rows.js';
import type { Log } from '../log.js';
import type { LooseRows } from '../sink/carry-over.js';
import { evolutionOf } from '../sink/evolution.js';
import type { FileGroupState } from '../sink/file-groups.js';
import { lakeColumns, type Output } from '../sink/output.js';
import type { HeldRows } from '../sink/sink.js';
import { readStoredRows, surveyStoredRows } from '../sink/stored-rows.js';

/** What a table holds before a load. */
export interface Holdings extends HeldRows {
  readonly output: Output;
  readonly table: HudiTable;
  readonly groups: readonly FileGroupState[];
  readonly retired: readonly FileGroupId[];
  readonly ordering: number;
  readonly isReplaced: boolean;
}

/** The names of its temporary tables start with `into`. */
export async function readHoldings(
  db: Database,
  log: Log,
  table: HudiTable,
  output: Output,
  into: string,
  isRebuilt: boolean,
): Promise<Holdings> {
  const isReplaced = table.lastInstant !== undefined && (isRebuilt || evolutionOf(table, output).widened.length > 0);
  const none = { output, table, stored: undefined, loose: undefined, groups: [], ordering: 0, isReplaced };
  if (!table.lastInstant) return { ...none, retired: [] };

  const keeps = output.definition.keepsDeleted;
  const readLoose = async (groups: readonly FileGroupId[] | undefined): Promise<LooseRows> => {
    const rows = `${into}_loose`;
    for (const damage of await readWholeRows(db, table, rows, groups && { groups })) {
      if (!isRebuilt) throw lossRefusal(table.name, damage.message);
      warnOfLoss(log, table, damage);
    }
    return { table, rows };
  };
  if (isReplaced) {
    if (keepsDeleted(table)) warnOfDiscards(log, table, output);
    // A rebuild that turns the setting on starts afresh: the old rows may be those of quite another query.
    const carries = keeps && (keepsDeleted(table) || !isRebuilt);
    return { ...none, loose: carries ? await readLoose(undefined) : undefined, retired: table.slices() };
  }

  const { slices, damaged } = await readStoredRows(db, table, output, into, { whole: keeps });
  const retired = slices.filter((_, index) => damaged.has(index));
  const loose = keeps && retired.length > 0 ? await readLoose(retired) : undefined;
  for (const { message } of damaged.values()) log.warn({ table: table.name }, `${message} Its rows are written again.`);
  return { ...none, stored: into, loose, retired, ...(await surveyStoredRows(db, into, slices)) };
}

export async function dropHoldings(db: Database, { stored, loose }: Holdings): Promise<void> {
  for (const name of [stored, loose?.rows]) if (name) await db.run(`drop table ${name}`);
}

/** Once a load has replaced the files, restoring them would no longer bring their kept rows back. */
export function lossRefusal(table: string, damage: string): LakejoinError {
  return new LakejoinError(
    'fatal',
    `${damage} Going on could lose deleted rows that ${table} keeps.`,
    `Restore the files, or go on with the kept rows that can still be read: \`lakejoin run --rebuild ${table}\`.`,
    { summary: `Files of ${table}, which keeps deleted rows, are missing or damaged.` },
  );
}

function warnOfLoss(log: Log, { name }: HudiTable, { message }: DamagedFile): void {
  const loss =
    "The kept rows in the group's readable files are carried over. Any that only an unreadable file holds are lost.";
  log.warn({ table: name }, `${message} ${loss}`);
}

function warnOfDiscards(log: Log, table: HudiTable, output: Output): void {
  const wanted = [...lakeColumns(output).map(({ name }) => name), table.definition.precombine];
  const columns = table.columns.map(({ name }) => name).filter((name) => !wanted.includes(name));
  if (!output.definition.keepsDeleted) log.warn({ table: table.name }, 'The rebuild discards the kept rows');
  else if (columns.length > 0) log.warn({ table: table.name, columns }, 'The kept rows lose the dropped columns');
}
