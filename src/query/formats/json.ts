import { type DuckDBType, DuckDBTypeId } from '../../packages/duckdb.js';
import type { Database } from '../../duckdb/database.js';
import { literal } from '../../duckdb/quote.js';
import { columnSql, distinctNames, isNumber, type Result, selectSql, streamChunks } from './result.js';
import { cellsOf, readStrings } from './vectors.js';

/** One object a line. DuckDB spells the numbers, so none passes through a double. */
export async function* encodeJson(db: Database, result: Result): AsyncGenerator<Uint8Array> {
  const members = distinctNames(result.columns).map((name, index) => {
    const key = `${index === 0 ? '{' : ','}${JSON.stringify(name)}:`;
    return `${literal(key)}, coalesce(${valueSql(columnSql(index), result.columns[index]!.type)}, 'null')`;
  });
  const hasFractions = result.columns.some(({ type }) => /DECIMAL\((\d+),\1\)/.test(type.toString()));
  for await (const chunk of streamChunks(db, selectSql(result, [`concat(${members.join(', ')}, '}\n')`]))) {
    const { bytes } = readStrings(cellsOf(chunk, 0));
    yield hasFractions || bytes.includes('NaN') || bytes.includes('Infinity') ? mendNumbers(bytes) : bytes;
  }
}

function valueSql(value: string, type: DuckDBType): string {
  // Widened directly, the float 0.1 is 0.10000000149011612.
  if (type.typeId === DuckDBTypeId.FLOAT) return `to_json(${value}::varchar::double)::varchar`;
  // A decimal keeps its trailing zeros this way.
  if (isNumber(type) && type.typeId !== DuckDBTypeId.DOUBLE) return `${value}::varchar`;
  return `to_json(${value})::varchar`;
}

/**
 * DuckDB writes two things, at any depth, that are not JSON: NaN and Infinity bare, of which we make strings as
 * Postgres does, and `.5` for a decimal whose type has no room for a whole part.
 */
export function mendNumbers(lines: Buffer): Buffer {
  let inString = false;
  const text = lines.toString('latin1').replace(/\\.|"|-?(?:nan|inf(?:inity)?)|(?<!\d)\./gi, (token) => {
    if (token === '"') inString = !inString;
    if (inString || token === '"') return token;
    return token === '.' ? '0.' : `"${token}"`;
  });
  return Buffer.from(text, 'latin1');
}
