import type { Database } from '../duckdb/database.js';
import { duckdbProblem } from '../duckdb/errors.js';
import { identifier, literal } from '../duckdb/quote.js';
import { LakejoinError, messageOf } from '../errors.js';
import type { StoredColumn } from '../hudi/columns.js';
import { DELETED_AT } from '../hudi/deleted-at.js';
import { recordKeySql } from '../hudi/keys.js';
import type { HudiTable } from '../hudi/table.js';
import type { Evaluation } from '../state/evaluate.js';
import { changesKey } from './evolution.js';
import { addToDiff, keptIndexOf } from './kept-rows.js';
import { type Output, sinkNames } from './output.js';
import { castColumnSql } from './stored-rows.js';

/** The rows of file groups that a load retires, because they are damaged or the table is written again. */
export interface LooseRows {
  readonly table: HudiTable;
  /** The temporary table of `readWholeRows`. */
  readonly rows: string;
}

/**
 * Adds to the `diff` of a load, as kept rows, the loose rows whose keys the table would otherwise lose. It refuses if
 * one of them does not fit the new columns, or if a row that was kept already has no place under a new key.
 */
export async function carryOver(db: Database, output: Output, { timed }: Evaluation, loose: LooseRows): Promise<void> {
  const key = sinkNames(output.key).join(', ');
  const rows = convertedSql(output, loose);
  const hasKey = sinkNames(output.key).map((name) => `${name} is not null`);
  // A damaged table may hold a key twice, and so may one whose key changes.
  const choice = `
    select arg_max(_lj_row, (_lj_deleted is not null, _lj_ordering)) as _lj_row
    from (${rows}) anti join diff using (${key}) anti join ${keptIndexOf(output)} using (${key})
    where ${hasKey.join(' and ')} group by ${key}`;
  await db.run(`create temp table chosen as ${choice}`).catch((cause: unknown) => {
    if (!/^(Binder|Conversion|Mismatch Type) Error/.test(messageOf(cause))) throw cause;
    throw refusal(output, `Its columns cannot be converted: ${duckdbProblem(cause)}`);
  });
  const chosen = `from (${rows}) semi join chosen using (_lj_row)`;
  const misfits = `${chosen} where _lj_misfit is not null`;
  await refuseAny(db, output, misfits, `'has a value that does not fit ' || _lj_misfit`);
  if (changesKey(loose.table, output)) {
    const placeless = `from (${rows}) anti join chosen using (_lj_row) where _lj_deleted is not null`;
    await refuseAny(db, output, placeless, literal('has no value for the new key, or shares it with another row'));
  }
  await addToDiff(db, output, await timed(chosen), { from: 'null', deleted: '_lj_deleted' });
  await db.run('drop table chosen');
}

/** The rows in the sink's columns. `_lj_misfit` names a column whose value was lost on the way. */
function convertedSql({ columns }: Output, { table, rows }: LooseRows): string {
  const before = (name: string): string | undefined => table.columns.find((column) => column.name === name)?.type;
  const isRetyped = ({ name, type }: StoredColumn): boolean => (before(name) ?? type) !== type;
  const cast = ({ name, type }: StoredColumn): string => castColumnSql(table, name, type);
  const values = columns.map((it, index) => `${isRetyped(it) ? `try(${cast(it)})` : cast(it)} as c${index}`);
  const misfits = columns.filter(isRetyped).map((it) => {
    const label = literal(`${it.name} ${it.type}`);
    return `if(${identifier(it.name)} is not null and try(${cast(it)}) is null, ${label}, null)`;
  });
  const key = table.definition.key.map((name) => table.columns.find((column) => column.name === name)!);
  return `
    select ${values.join(', ')}, _lj_row, ${recordKeySql(key)} as _lj_key,
           coalesce(${[...misfits, 'null::varchar'].join(', ')}) as _lj_misfit,
           ${castColumnSql(table, table.definition.precombine, 'BIGINT')} as _lj_ordering,
           ${castColumnSql(table, DELETED_AT.name, DELETED_AT.type)} as _lj_deleted
    from ${rows}`;
}

async function refuseAny(db: Database, output: Output, rows: string, problemSql: string): Promise<void> {
  const [bad] = await db.rows<{ key: string; problem: string }>(
    `select left(_lj_key, 200) as key, ${problemSql} as problem from (${rows}) limit 1`,
  );
  if (bad) throw refusal(output, `The deleted row with the key ${bad.key} ${bad.problem}.`);
}

function refusal({ definition: { name } }: Output, reason: string): LakejoinError {
  return new LakejoinError(
    'config',
    `The kept rows of ${name} cannot be carried over. ${reason}`,
    `Undo the change, and remove such rows with \`lakejoin forget ${name}\` before you make it again. To discard every kept row, rebuild without \`deletes: keep\`.`,
  );
}
