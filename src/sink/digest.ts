import { literal } from '../duckdb/quote.js';
import type { Output } from './output.js';

const MAX_KEY_CHARACTERS = 200;

/** The values of some of the sink's columns as one text, which differs whenever a value does. */
export function rowTextSql({ columns }: Output, indexes: Iterable<number> = columns.keys()): string {
  const values = Array.from(indexes, (index) =>
    // Spelling out a time would consult the time zone database for every row.
    columns[index]!.type === 'TIMESTAMPTZ' ? `coalesce(epoch_us(c${index})::varchar, c${index}::varchar)` : `c${index}`,
  );
  return `row(${values.join(', ')})::varchar`;
}

export function digestSql(output: Output, indexes?: Iterable<number>): string {
  return `md5_number(${rowTextSql(output, indexes)})`;
}

/** A row's key, for messages. */
export function keyTextSql({ columns, key }: Output): string {
  const parts = key.map((index) => `${literal(`${columns[index]!.name} = `)} || coalesce(c${index}::varchar, 'null')`);
  return `left(concat_ws(', ', ${parts.join(', ')}), ${MAX_KEY_CHARACTERS})`;
}
