import type { DuckDBType } from '@duckdb/node-api';
import type { Database } from '../../duckdb/database.js';
import { literal } from '../../duckdb/quote.js';
import { columnSql, isNumber, type Result, selectSql, streamChunks } from './result.js';
import { cellsOf, readStrings } from './vectors.js';

const NEEDS_QUOTES = /[",\r\n]/;

/** As Postgres writes it: null is an empty field, and the empty string is `""`. */
export async function* encodeCsv(db: Database, result: Result): AsyncGenerator<Uint8Array> {
  const names = result.columns.map(({ name }) => (NEEDS_QUOTES.test(name) ? `"${name.replaceAll('"', '""')}"` : name));
  let header = [Buffer.from(`${names.join(',')}\n`)];
  const fields = result.columns.map(({ type }, index) => fieldSql(columnSql(index), type));
  for await (const chunk of streamChunks(db, selectSql(result, [`concat(${fields.join(`, ',', `)}, '\n')`]))) {
    yield* header;
    header = [];
    yield readStrings(cellsOf(chunk, 0)).bytes;
  }
  yield* header;
}

function fieldSql(value: string, type: DuckDBType): string {
  const text = `cast(${value} as varchar)`;
  if (isNumber(type)) return text;
  const needsQuotes = `strlen(${text}) = 0 or regexp_matches(${text}, ${literal(NEEDS_QUOTES.source)})`;
  return `case when ${needsQuotes} then '"' || replace(${text}, '"', '""') || '"' else ${text} end`;
}
