import { identifier } from '../duckdb/quote.js';
import { refuse } from './refusal.js';
import { child, find, has, namesOf, type Node } from './syntax/tree.js';

export interface Field {
  readonly name: string;
  readonly type: Type;
}

/** A function of the user's. Flink takes its result's type from its class, so ours comes from where it is used. */
export interface UserFunction {
  readonly name: string;
  returns?: Type;
}

export type Type =
  | { readonly kind: 'boolean' | 'float' | 'double' | 'bytes' | 'date' | 'null' }
  | { readonly kind: 'integer'; readonly bytes: number }
  | { readonly kind: 'decimal'; readonly precision: number; readonly scale: number }
  | { readonly kind: 'string'; readonly length?: number; readonly isPadded?: boolean }
  | { readonly kind: 'timestamp'; readonly precision: number; readonly isInstant: boolean }
  | { readonly kind: 'interval'; readonly unit: string }
  | { readonly kind: 'array'; readonly item: Type }
  | { readonly kind: 'map'; readonly key: Type; readonly item: Type }
  | { readonly kind: 'row'; readonly fields: readonly Field[] }
  | { readonly kind: 'result'; readonly of: UserFunction };

export type TypeOf<Kind extends Type['kind']> = Type & { readonly kind: Kind };

export const BOOLEAN: Type = { kind: 'boolean' };
export const INT: Type = { kind: 'integer', bytes: 4 };
export const BIGINT: Type = { kind: 'integer', bytes: 8 };
export const DOUBLE: Type = { kind: 'double' };
export const STRING: Type = { kind: 'string' };
export const DATE: Type = { kind: 'date' };
export const MOST_DIGITS = 38;

const INTEGERS: Readonly<Record<number, readonly [name: string, digits: number]>> = {
  1: ['TINYINT', 3],
  2: ['SMALLINT', 5],
  4: ['INTEGER', 10],
  8: ['BIGINT', 19],
};

const PLAIN: Readonly<Record<string, Type>> = {
  ...{ BOOLEAN, INT, INTEGER: INT, BIGINT, DOUBLE, STRING, DATE, FLOAT: { kind: 'float' }, BYTES: { kind: 'bytes' } },
  ...{ TINYINT: { kind: 'integer', bytes: 1 }, SMALLINT: { kind: 'integer', bytes: 2 }, VARBINARY: { kind: 'bytes' } },
};

export function decimal(precision: number, scale: number): TypeOf<'decimal'> {
  return { kind: 'decimal', precision, scale };
}

export function timestamp(precision: number, isInstant = false): TypeOf<'timestamp'> {
  return { kind: 'timestamp', precision, isInstant };
}

/** Reads a `ColumnType`. */
export function typeOf(node: Node): Type {
  const { word } = node.at;
  const inner = find(node, 'ColumnType').map(typeOf);
  const [size, scale = 0] = find(node, 'DecimalLiteral').map((it) => Number(it.at.text));
  if (Object.hasOwn(PLAIN, word)) return PLAIN[word]!;
  if (word === 'VARCHAR' && (size ?? Infinity) >= 2 ** 31 - 1) return STRING;
  if (word === 'VARCHAR' || word === 'CHAR') return { kind: 'string', length: size ?? 1, isPadded: word === 'CHAR' };
  if (
    ['DECIMAL', 'DEC', 'NUMERIC'].includes(word) &&
    size !== 0 &&
    (size ?? 10) <= MOST_DIGITS &&
    scale <= (size ?? 10)
  ) {
    return decimal(size ?? 10, scale);
  }
  if (word.startsWith('TIMESTAMP') && (size ?? 6) <= 9 && has(node, 'WITH') === has(node, 'LOCAL')) {
    return timestamp(size ?? 6, word !== 'TIMESTAMP' || has(node, 'LOCAL'));
  }
  if (word === 'ARRAY' && inner[0]) return { kind: 'array', item: inner[0] };
  if (word === 'MAP' && inner[1]) return { kind: 'map', key: inner[0]!, item: inner[1] };
  if (word === 'ROW' && inner[0]) {
    const names = child(node, 'RowTypeDimension')!.children.filter((it) => it.rule === 'ColumnName');
    const fields = names.map((name, index) => ({ name: namesOf(name).join('.'), type: inner[index]! }));
    refuseTwins(node.at, fields);
    return { kind: 'row', fields };
  }
  refuse(node.at, `The type ${word}${size === undefined ? '' : `(${size})`} is not translated.`);
}

export function refuseTwins(at: Node['at'], named: readonly { readonly name: string }[]): void {
  const seen = new Set<string>();
  for (const { name } of named) {
    if (seen.has(name.toLowerCase()))
      refuse(at, `The name ${name} is there twice. lakejoin ignores the case of names.`);
    seen.add(name.toLowerCase());
  }
}

export function duckdbType(type: Type): string {
  switch (type.kind) {
    case 'integer':
      return INTEGERS[type.bytes]![0];
    case 'decimal':
      return `DECIMAL(${type.precision},${type.scale})`;
    case 'string':
    case 'null':
      return 'VARCHAR';
    case 'bytes':
      return 'BLOB';
    case 'timestamp':
      return type.isInstant ? 'TIMESTAMPTZ' : 'TIMESTAMP';
    case 'array':
      return `${duckdbType(type.item)}[]`;
    case 'map':
      return `MAP(${duckdbType(type.key)}, ${duckdbType(type.item)})`;
    case 'row':
      return `STRUCT(${type.fields.map((it) => `${identifier(it.name)} ${duckdbType(it.type)}`).join(', ')})`;
    case 'result':
      return duckdbType(type.of.returns ?? STRING);
    default:
      return type.kind.toUpperCase();
  }
}

/** For messages. */
export function typeName(type: Type): string {
  return type.kind === 'integer' ? duckdbType(type) : type.kind.toUpperCase();
}

export function isExact(type: Type): type is TypeOf<'integer' | 'decimal'> {
  return type.kind === 'integer' || type.kind === 'decimal';
}

export function isNumber(type: Type): boolean {
  return isExact(type) || type.kind === 'float' || type.kind === 'double';
}

export function isNested({ kind }: Type): boolean {
  return kind === 'row' || kind === 'array' || kind === 'map';
}

/** The decimal that holds an exact number. */
export function digitsOf(type: TypeOf<'integer' | 'decimal'>): TypeOf<'decimal'> {
  return type.kind === 'decimal' ? type : decimal(INTEGERS[type.bytes]![1], 0);
}

export function mapLeaves(type: Type, change: (leaf: Type) => Type): Type {
  if (type.kind === 'array' || type.kind === 'map') return { ...type, item: mapLeaves(type.item, change) };
  if (type.kind !== 'row') return change(type);
  return { kind: 'row', fields: type.fields.map((it) => ({ name: it.name, type: mapLeaves(it.type, change) })) };
}
