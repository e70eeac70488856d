/** The lake has the only copy of what the topic has dropped, so nothing of it is given up unless the user asks. */
import type { Database } from '../duckdb/database.js';
import { duckdbProblem } from '../duckdb/errors.js';
import { LakejoinError, messageOf } from '../errors.js';
import type { FileGroupId } from '../hudi/file-names.js';
import type { HudiTable } from '../hudi/table.js';
import { readWholeRows } from '../hudi/whole-rows.js';
import type { FileGroupState } from '../sink/file-groups.js';
import { evolutionOf } from '../sink/evolution.js';
import { castColumnSql, readStoredRows, surveyStoredRows } from '../sink/stored-rows.js';
import type { Feed } from './feed.js';

/** What a table holds before a load. */
export interface Holdings {
  /** The temporary table of `readStoredRows`, unless no file group stays. */
  readonly stored: string | undefined;
  readonly groups: readonly FileGroupState[];
  readonly retired: readonly FileGroupId[];
  readonly ordering: number;
  /** Whether every file is written again. */
  readonly isReplaced: boolean;
  /** A sentence, if rows of the table cannot be read. */
  readonly loss: string | undefined;
}

/** For a table that starts with no row. */
export function noHoldings(table: HudiTable): Holdings {
  const isReplaced = table.lastInstant !== undefined;
  return { stored: undefined, groups: [], retired: table.slices(), ordering: 0, isReplaced, loss: undefined };
}

/**
 * Reads the keys and ranks of a table. The readable rows of file groups that must go, because they are damaged or a
 * column is wider now, are added to the feed. `expected` is the number of rows that the head has, if it has one.
 */
export async function readHoldings(
  db: Database,
  table: HudiTable,
  feed: Feed,
  into: string,
  expected: number | undefined,
): Promise<Holdings> {
  // A file group that is gone whole leaves no other trace, once its commits have left the timeline.
  const shortfall = (rows: number): string | undefined =>
    rows < (expected ?? 0) ? `The table ${table.name} has ${rows} rows, where lakejoin left ${expected}.` : undefined;
  if (evolutionOf(table, feed.table).widened.length > 0) {
    const { rows, damage } = await carryOver(db, table, feed, undefined);
    return { ...noHoldings(table), loss: damage ?? shortfall(rows) };
  }
  const { slices, damaged } = await readStoredRows(db, table, feed.table, into, { undigested: feed.table.rank });
  const retired = slices.filter((_, index) => damaged.has(index));
  if (retired.length > 0) await carryOver(db, table, feed, retired);
  const { groups, ordering } = await surveyStoredRows(db, into, slices);
  const loss = [...damaged.values()][0]?.message ?? shortfall(groups.reduce((sum, { rows }) => sum + rows, 0));
  return { stored: into, groups, retired, ordering, isReplaced: false, loss };
}

async function carryOver(
  db: Database,
  table: HudiTable,
  feed: Feed,
  groups: readonly FileGroupId[] | undefined,
): Promise<{ rows: number; damage: string | undefined }> {
  const [damage] = await readWholeRows(db, table, 'loose', groups && { groups });
  const values = feed.table.columns.map(({ name, type }, index) => `${castColumnSql(table, name, type)} as c${index}`);
  await feed.add(`select ${values.join(', ')}, -1 as _lj_tie from loose`).catch((cause: unknown) => {
    if (!/^(Binder|Conversion|Mismatch Type) Error/.test(messageOf(cause))) throw cause;
    const message = `The rows of ${table.name} do not fit its new columns: ${duckdbProblem(cause)}`;
    throw new LakejoinError('config', message, `Undo the change, or run \`lakejoin run --rebuild ${table.name}\`.`, {
      cause,
    });
  });
  const { rows } = await db.row<{ rows: number }>('select count(*)::double as rows from loose');
  await db.run('drop table loose');
  return { rows, damage: damage?.message };
}
