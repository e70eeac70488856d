import { type DuckDBType, DuckDBTypeId } from '@duckdb/node-api';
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
  for await (const chunk of streamChunks(db, selectSql(result, [`concat(${members.join(', ')}, '}\n')`]))) {
    yield quoteNonFinite(readStrings(cellsOf(chunk, 0)).bytes);
  }
}

function valueSql(value: string, type: DuckDBType): string {
  return isNumber(type) && type.typeId !== DuckDBTypeId.FLOAT && type.typeId !== DuckDBTypeId.DOUBLE
    ? `cast(${value} as varchar)`
    : `cast(to_json(${value}) as varchar)`;
}

/** DuckDB writes NaN and Infinity bare, at any depth, which is not JSON. Postgres makes strings of them, as we do. */
function quoteNonFinite(lines: Buffer): Buffer {
  if (!lines.includes('NaN') && !lines.includes('Infinity')) return lines;
  let inString = false;
  const text = lines.toString('latin1').replace(/\\.|"|NaN|-?Infinity/g, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' ? token : `"${token}"`;
  });
  return Buffer.from(text, 'latin1');
}
