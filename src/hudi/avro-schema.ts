import { identifier } from '../duckdb/quote.js';

export interface AvroField {
  readonly name: string;
  readonly type: AvroType;
  readonly default?: null;
  readonly doc?: string;
}

export interface AvroComplexType {
  readonly type: string;
  readonly name?: string;
  readonly namespace?: string;
  readonly logicalType?: string;
  readonly size?: number;
  readonly precision?: number;
  readonly scale?: number;
  readonly items?: AvroType;
  readonly values?: AvroType;
  readonly fields?: readonly AvroField[];
}

export type AvroType = string | AvroType[] | AvroComplexType;

const DUCKDB_TYPES: Readonly<Record<string, string>> = {
  boolean: 'BOOLEAN',
  int: 'INTEGER',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  bytes: 'BLOB',
  fixed: 'BLOB',
  date: 'DATE',
  'timestamp-millis': 'TIMESTAMPTZ',
  'timestamp-micros': 'TIMESTAMPTZ',
  'local-timestamp-millis': 'TIMESTAMP',
  'local-timestamp-micros': 'TIMESTAMP',
};

export function nullableField(name: string, type: AvroType): AvroField {
  return { name, type: ['null', type], default: null };
}

export function withoutNull(type: AvroType): AvroComplexType {
  if (Array.isArray(type)) return withoutNull(type.find((branch) => branch !== 'null') ?? 'string');
  return typeof type === 'string' ? { type } : type;
}

export function formatSchema(table: string, fields: readonly AvroField[]): string {
  return JSON.stringify({ type: 'record', name: `${table}_record`, namespace: `hoodie.${table}`, fields });
}

export function parseSchema(schema: string): readonly AvroField[] {
  return (JSON.parse(schema) as AvroComplexType).fields ?? [];
}

export function duckdbTypeOf(avro: AvroType): string {
  if (typeof avro === 'string') return DUCKDB_TYPES[avro] ?? 'VARCHAR';
  if (Array.isArray(avro)) return duckdbTypeOf(avro.find((branch) => branch !== 'null') ?? 'string');
  if (avro.logicalType === 'decimal') return `DECIMAL(${avro.precision},${avro.scale ?? 0})`;
  if (avro.items) return `${duckdbTypeOf(avro.items)}[]`;
  if (avro.values) return `MAP(VARCHAR, ${duckdbTypeOf(avro.values)})`;
  if (avro.fields) {
    return `STRUCT(${avro.fields.map((field) => `${identifier(field.name)} ${duckdbTypeOf(field.type)}`).join(', ')})`;
  }
  return DUCKDB_TYPES[avro.logicalType ?? ''] ?? duckdbTypeOf(avro.type);
}
