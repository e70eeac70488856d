import { identifier, literal } from '../../duckdb/quote.js';
import { type Place, refuse } from '../refusal.js';
import { duckdbType, STRING, type Type } from '../types.js';

/** An expression in DuckDB's dialect, with the type that Flink gives it. DuckDB gives it that type's counterpart. */
export interface Value {
  readonly sql: string;
  readonly type: Type;
  /** It needs brackets as an operand. */
  readonly isLoose?: boolean;
  /** The text of a string or a number. */
  readonly constant?: string;
  /** The fields of `ROW(...)`, or the items of `ARRAY[...]`. */
  readonly parts?: readonly Value[];
  /** For a row with `parts` that may be null, the condition that it is not. Its parts are then null too. */
  readonly presence?: string;
  /** The column of a source that it hands on unchanged. */
  readonly origin?: object;
}

/** Where an expression is. */
export interface Site {
  readonly at: Place;
  /** Whether the job's time zone is lakejoin's. */
  readonly isUtc: boolean;
  /** Tells the user of a difference that remains. */
  readonly note: (change: string) => void;
}

const MOST_CHARACTERS = 200_000;

/** Some translations repeat an operand, so nesting them can make the text grow very fast. */
export function bounded(value: Value, at: Place): Value {
  return value.sql.length <= MOST_CHARACTERS ? value : refuse(at, 'The translation is too long. Divide it into views.');
}

export function loose(sql: string, type: Type): Value {
  return { sql, type, isLoose: true };
}

export function operand({ sql, isLoose }: Value): string {
  return isLoose ? `(${sql})` : sql;
}

export function text(constant: string): Value {
  return { sql: literal(constant), type: STRING, constant };
}

/** DuckDB's own cast, for where it agrees with Flink's. */
export function plainCast(sql: string, type: Type, cast = 'cast'): Value {
  const name = duckdbType(type);
  return { sql: `${cast}(${sql} as ${name.includes('"') ? name : name.toLowerCase()})`, type };
}

export function fieldOf(row: Value, index: number): Value {
  const { name, type } = (row.type as Type & { kind: 'row' }).fields[index]!;
  return (
    row.parts?.[index] ?? {
      sql: `${row.sql.endsWith('"') && !row.isLoose ? row.sql : `(${row.sql})`}.${identifier(name)}`,
      type,
    }
  );
}

export function rowOf(names: readonly string[], parts: readonly Value[]): Value {
  const fields = parts.map((part, index) => `${identifier(names[index]!)} := ${part.sql}`);
  const list = fields.join().length > 80 ? `\n${indent(fields.join(',\n'))}\n` : fields.join(', ');
  const type: Type = { kind: 'row', fields: parts.map((part, index) => ({ name: names[index]!, type: part.type })) };
  return { sql: `struct_pack(${list})`, type, parts };
}

/** Leaves the line breaks in strings and names alone. */
export function indent(sql: string): string {
  return `  ${sql.replace(/'[^']*'|"[^"]*"|\n/g, (it) => (it === '\n' ? '\n  ' : it))}`;
}

export function requireUtc({ at, isUtc, note }: Site, what: string): void {
  if (!isUtc) refuse(at, `${what} depends on table.local-time-zone, and lakejoin works in UTC.`);
  note("Times are converted in UTC. Unless table.local-time-zone is set, Flink uses its machine's zone.");
}
