import type { Database } from '../../src/duckdb/database.js';
import type { Instant } from '../../src/hudi/instant.js';
import { readSlices } from '../../src/hudi/reader.js';
import type { HudiTable } from '../../src/hudi/table.js';
import { digestSql, type TableName } from './shop.js';

/** The digest of a table's rows at an instant, from its files alone. */
export async function digestInLake(db: Database, table: HudiTable, asOf: Instant): Promise<string> {
  const rows = await readSlices(db, table, table.slices(asOf), { asOf });
  const sql = digestSql(table.name as TableName, rows.sql);
  return (await db.row<{ digest: string }>(sql).finally(() => rows.release())).digest;
}
