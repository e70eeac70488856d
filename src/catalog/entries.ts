/** What a Hive-style catalog holds of a table. The names are those that Hudi's `HiveSyncTool` writes. */
import { type AvroField, nullableField } from '../hudi/avro-schema.js';
import { META_COLUMNS } from '../hudi/columns.js';
import { partitionValues } from '../hudi/keys.js';
import type { HudiTable } from '../hudi/table.js';
import { hiveType, sparkStruct } from './types.js';

export const SERDE = 'org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe';
export const OUTPUT_FORMAT = 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat';
/** The start of each property that holds a part of Spark's schema. */
export const SPARK_SCHEMA = 'spark.sql.sources.schema';

/** Hive's metastore keeps no more of a property. */
const PROPERTY_CHARACTERS = 4000;

/** One of a table's two entries: `_ro` reads base files alone, and `_rt` merges their logs. */
export interface Entry {
  readonly name: string;
  readonly isReadOptimized: boolean;
  readonly location: string;
  readonly inputFormat: string;
  /** Hudi's own columns first, and no partition key. */
  readonly columns: readonly AvroField[];
  readonly partitionKeys: readonly AvroField[];
  readonly serdeProperties: Readonly<Record<string, string>>;
  readonly tableProperties: Readonly<Record<string, string>>;
  /** The paths below `location` that hold a file group, sorted. None if the table has no partition keys. */
  readonly partitions: readonly string[];
}

export function entryNames(table: string): string[] {
  return [true, false].map((isReadOptimized) => entryName(table, isReadOptimized));
}

/** `root` is the lake's URL as the catalog's engines spell it. */
export function entriesOf(table: HudiTable, root: string): Entry[] {
  const location = `${root}/${table.name}`;
  const { partitionBy } = table.definition;
  const fields = [...META_COLUMNS.map((it) => nullableField(it, 'string')), ...table.columns.map((it) => it.field)];
  const columns = fields.filter(({ name }) => !partitionBy.includes(name));
  const partitionKeys = partitionBy.map((key) => fields.find(({ name }) => name === key)!);
  const paths = partitionBy.length > 0 ? table.slices().map(({ partition }) => partition) : [];
  const shared = {
    location,
    columns,
    partitionKeys,
    tableProperties: sparkProperties(columns, partitionKeys),
    partitions: [...new Set(paths)].sort(),
  };
  return [true, false].map((isReadOptimized) => ({
    ...shared,
    name: entryName(table.name, isReadOptimized),
    isReadOptimized,
    inputFormat: isReadOptimized
      ? 'org.apache.hudi.hadoop.HoodieParquetInputFormat'
      : 'org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat',
    serdeProperties: { path: location, 'hoodie.query.as.ro.table': String(isReadOptimized) },
  }));
}

/** A partition's values as Hive spells them: unescaped, and times in UTC without their zone. */
export function valuesOf({ partitionKeys }: Entry, path: string): string[] {
  return partitionValues(path).map((value, index) =>
    hiveType(partitionKeys[index]!.type) === 'timestamp' ? value.replace(/\+00$/, '') : value,
  );
}

function entryName(table: string, isReadOptimized: boolean): string {
  return `${table.toLowerCase()}_${isReadOptimized ? 'ro' : 'rt'}`;
}

/** With these, Spark reads the table through Hudi's data source, and sees the case of its columns' names. */
function sparkProperties(columns: readonly AvroField[], partitionKeys: readonly AvroField[]): Record<string, string> {
  const schema = JSON.stringify(sparkStruct([...columns, ...partitionKeys]));
  const parts = schema.match(new RegExp(`.{1,${PROPERTY_CHARACTERS}}`, 'g'))!;
  return {
    'spark.sql.sources.provider': 'hudi',
    [`${SPARK_SCHEMA}.numParts`]: String(parts.length),
    ...Object.fromEntries(parts.map((part, index) => [`${SPARK_SCHEMA}.part.${index}`, part])),
    ...(partitionKeys.length > 0 && { [`${SPARK_SCHEMA}.numPartCols`]: String(partitionKeys.length) }),
    ...Object.fromEntries(partitionKeys.map(({ name }, index) => [`${SPARK_SCHEMA}.partCol.${index}`, name])),
  };
}
