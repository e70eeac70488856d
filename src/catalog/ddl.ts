import { identifier } from '../duckdb/quote.js';
import type { AvroField } from '../hudi/avro-schema.js';
import { DEFAULT_PARTITION, partitionValues } from '../hudi/keys.js';
import type { HudiTable } from '../hudi/table.js';
import { inBatches } from './batches.js';
import { entriesOf, type Entry, OUTPUT_FORMAT, SERDE, valuesOf } from './entries.js';
import { hiveType } from './types.js';

export type Engine = 'spark' | 'hive' | 'athena' | 'trino';

/** Athena takes statements of up to 256 kB, and S3 keys of up to 1 kB. */
const PARTITIONS_PER_STATEMENT = 100;
/** Backslashes, control characters, and what shells for Hive and Spark act on before they parse: `;` and `${`. */
const UNSAFE = /[\\;]|\$(?=\{)|[^ -~\u0080-\uffff]/;

/** A script for one engine. `url` is the lake's: `s3://bucket/prefix`, or a folder. */
export function ddlScript(engine: Engine, database: string, url: string, tables: readonly HudiTable[]): string {
  // Hadoop's own client for S3 answers to s3a.
  const root = engine === 'athena' ? url : url.replace(/^s3:/, 's3a:').replace(/^\//, 'file:/');
  const entries = tables.flatMap((table) => entriesOf(table, root));
  return SCRIPTS[engine](database, entries).join('\n\n');
}

const SCRIPTS: Record<Engine, (database: string, entries: readonly Entry[]) => string[]> = {
  spark: (database, entries) => [
    `-- Spark. These only read. With \`USING hudi\`, Hudi 0.15 would write the table's hoodie.properties again.`,
    createDatabase(database),
    ...entries.map((entry) => createSparkTable(database, entry)),
  ],
  hive: (database, entries) => [
    '-- Hive, with hudi-hadoop-mr-bundle on its class path. Run it again for new partitions.',
    createDatabase(database),
    ...entries.flatMap((entry) => [createHiveTable(database, entry), ...addHivePartitions(database, entry)]),
  ],
  athena: (database, entries) => [
    '-- Athena, which takes one statement at a time. Run them again for new partitions, or set `catalog` in the config.',
    createDatabase(database),
    ...entries.flatMap((entry) => [createHiveTable(database, entry), ...addPartitions(database, entry)]),
  ],
  trino: (database, entries) => [
    `-- Trino cannot declare a Hudi table, and reads only the _ro tables. Declare them with the statements for Hive or
-- Athena, or set \`catalog\` in the config. Then give Trino that metastore in etc/catalog/hudi.properties:
--   connector.name=hudi
--   hive.metastore=glue    (or hive.metastore.uri=thrift://HOST:9083)
-- and enable its file system for S3. These queries then show that it reads the tables.`,
    ...entries.filter(({ isReadOptimized }) => isReadOptimized).map((entry) => selectInTrino(database, entry)),
  ],
};

function createDatabase(database: string): string {
  return `CREATE DATABASE IF NOT EXISTS ${quoted(database)};`;
}

/** Under its package's name, Hudi is a data source like any other, and its own `CREATE TABLE` stays out of it. */
function createSparkTable(database: string, entry: Entry): string {
  const options = {
    path: entry.location,
    'hoodie.datasource.query.type': entry.isReadOptimized ? 'read_optimized' : 'snapshot',
  };
  return `CREATE TABLE IF NOT EXISTS ${qualified(database, entry)}
USING org.apache.hudi
OPTIONS ${propertyList(options)};`;
}

function createHiveTable(database: string, entry: Entry): string {
  const lines = [
    `CREATE EXTERNAL TABLE IF NOT EXISTS ${qualified(database, entry)} ${columnList(entry.columns)}`,
    ...(entry.partitionKeys.length > 0 ? [`PARTITIONED BY ${columnList(entry.partitionKeys)}`] : []),
    `ROW FORMAT SERDE ${text(SERDE)}`,
    `WITH SERDEPROPERTIES ${propertyList(entry.serdeProperties)}`,
    `STORED AS INPUTFORMAT ${text(entry.inputFormat)}`,
    `OUTPUTFORMAT ${text(OUTPUT_FORMAT)}`,
    `LOCATION ${text(entry.location)}`,
    `TBLPROPERTIES ${propertyList(entry.tableProperties)}`,
  ];
  return `${lines.join('\n')};`;
}

function addPartitions(database: string, entry: Entry): string[] {
  const clauses = entry.partitions.filter(canBeNamed).map((path) => {
    const values = valuesOf(entry, path).map((value, at) => `${nameOf(entry.partitionKeys[at]!)} = ${bare(value)!}`);
    return `  PARTITION (${values.join(', ')}) LOCATION ${text(`${entry.location}/${path}`)}`;
  });
  return inBatches(clauses, PARTITIONS_PER_STATEMENT).map(
    (batch) => `ALTER TABLE ${qualified(database, entry)} ADD IF NOT EXISTS\n${batch.join('\n')};`,
  );
}

function addHivePartitions(database: string, entry: Entry): string[] {
  let statements = addPartitions(database, entry);
  // Hive refuses to add the partition of nulls by its name, which is reserved and is no number or date.
  if (entry.partitions.some((path) => path.includes(DEFAULT_PARTITION))) {
    statements = withSetting('hive.exec.default.partition.name', ['__NO_DEFAULT__', DEFAULT_PARTITION], statements);
    statements = withSetting('hive.typecheck.on.insert', ['false', 'true'], statements);
  }
  if (entry.partitions.every(canBeNamed)) return statements;
  const repair = `MSCK REPAIR TABLE ${qualified(database, entry)};`;
  return [...statements, ...withSetting('hive.msck.path.validation', ['ignore', 'throw'], [repair])];
}

function withSetting(name: string, [during, usual]: [string, string], statements: readonly string[]): string[] {
  return [`SET ${name}=${during};`, ...statements, `SET ${name}=${usual};`];
}

/** Whether `ADD PARTITION` can spell a partition's values. */
export function canBeNamed(path: string): boolean {
  return partitionValues(path).every((value) => bare(value) !== undefined);
}

/** A literal without escapes, if there is one: Hive keeps a partition's value just as it stands between the quotes. */
function bare(value: string): string | undefined {
  const quote = value.includes("'") ? '"' : "'";
  return value.includes(quote) || UNSAFE.test(value) ? undefined : `${quote}${value}${quote}`;
}

function selectInTrino(database: string, { name }: Entry): string {
  return `SELECT * FROM hudi.${identifier(database)}.${identifier(name)} LIMIT 10;`;
}

function columnList(fields: readonly AvroField[]): string {
  return list(fields.map((field) => `${nameOf(field)} ${hiveType(field.type, quoted)}`));
}

function propertyList(properties: Readonly<Record<string, string>>): string {
  return list(Object.entries(properties).map(([key, value]) => `${text(key)} = ${text(value)}`));
}

function list(items: readonly string[]): string {
  return `(\n  ${items.join(',\n  ')}\n)`;
}

function qualified(database: string, { name }: Entry): string {
  return `${quoted(database)}.${quoted(name)}`;
}

function nameOf({ name }: AvroField): string {
  return quoted(name.toLowerCase());
}

function quoted(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

function text(value: string): string {
  const octal = (character: string): string => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `'${value.replace(new RegExp(`'|${UNSAFE.source}`, 'g'), octal)}'`;
}
