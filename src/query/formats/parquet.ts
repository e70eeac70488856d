import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { type DuckDBType, DuckDBTypeId } from '../../packages/duckdb.js';
import type { Database } from '../../duckdb/database.js';
import { identifier, literal } from '../../duckdb/quote.js';
import { columnSql, distinctNames, mapTypeSql, type Result, selectSql } from './result.js';

const PIECE_BYTES = 2 ** 20;

/** DuckDB writes Parquet only to a file, so the result passes through the scratch folder. */
export async function* encodeParquet(db: Database, result: Result): AsyncGenerator<Uint8Array> {
  const file = join(db.scratch, 'result.parquet');
  await saveParquet(db, result, file);
  yield* createReadStream(file, { highWaterMark: PIECE_BYTES }) as AsyncIterable<Buffer>;
}

export async function saveParquet(db: Database, result: Result, file: string): Promise<void> {
  const values = distinctNames(result.columns).map(
    (name, index) => `${valueSql(columnSql(index), result.columns[index]!.type)} as ${identifier(name)}`,
  );
  await db.run(`copy (${selectSql(result, values)}) to ${literal(file)} (format parquet, row_group_size_bytes '16MB')`);
}

/** A HUGEINT, which any sum of integers is, would be written as a double. */
function valueSql(value: string, type: DuckDBType): string {
  const isHuge = ({ typeId }: DuckDBType): boolean =>
    typeId === DuckDBTypeId.HUGEINT || typeId === DuckDBTypeId.UHUGEINT;
  const exact = mapTypeSql(type, (scalar) => (isHuge(scalar) ? 'DECIMAL(38,0)' : scalar.toString()));
  return exact === mapTypeSql(type, String) ? value : `cast(${value} as ${exact})`;
}
