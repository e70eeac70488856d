import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Database } from '../duckdb/database.js';
import { literal } from '../duckdb/quote.js';
import { mayHaveShortPages, trimPadding } from './parquet-padding.js';

export interface ParquetFile {
  readonly path: string;
  readonly rows: number;
  readonly bytes: number;
}

/** Rows with the meta columns, the table's columns, and `_lj_file`: the number of the file that each belongs in. */
export interface ParquetInput {
  readonly sql: string;
  /** The Avro schema, with meta columns. */
  readonly schema: string;
  readonly folder: string;
  /** The number of the file, if there is only one. Its rows then stream through, where those of several are sorted. */
  readonly only?: number | undefined;
}

/** Writes all the files in one statement, which for small files is several times quicker than a statement for each. */
export async function writeParquetFiles(
  db: Database,
  { sql, schema, folder, only }: ParquetInput,
  compression = 'snappy',
): Promise<Map<number, ParquetFile>> {
  // The Spark version declares the proleptic calendar. Without it Spark refuses dates before 1582.
  const footer = `{
    'parquet.avro.schema': ${literal(schema)}, 'writer.model.name': 'avro', 'org.apache.spark.version': '3.0.0'}`;
  const [rows, split] =
    only === undefined ? [sql, 'partition_by _lj_file,'] : [`select * exclude (_lj_file) from (${sql})`, ''];
  const result = await db.connection.runAndReadAll(`
    copy (${rows}) to ${literal(join(folder, randomUUID()))} (
      format parquet, ${split} compression ${compression}, row_group_size_bytes '16MB',
      kv_metadata ${footer}, return_stats)`);
  const files = new Map<number, ParquetFile>();
  for (let row = 0; row < result.currentRowCount; row++) {
    const path = String(result.value(0, row));
    const number = only ?? Number(/_lj_file=(\d+)[^=]*$/.exec(path)![1]);
    if (files.has(number)) throw new Error(`DuckDB split the rows of one file group over several files: ${path}`);
    const file = { path, rows: Number(result.value(1, row)), bytes: Number(result.value(2, row)) };
    if (file.rows > 0) files.set(number, file);
  }
  return files;
}

/** As `writeParquetFiles`, without the padded pages that Spark's vectorized reader refuses. */
export async function writeBaseFiles(db: Database, input: ParquetInput): Promise<Map<number, ParquetFile>> {
  const files = await writeParquetFiles(db, input);
  const paths = Array.from(files.values(), ({ path }) => path);
  const padded = new Set(paths.length > 0 ? await mayHaveShortPages(db, paths) : []);
  if (padded.size === 0) return files;
  const numbers = [...files].filter(([, { path }]) => padded.has(path)).map(([number]) => number);
  const sql = `from (${input.sql}) where _lj_file in (${numbers.join(', ')})`;
  for (const [number, file] of await writeParquetFiles(db, { ...input, sql }, 'uncompressed')) {
    await trimPadding(file.path);
    files.set(number, file);
  }
  return files;
}
