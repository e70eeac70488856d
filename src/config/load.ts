import { dirname, join, resolve, sep } from 'node:path';
import { LakejoinError } from '../errors.js';
import { countDuties, memoryShare } from '../host.js';
import type { StoreLocation } from '../storage/store.js';
import type { CatalogConfig, Config, SourceConfig } from './config.js';
import { ConfigDocument } from './document.js';
import { missing } from './keys.js';
import { jobPartsOf } from './load-jobs.js';
import { kafkaPartsOf } from './load-kafka.js';
import { tablesOf } from './load-tables.js';
import { Mistake } from './mistake.js';
import { readSettings, type Settings } from './schema.js';
import { readTextFile } from './text-file.js';
import { postgresUrl, sourceColumn } from './values.js';
import { type Environment, substitute } from './variables.js';

const LEAST_SHARE_MB = 128;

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
  const config = {
    name: settings.name,
    source: sourceOf(document, settings, env),
    storage: locationOf(document, settings),
    stateFolder: settings.state,
    checkpointMs: settings.checkpoint,
    retainMs: settings.retain,
    memoryBytes: settings.memory,
    http: settings.http,
    catalog: catalogOf(document, settings),
    ...(await kafkaPartsOf(document, settings, folder, env)),
    ...(await tablesOf(document, settings)),
    ...(await jobPartsOf(document, settings, env)),
  };
  if (config.jobs.length + config.datasets.length > 0) (await import('./check-jobs.js')).checkJobs(document, config);
  checkWhole(document, settings, config);
  return config;
}

/** A part is needed only where another uses it. */
function checkWhole(document: ConfigDocument, { source }: Settings, config: Config): void {
  const duties = countDuties(config);
  const hasTables = config.tables.length + config.topicTables.length + config.jobs.length > 0;
  if (config.tables.length > 0 && !source.postgres) config.source.postgres();
  if (hasTables && !config.storage) {
    document.at(['storage', 'url'], () => missing('s3://bucket/prefix, or a folder such as ./lake'));
  }
  if (duties === 0) {
    const remedy = 'Add a table, such as `orders: {}`, a stream or a job.';
    throw document.error(['tables'], new Mistake('is missing or empty', remedy));
  }
  if (memoryShare(config) < LEAST_SHARE_MB * 1e6) {
    const remedy = `Give at least ${duties * LEAST_SHARE_MB}MB, or divide the config among several processes.`;
    throw document.error(['memory'], new Mistake(`is too small to be divided into ${duties} shares`, remedy));
  }
}

function sourceOf(document: ConfigDocument, { source }: Settings, env: Environment): SourceConfig {
  for (const name of Object.keys(source.columns)) document.at(['source', 'columns', name], () => sourceColumn(name));
  const url = (): string =>
    postgresUrl(substitute(source.postgres ?? missing('a connection URL, such as ${DATABASE_URL}'), env).trim());
  return {
    postgres: () => document.at(['source', 'postgres'], url),
    publication: source.publication,
    columns: source.columns,
  };
}

function locationOf(document: ConfigDocument, { storage, state }: Settings): StoreLocation | undefined {
  const { url, endpoint, region } = storage;
  if (!url) return undefined;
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
  if (storage.url?.kind !== 's3') {
    throw document.error(
      ['catalog'],
      new Mistake('is set, but storage.url is a folder', 'Start storage.url with s3://, or remove it.'),
    );
  }
  return { glue, endpoint, region: region ?? storage.region };
}

function contains(outer: string, inner: string): boolean {
  return join(inner, sep).startsWith(join(outer, sep));
}
