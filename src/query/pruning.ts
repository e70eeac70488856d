import type { Database } from '../duckdb/database.js';
import type { FileSlice } from '../hudi/table.js';
import type { QueryNode } from '../sql/syntax.js';
import type { LakeTable } from './tables.js';

/** The slices of each table that can affect the query's result. */
export function slicesToRead(
  _db: Database,
  _tree: QueryNode,
  tables: readonly LakeTable[],
): Promise<[LakeTable, FileSlice[]][]> {
  return Promise.resolve(tables.map((lake) => [lake, lake.table.slices(lake.asOf)]));
}
