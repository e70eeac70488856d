/**
 * A COPY into several files sorts its rows with their meta columns, which spills, and fails on very wide rows. So a large
 * write sorts the bare rows once, and then takes one large file, or some small ones, at a time.
 */
import type { Database } from '../duckdb/database.js';

/** The rows of some targets. The relation may hold others too. */
export interface Pass {
  readonly relation: string;
  readonly targets: readonly number[];
}

export const META_BYTES = 200;
/** For a file of this size, a statement of its own is the quicker way. */
const LARGE_FILE_BYTES = 4e6;
const PASS_BYTES = 32e6;
/** DuckDB sorts 2,048 rows at a time, in several copies. Rows that are wider than this are picked out unsorted. */
const MAX_SORTED_ROW_BYTES = 8e3;
/** A sorted copy of nested rows takes more memory, and more time, than this many scans of them. */
const MAX_NESTED_SCANS = 12;

/** Divides the targets that get any rows, unless they can all be sorted within `sortBytes`. */
export function planPasses(rowCounts: readonly number[], rowBytes: number, sortBytes: number): number[][] {
  const total = rowCounts.reduce((sum, rows) => sum + rows * (rowBytes + META_BYTES), 0);
  if (total <= sortBytes && rowBytes <= MAX_SORTED_ROW_BYTES)
    return [[...rowCounts.keys()].filter((it) => rowCounts[it]! > 0)];
  const passes: number[][] = [];
  let shared = { targets: [] as number[], bytes: Infinity };
  for (const [target, rows] of rowCounts.entries()) {
    const bytes = rows * (rowBytes + META_BYTES);
    if (bytes >= LARGE_FILE_BYTES) {
      passes.push([target]);
    } else if (rows > 0) {
      if (shared.bytes + bytes > PASS_BYTES) passes.push((shared = { targets: [], bytes: 0 }).targets);
      shared.targets.push(target);
      shared.bytes += bytes;
    }
  }
  return passes;
}

/** `rowCounts` has the number of the relation's rows for each `_lj_target`. */
export async function* passesOf(
  db: Database,
  relation: string,
  rowCounts: readonly number[],
  rowBytes: number,
  isNested: boolean,
): AsyncGenerator<Pass> {
  const passes = planPasses(rowCounts, rowBytes, db.memoryBytes / 2);
  if (passes.length <= (isNested ? MAX_NESTED_SCANS : 1))
    return yield* passes.map((targets) => ({ relation, targets }));
  const order = rowBytes <= MAX_SORTED_ROW_BYTES ? 'order by _lj_target' : '';
  await db.run(`create or replace temp table clustered as from ${relation} where _lj_target is not null ${order}`);
  for (const targets of passes) {
    yield { relation: `(from clustered where _lj_target between ${targets[0]} and ${targets.at(-1)})`, targets };
  }
  await db.run('drop table clustered');
}
