import { literal } from '../duckdb/quote.js';
import { DataError, messageOf } from '../errors.js';
import type { Decoding } from '../spool/changes.js';
import type { InputColumn, InputTable } from '../sql/inputs.js';

/** A source table, and how its spooled text becomes values. In a spool, its columns are `c0`, `c1` and so on. */
export interface SpooledTable extends InputTable {
  readonly columns: readonly (InputColumn & Decoding)[];
}

const MAX_KEY_CHARACTERS = 200;

export function spooledColumns({ columns }: SpooledTable): [string, string][] {
  return columns.map(({ spooledType }, index) => [`c${index}`, spooledType]);
}

export function keyIndexes({ columns, key }: SpooledTable): number[] {
  return key.map((name) => columns.findIndex((column) => column.name === name));
}

/** Null where the value cannot be kept. */
export function convertSql(table: SpooledTable, index: number, raw: string): string {
  return table.columns[index]!.convert?.(raw) ?? raw;
}

/** As `convertSql`, but a value that cannot be kept fails the statement if `matters`. `row` holds the spooled key. */
export function decodeSql(table: SpooledTable, index: number, raw: string, row: string, matters = 'true'): string {
  if (!table.columns[index]!.limits) return convertSql(table, index, raw);
  const key = keyIndexes(table).map((at) => `${literal(`${table.columns[at]!.name} = `)} || ${row}.c${at}`);
  const failure = `error('unstorable ${index} ' || left(concat_ws(', ', ${key.join(', ')}), ${MAX_KEY_CHARACTERS}))`;
  return `coalesce(${convertSql(table, index, raw)}, case when ${raw} is not null and ${matters} then ${failure} end)`;
}

/** Rethrows a failure of `decodeSql` as an error that names the table, the column and the key, but not the value. */
export function explainDecoding(table: SpooledTable, cause: unknown): never {
  const [, index, key] = /unstorable (\d+) (.*)/.exec(messageOf(cause)) ?? [];
  const column = table.columns[Number(index)];
  if (!column) throw cause;
  const name = `${table.name}.${column.name}`;
  throw new DataError(
    'blocked',
    `${name} cannot be stored in the row with ${key}: ${column.type} does not hold ${column.limits}.`,
    `Correct the row in Postgres, or give ${name} another type, such as VARCHAR, under source.columns.`,
    { summary: `${name} cannot be stored in a row: ${column.type} does not hold ${column.limits}.` },
  );
}
