import type { DuckDBType } from '../../packages/duckdb.js';
import type { Database } from '../../duckdb/database.js';
import { literal } from '../../duckdb/quote.js';
import { columnSql, isNumber, type Result, selectSql, streamChunks } from './result.js';
import { cellsOf, readStrings } from './vectors.js';

const SPECIAL_CHARACTERS = ['"', ',', '\r', '\n'];

/** As Postgres writes it: null is an empty field, and the empty string is `""`. */
export async function* encodeCsv(db: Database, result: Result): AsyncGenerator<Uint8Array> {
  let header = [Buffer.from(`${result.columns.map(({ name }) => headerField(name)).join(',')}\n`)];
  // Cast in a step of its own, since DuckDB would repeat the cast for each use in a CASE.
  const texts = result.columns.map((_, index) => `cast(${columnSql(index)} as varchar) as ${columnSql(index)}`);
  const fields = result.columns.map(({ type }, index) => fieldSql(columnSql(index), type));
  const sql = `select concat(${fields.join(`, ',', `)}, '\n') from (${selectSql(result, texts)})`;
  for await (const chunk of streamChunks(db, sql)) {
    yield* header;
    header = [];
    yield readStrings(cellsOf(chunk, 0)).bytes;
  }
  yield* header;
}

function headerField(name: string): string {
  return SPECIAL_CHARACTERS.some((character) => name.includes(character)) ? `"${name.replaceAll('"', '""')}"` : name;
}

function fieldSql(text: string, type: DuckDBType): string {
  if (isNumber(type)) return text;
  // Four searches take a third of the time of one regular expression.
  const searches = SPECIAL_CHARACTERS.map((character) => `contains(${text}, ${literal(character)})`);
  const needsQuotes = [`strlen(${text}) = 0`, ...searches].join(' or ');
  return `case when ${needsQuotes} then '"' || replace(${text}, '"', '""') || '"' else ${text} end`;
}
