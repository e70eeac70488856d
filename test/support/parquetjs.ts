import { createRequire } from 'node:module';

const { ParquetReader } = createRequire(import.meta.url)('parquetjs-lite');

/** A Parquet file's rows by a reader that shares no code with our writer. It leaves nulls out of a row. */
export async function readWithParquetjs(file: string): Promise<Record<string, unknown>[]> {
  const reader = await ParquetReader.openFile(file);
  try {
    const cursor = reader.getCursor();
    const rows = [];
    for (let row = await cursor.next(); row; row = await cursor.next()) rows.push(row);
    return rows;
  } finally {
    await reader.close();
  }
}
