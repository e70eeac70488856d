import { type AvroComplexType, type AvroField, type AvroType, withoutNull } from '../hudi/avro-schema.js';

/** Hive's and Spark's name of each Avro type that has no parts. */
const SCALARS: Readonly<Record<string, readonly [hive: string, spark: string]>> = {
  boolean: ['boolean', 'boolean'],
  int: ['int', 'integer'],
  long: ['bigint', 'long'],
  float: ['float', 'float'],
  double: ['double', 'double'],
  string: ['string', 'string'],
  bytes: ['binary', 'binary'],
  date: ['date', 'date'],
  'timestamp-micros': ['timestamp', 'timestamp'],
};

/** In lower case, as catalogs keep it. `spell` writes the name of a struct's field. */
export function hiveType(type: AvroType, spell = (name: string) => name): string {
  const avro = withoutNull(type);
  if (avro.items) return `array<${hiveType(avro.items, spell)}>`;
  if (avro.values) return `map<string,${hiveType(avro.values, spell)}>`;
  if (!avro.fields) return scalarNames(avro)[0];
  const fields = avro.fields.map((field) => `${spell(field.name.toLowerCase())}:${hiveType(field.type, spell)}`);
  return `struct<${fields.join(',')}>`;
}

/** Spark's JSON form of a schema. */
export function sparkStruct(fields: readonly AvroField[]): object {
  return {
    type: 'struct',
    fields: fields.map(({ name, type }) => ({ name, type: sparkType(type), nullable: true, metadata: {} })),
  };
}

function sparkType(type: AvroType): object | string {
  const avro = withoutNull(type);
  if (avro.items) return { type: 'array', elementType: sparkType(avro.items), containsNull: true };
  if (avro.values)
    return { type: 'map', keyType: 'string', valueType: sparkType(avro.values), valueContainsNull: true };
  return avro.fields ? sparkStruct(avro.fields) : scalarNames(avro)[1];
}

function scalarNames({ type, logicalType, precision, scale }: AvroComplexType): readonly [string, string] {
  const decimal = `decimal(${precision},${scale})`;
  if (logicalType === 'decimal') return [decimal, decimal];
  const names = SCALARS[logicalType ?? type];
  if (!names) throw new Error(`Catalogs have no name for the Avro type ${logicalType ?? type}.`);
  return names;
}
