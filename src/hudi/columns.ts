import { type DuckDBType, DuckDBTypeId } from '../packages/duckdb.js';
import type { Column } from '../duckdb/database.js';
import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { type AvroField, type AvroType, duckdbTypeOf, nullableField } from './avro-schema.js';

/** A column as the lake holds it. */
export interface StoredColumn {
  readonly name: string;
  /** The DuckDB type whose Parquet form is exactly what `field` declares. */
  readonly type: string;
  readonly field: AvroField;
}

export const META_COLUMNS = [
  '_hoodie_commit_time',
  '_hoodie_commit_seqno',
  '_hoodie_record_key',
  '_hoodie_partition_path',
  '_hoodie_file_name',
] as const;

export function columnOf(field: AvroField): StoredColumn {
  return { name: field.name, type: duckdbTypeOf(field.type), field };
}

/** Chooses how a column of a query's result is stored. */
export function storedColumn(table: string, { name, type }: Column): StoredColumn {
  return columnOf(fieldOf(`hoodie.${table}.${table}_record`, name, type));
}

/** The nearest name that Hudi accepts: `Größe (cm)` becomes `Gro_u00dfe__cm_`. */
export function storableName(name: string): string {
  const spelled = name.replace(/\W/g, (unit) => {
    const code = unit.charCodeAt(0);
    if (code < 0x80) return '_';
    return /^[A-Za-z]/.exec(unit.normalize('NFD'))?.[0] ?? `_u${code.toString(16).padStart(4, '0')}`;
  });
  return /^(\d|_hoodie_|_lj_)/i.test(spelled) ? `_${spelled}` : spelled;
}

/** SQL that converts a value of a query's result to its stored type. */
export function storeSql({ name, type }: Column, stored: StoredColumn): string {
  const value = identifier(name);
  const cast = `cast(${value} as ${stored.type})`;
  // The cast consults the time zone database for every row.
  if (type.typeId === DuckDBTypeId.TIMESTAMP) {
    return `case when isfinite(${value}) then make_timestamptz(epoch_us(${value})) else ${cast} end`;
  }
  return cast;
}

function fieldOf(parent: string, name: string, type: DuckDBType): AvroField {
  if (!/^[A-Za-z_]\w*$/.test(name) || /^_(hoodie|lj)_/i.test(name)) {
    throw new LakejoinError(
      'config',
      `Hudi cannot store a column named ${identifier(name)}.`,
      'Rename it with AS. Use ASCII letters, digits and _, and do not start with a digit, _hoodie_ or _lj_.',
    );
  }
  return nullableField(name, avroTypeOf(`${parent}.${name}`, type));
}

/** Keeps to the types that every stock reader takes, from base files and from logs. */
function avroTypeOf(path: string, type: DuckDBType): AvroType {
  // Hudi 0.15 misreads logs unless a decimal is 16 fixed bytes, which DuckDB writes from 19 digits up.
  const decimal = (precision: number, scale: number): AvroType => ({
    type: 'fixed',
    name: 'fixed',
    namespace: path,
    size: 16,
    logicalType: 'decimal',
    precision: Math.max(precision, 19),
    scale,
  });
  switch (type.typeId) {
    case DuckDBTypeId.BOOLEAN:
      return 'boolean';
    case DuckDBTypeId.TINYINT:
    case DuckDBTypeId.UTINYINT:
    case DuckDBTypeId.SMALLINT:
    case DuckDBTypeId.USMALLINT:
    case DuckDBTypeId.INTEGER:
      return 'int';
    case DuckDBTypeId.UINTEGER:
    case DuckDBTypeId.BIGINT:
      return 'long';
    case DuckDBTypeId.UBIGINT:
    case DuckDBTypeId.HUGEINT:
      return decimal(38, 0);
    case DuckDBTypeId.DECIMAL:
      return decimal(type.width, type.scale);
    case DuckDBTypeId.FLOAT:
      return 'float';
    case DuckDBTypeId.DOUBLE:
      return 'double';
    case DuckDBTypeId.BLOB:
      return 'bytes';
    case DuckDBTypeId.DATE:
      return { type: 'int', logicalType: 'date' };
    case DuckDBTypeId.TIMESTAMP_S:
    case DuckDBTypeId.TIMESTAMP_MS:
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_TZ:
      return { type: 'long', logicalType: 'timestamp-micros' };
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY:
      return { type: 'array', items: ['null', avroTypeOf(path, type.valueType)] };
    case DuckDBTypeId.MAP:
      return { type: 'map', values: ['null', avroTypeOf(path, type.valueType)] };
    case DuckDBTypeId.STRUCT: {
      const fields = type.entryNames.map((name, index) => fieldOf(path, name, type.entryTypes[index]!));
      return { type: 'record', name: 'record', namespace: path, fields };
    }
    default:
      return 'string';
  }
}
