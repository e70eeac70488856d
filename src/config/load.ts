import { dirname, join, resolve, sep } from 'node:path';
import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import type { StoreLocation } from '../storage/store.js';
import type { CatalogConfig, Config, SourceConfig, TableConfig } from './config.js';
import { ConfigDocument, type KeyPath } from './document.js';
import { Mistake } from './mistake.js';
import { readSettings, type Settings, type TableSettings } from './schema.js';
import { readTextFile } from './text-file.js';
import { postgresUrl, sourceColumn, tableName } from './values.js';
import { type Environment, substitute } from './variables.js';

/** Reads and checks a config and its SQL files. Every failure is a `config` error that names the file. */
export async function loadConfig(file: string, env: Environment = process.env): Promise<Config> {
  const text = await readTextFile(file, 'Write one with `lakejoin init`, or name another with -c FILE.').catch(
    ({ problem, remedy }: Mistake) => {
      throw new LakejoinError('config', `The config ${file} ${problem}.`, remedy);
    },
  );
  return checkConfig(new ConfigDocument(file, text), dirname(resolve(file)), env);
}

/** Paths are relative to `folder`. */
export async function checkConfig(document: ConfigDocument, folder: string, env: Environment): Promise<Config> {
  const settings = readSettings(document, env, folder);
  return {
    name: settings.name,
    source: sourceOf(document, settings, env),
    storage: storageOf(document, settings),
    stateFolder: settings.state,
    checkpointMs: settings.checkpoint,
    retainMs: settings.retain,
    memoryBytes: settings.memory,
    http: settings.http,
    catalog: catalogOf(document, settings),
    tables: await tablesOf(document, settings),
    topics: [],
    functions: [],
    streams: [],
    topicTables: [],
  };
}

function sourceOf(document: ConfigDocument, { source }: Settings, env: Environment): SourceConfig {
  for (const name of Object.keys(source.columns)) document.at(['source', 'columns', name], () => sourceColumn(name));
  return {
    postgres: () => document.at(['source', 'postgres'], () => postgresUrl(substitute(source.postgres, env).trim())),
    publication: source.publication,
    columns: source.columns,
  };
}

function storageOf(document: ConfigDocument, { storage, state }: Settings): StoreLocation {
  const { url, endpoint, region } = storage;
  if (url.kind === 's3') return { ...url, endpoint, region };
  if (endpoint !== undefined) {
    const mistake = new Mistake('is set, but storage.url is a folder', 'Start storage.url with s3://, or remove it.');
    throw document.error(['storage', 'endpoint'], mistake);
  }
  if (contains(url.path, state) || contains(state, url.path)) {
    const mistake = new Mistake('overlaps the state folder', 'Keep them apart, such as ./lake and ./.lakejoin.');
    throw document.error(['storage', 'url'], mistake);
  }
  return url;
}

function catalogOf(document: ConfigDocument, { catalog, storage }: Settings): CatalogConfig | undefined {
  const { glue, endpoint, region } = catalog;
  if (glue === undefined && endpoint === undefined && region === undefined) return undefined;
  if (glue === undefined) throw document.error(['catalog', 'glue'], new Mistake('is missing', 'Name a Glue database.'));
  if (storage.url.kind !== 's3') {
    throw document.error(
      ['catalog'],
      new Mistake('is set, but storage.url is a folder', 'Start storage.url with s3://, or remove it.'),
    );
  }
  return { glue, endpoint, region: region ?? storage.region };
}

async function tablesOf(document: ConfigDocument, settings: Settings): Promise<TableConfig[]> {
  const names = Object.keys(settings.tables);
  if (names.length === 0) {
    throw document.error(['tables'], new Mistake('is missing or empty', 'Add a table, such as `orders: {}`.'));
  }
  for (const name of names) document.at(['tables', name], () => tableName(name));
  refuseRepeats(document, names, (index) => ['tables', names[index]!]);
  const tables: TableConfig[] = [];
  for (const [name, table] of Object.entries(settings.tables)) {
    const path = ['tables', name];
    const rows = await rowsOf(document, name, table);
    if (table.key.length === 0 && !rows.from) {
      const mistake = new Mistake('is missing or empty', 'Name the columns that identify a row, such as [order_id].');
      throw document.error([...path, 'key'], mistake);
    }
    checkColumns(document, path, table);
    const { key, partition_by: partitionBy, precombine } = table;
    tables.push({
      name,
      ...rows,
      key,
      partitionBy,
      precombine,
      ...(table.deletes === 'keep' && { keepsDeleted: true }),
    });
  }
  return tables;
}

function checkColumns(document: ConfigDocument, path: KeyPath, table: TableSettings): void {
  for (const list of ['key', 'partition_by'] as const) {
    refuseRepeats(document, table[list], (index) => [...path, list, index]);
    if (table[list].some((column) => column.toLowerCase() === table.precombine.toLowerCase())) {
      const mistake = new Mistake(`is also in ${list}`, 'It names a column that lakejoin adds: choose an unused name.');
      throw document.error([...path, 'precombine'], mistake);
    }
  }
}

async function rowsOf(
  document: ConfigDocument,
  name: string,
  table: TableSettings,
): Promise<Pick<TableConfig, 'query' | 'from'>> {
  const path = ['tables', name];
  const given = (['query', 'file', 'from'] as const).filter((key) => table[key] !== undefined);
  if (given.length > 1) {
    const remedy = 'Give the SQL under query, its path under file, or a table to replicate under from.';
    throw document.error(path, new Mistake(`has both ${given[0]} and ${given[1]}`, remedy));
  }
  if (table.query !== undefined) return { query: table.query };
  if (table.file !== undefined) return { query: await readQuery(document, path, table.file) };
  const from = table.from ?? identifier(name);
  return { query: `select * from ${from}`, from };
}

async function readQuery(document: ConfigDocument, path: KeyPath, file: string): Promise<string> {
  const refuse = ({ problem, remedy }: Mistake): never => {
    throw document.error([...path, 'file'], new Mistake(`names ${file}, which ${problem}`, remedy));
  };
  const text = await readTextFile(file, 'Correct the path, which is relative to the config file.').catch(refuse);
  return text.trim() || refuse(new Mistake('is empty', "Write the table's query in it."));
}

/** SQL does not tell names apart by case, and neither do some file systems. */
function refuseRepeats(document: ConfigDocument, names: readonly string[], pathOf: (index: number) => KeyPath): void {
  const folded = names.map((name) => name.toLowerCase());
  const repeat = folded.findIndex((name, index) => folded.indexOf(name) < index);
  if (repeat < 0) return;
  const first = names[folded.indexOf(folded[repeat]!)];
  throw document.error(pathOf(repeat), new Mistake(`repeats ${first}`, 'Names must differ in more than case.'));
}

function contains(outer: string, inner: string): boolean {
  return join(inner, sep).startsWith(join(outer, sep));
}
