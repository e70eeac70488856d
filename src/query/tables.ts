import { closest, distance } from 'fastest-levenshtein';
import { mapLightly } from '../concurrency.js';
import type { Config } from '../config/config.js';
import { tableNames } from '../config/tables.js';
import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import type { Instant } from '../hudi/instant.js';
import { HudiTable } from '../hudi/table.js';
import { sameName } from '../sql/names.js';
import type { Store } from '../storage/store.js';
import { commitToRead } from './history.js';
import type { Period } from './times.js';

/** A table, and the commit of it that the query reads. */
export interface LakeTable {
  readonly table: HudiTable;
  readonly asOf: Instant;
}

/** One visible folder, directly under the storage root. */
const FOLDER_NAME = /^[^./\\\0][^/\\\0]{0,254}$/;
const LAST_KNOWN_VERSION = 6;

/** Opens the tables that a query names. `otherNames` are offered too, in place of one that is misspelled. */
export function openTables(
  store: Store,
  config: Config,
  names: readonly string[],
  period: Period,
  otherNames: readonly string[] = [],
): Promise<LakeTable[]> {
  const configured = tableNames(config);
  const folders = [...new Set(names.map((name) => configured.find((known) => sameName(known, name)) ?? name))];
  return mapLightly(folders, async (name) => {
    const twin = folders.find((other) => other !== name && sameName(other, name));
    if (twin) {
      const message = `The names ${name} and ${twin} are one table to SQL, but two folders to storage.`;
      throw new LakejoinError('config', message, 'Spell the name as its folder is spelled, each time.');
    }
    const table = FOLDER_NAME.test(name) ? await HudiTable.open(store, name) : undefined;
    if (!table && config.datasets.some((dataset) => sameName(dataset.name, name))) {
      const remedy = 'To try a query on it, run a job into a scratch table with `lakejoin backfill --set`.';
      throw new LakejoinError('config', `${name} is a dataset, which only jobs can read.`, remedy);
    }
    if (!table && !configured.includes(name)) throw unknownTable(store.url, name, [...configured, ...otherNames]);
    if (table) checkReadable(table);
    if (!table?.lastInstant) {
      const remedy = 'Start `lakejoin run`, or wait for its first load to end.';
      throw new LakejoinError('unavailable', `The table ${name} has no commit in ${store.url} yet.`, remedy);
    }
    if (table.columns.length === 0) {
      const message = `No commit of the table ${name} has a schema.`;
      throw new LakejoinError('fatal', message, 'Write rows to it first, or read it with the engine that wrote it.');
    }
    return { table, asOf: await commitToRead(table, period) };
  });
}

/** Refuses what the reader would take for an empty table, or for null columns. */
function checkReadable({ name, properties }: HudiTable): void {
  const refuse = (reason: string): never => {
    throw new LakejoinError('fatal', `The table ${name} ${reason}.`, 'Read it with the engine that wrote it.');
  };
  const version = Number(properties['hoodie.table.version']);
  if (version > LAST_KNOWN_VERSION) refuse(`has Hudi table version ${version}, and lakejoin reads up to version 6`);
  if (properties['hoodie.datasource.write.drop.partition.columns'] === 'true') {
    refuse('keeps its partition columns out of its data files');
  }
  if (properties['hoodie.populate.meta.fields'] === 'false') refuse('has no meta columns');
  if ((properties['hoodie.table.base.file.format'] ?? 'PARQUET') !== 'PARQUET') refuse('is not stored as Parquet');
}

export function unknownTable(place: string, name: string, configured: readonly string[]): LakejoinError {
  const nearest = configured.length > 0 ? closest(name.toLowerCase(), configured) : '';
  const isNear = distance(name.toLowerCase(), nearest.toLowerCase()) <= Math.max(name.length, nearest.length) * 0.6;
  return new LakejoinError(
    'config',
    `There is no table ${identifier(name)} in ${place}.`,
    isNear ? `Did you mean ${nearest}?` : `Name one of ${[...configured, 'the other Hudi tables there'].join(', ')}.`,
  );
}
