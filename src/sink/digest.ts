import { literal } from '../duckdb/quote.js';
import type { Shape } from './output.js';

const MAX_KEY_CHARACTERS = 200;

/** The values of some of the sink's columns as bytes, which differ whenever a value does. */
export function rowBytesSql({ columns }: Shape, indexes: Iterable<number> = columns.keys()): string {
  // A sort key is several times quicker to make than text, but it is the same for 0 and -0.
  const values = Array.from(indexes).flatMap((index) => {
    const { type } = columns[index]!;
    if (type === 'DOUBLE' || type === 'FLOAT') return [`c${index}`, `c${index} = 0 and signbit(c${index})`];
    return /DOUBLE|FLOAT/.test(type) ? `c${index}::varchar` : `c${index}`;
  });
  // Without a text in it, a short key would be a number.
  return `create_sort_key(${[...values, "''"].map((value) => `${value}, 'asc nulls last'`).join(', ')})`;
}

export function digestSql(shape: Shape, indexes?: Iterable<number>): string {
  return `md5_number(${rowBytesSql(shape, indexes)})`;
}

/** A row's key, for messages. */
export function keyTextSql({ columns, key }: Shape): string {
  const parts = key.map((index) => `${literal(`${columns[index]!.name} = `)} || coalesce(c${index}::varchar, 'null')`);
  return `left(concat_ws(', ', ${parts.join(', ')}), ${MAX_KEY_CHARACTERS})`;
}
