import { identifier } from '../../duckdb/quote.js';
import { foldCase } from '../../sql/names.js';

/** A type, as far as reading JSON must know it. `sql` is its name in DuckDB. */
export type Shape = { readonly sql: string } & (
  | { readonly kind: 'text' | 'boolean' | 'double' | 'float' | 'json' | 'uuid' | 'date' | 'time' }
  | { readonly kind: 'integer'; readonly min: bigint; readonly max: bigint }
  | { readonly kind: 'decimal'; readonly whole: number; readonly scale: number }
  | { readonly kind: 'timestamp'; readonly scale: number }
  | { readonly kind: 'enum'; readonly values: readonly string[] }
  | { readonly kind: 'list'; readonly item: Shape }
  | { readonly kind: 'map'; readonly key: Shape; readonly item: Shape }
  | { readonly kind: 'struct'; readonly fields: readonly Field[] }
);

export type StructShape = Extract<Shape, { kind: 'struct' }>;

export interface Field {
  readonly name: string;
  /** The same as `name`, unless DuckDB cannot take that. */
  readonly jsonName: string;
  readonly shape: Shape;
}

export const MAX_TYPE_DEPTH = 32;

export const TEXT: Shape = { kind: 'text', sql: 'VARCHAR' };
export const BOOLEAN: Shape = { kind: 'boolean', sql: 'BOOLEAN' };
export const DOUBLE: Shape = { kind: 'double', sql: 'DOUBLE' };
export const ANY_JSON: Shape = { kind: 'json', sql: 'JSON' };

export function integerOf(sql: string, bits: bigint): Shape {
  const min = sql.startsWith('U') ? 0n : -(2n ** (bits - 1n));
  return { kind: 'integer', sql, min, max: min + 2n ** bits - 1n };
}

export function listOf(item: Shape): Shape {
  return { kind: 'list', sql: `${item.sql}[]`, item };
}

export function mapOf(key: Shape, item: Shape): Shape {
  return { kind: 'map', sql: `MAP(${key.sql}, ${item.sql})`, key, item };
}

/** A name that is empty, reserved, or taken but for its case gets a number in SQL: `id`, `ID#2`. */
export function structOf(members: readonly (readonly [jsonName: string, shape: Shape])[]): StructShape {
  const wanted = new Set(members.map(([name]) => foldCase(name)));
  const taken = new Set<string>();
  const fields = members.map(([jsonName, shape]): Field => {
    const stem = jsonName.replace(/[\0\p{Surrogate}]/gu, '?');
    let name = jsonName;
    if (stem !== name || /^(_lj_|$)/i.test(name) || taken.has(foldCase(name))) {
      let number = 2;
      do name = `${stem}#${number++}`;
      while (taken.has(foldCase(name)) || wanted.has(foldCase(name)));
    }
    taken.add(foldCase(name));
    return { name, jsonName, shape };
  });
  return { kind: 'struct', sql: structSql(fields), fields };
}

function structSql(fields: readonly Field[]): string {
  return `STRUCT(${fields.map(({ name, shape }) => `${identifier(name)} ${shape.sql}`).join(', ')})`;
}

/** A type that holds the values of both. */
export function unionOf(a: Shape, b: Shape): Shape {
  if (a.sql === b.sql) return a;
  if (a.kind === 'list' && b.kind === 'list') return listOf(unionOf(a.item, b.item));
  if (a.kind !== 'struct' || b.kind !== 'struct') return ANY_JSON;
  const members = new Map<string, Shape>();
  for (const { jsonName, shape } of [...a.fields, ...b.fields]) {
    members.set(jsonName, unionOf(members.get(jsonName) ?? shape, shape));
  }
  return structOf([...members]);
}

/** The fields at any depth whose names differ in SQL and in JSON. */
export function renamedFields(shape: Shape): Field[] {
  if ('item' in shape) return renamedFields(shape.item);
  if (shape.kind !== 'struct') return [];
  return shape.fields.flatMap((field) => [
    ...(field.name === field.jsonName ? [] : [field]),
    ...renamedFields(field.shape),
  ]);
}

/** Whether a value, once checked, is fit for output as it stands. Others are respelt on their way through DuckDB. */
export function isVerbatim(shape: Shape): boolean {
  if ('item' in shape) return isVerbatim(shape.item);
  if (shape.kind === 'struct') return shape.fields.every((it) => it.name === it.jsonName && isVerbatim(it.shape));
  return !isQuotedNumber(shape) && !['timestamp', 'time', 'uuid', 'float'].includes(shape.kind);
}

/** DuckDB would read these through a double, so it gets them as strings. */
export function isQuotedNumber(shape: Shape): boolean {
  return shape.kind === 'decimal' || (shape.kind === 'integer' && shape.max >= 2n ** 64n);
}
