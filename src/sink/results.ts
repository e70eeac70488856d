import type { Database } from '../duckdb/database.js';
import { asResourceError, duckdbProblem } from '../duckdb/errors.js';
import { storeRows } from '../duckdb/wide-rows.js';
import { DataError, messageOf } from '../errors.js';
import { storeSql } from '../hudi/columns.js';
import { digestSql, keyTextSql } from './digest.js';
import { type Output, sinkNames } from './output.js';

export function anchorColumns({ plan }: Output): string[] {
  return [...plan.branches.flatMap(({ anchor }) => anchor?.columns ?? []), '_lj_branch'];
}

/**
 * Runs an evaluation into the temporary table `fresh`: the sink's columns in their stored types, the anchor columns and
 * `_lj_time`. Gives a SELECT of it that adds `_lj_position`, and `_lj_digest` of the columns in `digested`. Digests are
 * not stored there, because they would not compress when a large result spills.
 */
export async function collectResults(
  db: Database,
  output: Output,
  rows: string,
  digested?: readonly number[],
): Promise<string> {
  const { plan, columns } = output;
  const values = columns.map((column, index) => `${storeSql(plan.columns[index]!, column)} as c${index}`);
  const fresh = await storeRows(db, 'fresh', [
    `select ${values.join(', ')}, ${anchorColumns(output).join(', ')}, _lj_time from (${rows})`,
  ]).catch((error: unknown) => explainRowFailure(output, error));
  const key = sinkNames(output.key);
  await refuseKeys(
    db,
    output,
    `select ${key.join(', ')} from fresh group by all having count(*) > 1 or ${key.map((it) => `${it} is null`).join(' or ')}`,
  );
  return `select *, ${digestSql(output, digested)} as _lj_digest from (${fresh.select('*, rowid as _lj_position')})`;
}

/** Rethrows a query's failure on a value, as of a cast, as a row that blocks the pipeline. */
export function explainRowFailure({ definition }: Output, cause: unknown): never {
  if (asResourceError(cause) || !/^(Conversion|Out of Range|Invalid Input) Error/.test(messageOf(cause))) throw cause;
  throw new DataError(
    'blocked',
    `The query of ${definition.name} fails on a row: ${duckdbProblem(cause)}`,
    'Correct the row in Postgres, or make the query allow for it, as with try_cast.',
    { cause, summary: `The query of ${definition.name} fails on a row.` },
  );
}

/** Stops at the first of some keys that are null or not unique. */
export async function refuseKeys(db: Database, output: Output, keys: string): Promise<void> {
  const isNull = sinkNames(output.key).map((name) => `${name} is null`);
  const [bad] = await db.rows<{ key: string; isNull: boolean }>(
    `select ${keyTextSql(output)} as key, ${isNull.join(' or ')} as isNull from (${keys}) limit 1`,
  );
  if (!bad) return;
  throw new DataError(
    'fatal',
    `The query of ${output.definition.name} gives ${bad.isNull ? 'a row' : 'more than one row'} with the key ${bad.key}.`,
    'A key must be unique and not null. Correct the rows in Postgres, the query, or `key`.',
    { summary: `The query of ${output.definition.name} gives ${bad.isNull ? 'a null key' : 'two rows with one key'}.` },
  );
}
