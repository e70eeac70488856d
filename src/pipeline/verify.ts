import { mapLightly } from '../concurrency.js';
import type { Database } from '../duckdb/database.js';
import { LakejoinError } from '../errors.js';
import type { Instant } from '../hudi/instant.js';
import { HudiTable } from '../hudi/table.js';
import { Snapshot } from '../postgres/snapshot.js';
import { type Comparison, compare, inexactColumns } from '../sink/compare.js';
import { evolutionOf } from '../sink/evolution.js';
import type { Output } from '../sink/output.js';
import { readStoredRows } from '../sink/stored-rows.js';
import { evaluateAll } from '../state/evaluate.js';
import { StateFile } from '../state/state-file.js';
import type { Context } from './context.js';
import { copyTables } from './copy.js';
import { inspect } from './inspect.js';
import { openTable } from './open-table.js';
import { perform } from './requests.js';

const RESTORE_FIRST = 'A repair stops at an unreadable file, which may hold kept rows. Restore such files first.';

export interface Verdict extends Comparison {
  readonly table: string;
  readonly instant: string;
  /** What is wrong with its files or its schema. */
  readonly problems: readonly string[];
  /** The number of kept rows, if it keeps deleted ones. Postgres has nothing to compare them with. */
  readonly kept?: number;
}

export interface Verification {
  readonly verdicts: readonly Verdict[];
  /** Why differences may only be lag, if they may. */
  readonly behind: string | undefined;
}

/**
 * Compares tables with their queries over a fresh copy of Postgres. The writer only commits at the snapshot's exact
 * position, and then goes on: the copy and the comparison run here, and use nothing of its state.
 */
export function verify(context: Context, names: readonly string[]): Promise<Verification> {
  return inspect(context, async (source, db, progress) => {
    if (!progress) throw notLoaded('The lake');
    const outputs = source.blueprint.outputs.filter(({ definition }) => names.includes(definition.name));
    const inputs = outputs.flatMap(({ plan }) => plan.branches.flatMap((branch) => branch.inputs));
    const tables = source.blueprint.tables.filter((table) => inputs.some((input) => input.table === table));
    const { pin, snapshot } = await perform(context, { kind: 'pin' }, async (pin) => ({
      pin,
      snapshot: await Snapshot.open(source.endpoint, pin.snapshot),
    }));
    const instants = new Map(Object.entries(pin.instants) as [string, Instant][]);
    const problems: string[][] = [];
    try {
      // The lake comes first, because cleaning will take its instants away.
      const opened = await mapLightly(outputs, ({ definition }) => openTable(context.store, definition.name));
      for (const [index, output] of outputs.entries()) {
        const asOf = instants.get(output.definition.name);
        problems.push(await readTable(context, db, output, opened[index], asOf, `stored_${index}`));
      }
      await mapLightly(opened, async (table) => table && refuseCleaned(table, instants.get(table.name)!));
      await new StateFile(db, db.scratch).open();
      await db.transaction(() => copyTables(db, snapshot, tables, context.log));
    } finally {
      await snapshot.close();
    }
    const verdicts: Verdict[] = [];
    for (const [index, output] of outputs.entries()) {
      const table = output.definition.name;
      const kept =
        output.definition.keepsDeleted &&
        (await db.row<{ kept: number }>(`select count(_lj_deleted)::double as kept from stored_${index}`));
      const comparison = await compare(db, output, evaluateAll(output.plan, 0).rows, `stored_${index}`);
      verdicts.push({ table, instant: instants.get(table)!, problems: problems[index]!, ...comparison, ...kept });
    }
    return { verdicts, behind: pin.behind };
  });
}

export function isEqual({ problems, missing, stray, altered }: Verdict): boolean {
  return problems.length + missing.count + stray.count + altered.count === 0;
}

async function readTable(
  { store }: Context,
  db: Database,
  output: Output,
  table: HudiTable | undefined,
  asOf: Instant | undefined,
  into: string,
): Promise<string[]> {
  const { name } = output.definition;
  if (!asOf) throw notLoaded(`The table ${name}`);
  const options = { asOf, undigested: inexactColumns(output) };
  if (!table) {
    await readStoredRows(db, new HudiTable(store, name, {}), output, into, options);
    return [`There is no table at ${store.url}/${name}.`];
  }
  const { added, widened, obstacles } = evolutionOf(table, output);
  if (added.length + widened.length + obstacles.length > 0) {
    const message = `The table ${name} does not have the columns or the key of its query.`;
    throw new LakejoinError('fatal', message, 'Run `lakejoin run` with this config first.');
  }
  const { damaged } = await readStoredRows(db, table, output, into, options);
  const problems = Array.from(damaged.values(), ({ message }) => message);
  return output.definition.keepsDeleted && damaged.size > 0 ? [...problems, RESTORE_FIRST] : problems;
}

async function refuseCleaned(table: HudiTable, asOf: Instant): Promise<void> {
  if (((await table.listTimeline())[0]?.instant ?? '') <= asOf) return;
  throw new LakejoinError('fatal', `The table ${table.name} was cleaned while it was being read.`, 'Raise `retain`.');
}

function notLoaded(subject: string): LakejoinError {
  return new LakejoinError('fatal', `${subject} has not been loaded.`, 'Run `lakejoin run` first.');
}
