/** The statements that show Spark a job's inputs under their names. They are temporary, and need no metastore. */
import { posix } from 'node:path';
import type { LakeTable } from '../../query/tables.js';
import type { StoreLocation } from '../../storage/store.js';
import type { DatasetFiles } from '../inputs/dataset-view.js';
import { type TimeColumn, timeColumnsOf } from '../inputs/layout.js';
import { identifier, literal } from './quote.js';

/** Hadoop takes the characters of a path as they are. */
export function hadoopUrl(location: StoreLocation, key = ''): string {
  const root = location.kind === 's3' ? `s3a://${location.bucket}/${location.prefix}` : `file:${location.path}/`;
  return (root + key).replace(/\/$/, '');
}

/** The table at one commit, with its own columns and `metaColumns`. */
export function tableViews(
  storage: StoreLocation,
  { table, asOf }: LakeTable,
  metaColumns: readonly string[],
): string[] {
  const columns = [...table.columns.map(({ name }) => name), ...metaColumns].map(identifier);
  // Under its package's name Hudi is a plain data source, which writes nothing.
  const options = { path: hadoopUrl(storage, table.name), 'as.of.instant': asOf };
  return [fileView(table.name, 'org.apache.hudi', options), namedView(table.name, columns)];
}

/** Only the listed files. Their partition columns have fixed types, which Spark would guess from each day's values. */
export function datasetViews({ dataset, files, isSample }: DatasetFiles): string[] {
  const { name, location } = dataset;
  const basePath = hadoopUrl(location);
  const path = `${globbed(basePath)}/${globOf(files.map(({ key }) => key))}`;
  const times = timeColumnsOf(dataset, files[0]!.key);
  // Spark 3.5 has no `* EXCEPT`. A view keeps the setting that it was made under.
  const others = identifier(`(?!(?:${times.join('|')})$).+`);
  const view = namedView(name, [others, ...times.map(timeValue)]);
  return [
    fileView(name, 'parquet', { path, basePath, mergeSchema: 'true' }),
    'SET spark.sql.parser.quotedRegexColumnNames=true',
    isSample ? `${view} WHERE false` : view,
    'SET spark.sql.parser.quotedRegexColumnNames=false',
  ];
}

/** Padded or not, a folder's name gives the same value. */
function timeValue(column: TimeColumn): string {
  if (column !== 'snapshot') return `CAST(${column} AS INT) AS ${column}`;
  return "concat(left(snapshot, 5), lpad(substr(snapshot, 6), 2, '0')) AS snapshot";
}

/** `{a/{1,2},b/{1}}`, which costs a listing for each folder. Hadoop takes one round of escapes off in the outer braces. */
function globOf(keys: readonly string[]): string {
  const folders = new Map<string, string[]>();
  for (const key of keys) {
    const [folder, name] = [posix.dirname(key), posix.basename(key)].map((it) => globbed(globbed(it))) as [
      string,
      string,
    ];
    if (!folders.get(folder)?.push(name)) folders.set(folder, [name]);
  }
  return `{${[...folders].map(([folder, names]) => `${folder}/{${names.join()}}`).join()}}`;
}

function fileView(name: string, format: string, options: Readonly<Record<string, string>>): string {
  const list = Object.entries(options).map(([key, value]) => `${literal(key)} = ${literal(value)}`);
  return `CREATE TEMPORARY VIEW ${filesOf(name)}\nUSING ${format} OPTIONS (${list.join(', ')})`;
}

function namedView(name: string, columns: readonly string[]): string {
  return `CREATE TEMPORARY VIEW ${identifier(name)} AS\nSELECT ${columns.join(', ')} FROM ${filesOf(name)}`;
}

function filesOf(name: string): string {
  return identifier(`lakejoin files of ${name}`);
}

function globbed(path: string): string {
  return path.replace(/[\\*?[\]{},]/g, '\\$&');
}
