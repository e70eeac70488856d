import { literal } from '../duckdb/quote.js';
import type { SpoolFile } from './spool.js';

const MIN_BUFFER_BYTES = 2 * 1024 * 1024;

/** A table function that reads a spool file. Text is still escaped. */
export function readSpoolSql(file: SpoolFile, columns: readonly (readonly [name: string, type: string])[]): string {
  const longest = file.longestLine + 16;
  return `read_csv(${literal(file.path.replace(/[[*?]/g, '[$&]'))},
    columns = {${columns.map(([name, type]) => `${literal(name)}: ${literal(type)}`).join(', ')}},
    delim = '\\t', new_line = '\\n', quote = '', escape = '', nullstr = '\\N', header = true, auto_detect = false,
    strict_mode = true, hive_partitioning = false,
    max_line_size = ${longest}, buffer_size = ${Math.max(MIN_BUFFER_BYTES, 2 * longest)})`;
}

/** Undoes COPY's escapes. Postgres text cannot hold NUL, so that can stand in for a backslash meanwhile. */
export function unescapeSql(raw: string): string {
  const escapes = Object.entries({ '\\': 0, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 });
  const replaced = escapes.reduce((sql, [letter, code]) => `replace(${sql}, '\\${letter}', chr(${code}))`, raw);
  return `case when contains(${raw}, '\\') then replace(${replaced}, chr(0), '\\') else ${raw} end`;
}
