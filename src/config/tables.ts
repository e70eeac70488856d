import { LakejoinError } from '../errors.js';
import { destinationOf } from '../jobs/params.js';
import type { StoreLocation } from '../storage/store.js';
import type { Config } from './config.js';

/** Those that read Postgres, and then those that read topics. */
export function ingestedTables({ tables, topicTables }: Config): string[] {
  return [...tables, ...topicTables].map(({ name }) => name);
}

/** Those that jobs write, unless --set sends them elsewhere. */
export function jobTables({ jobs }: Config): string[] {
  return [...new Set(jobs.map((job) => destinationOf(job)))];
}

export function tableNames(config: Config): string[] {
  return [...ingestedTables(config), ...jobTables(config)];
}

/** The one table named, or all. */
export function chooseTables(config: Config, name: string | undefined): string[] {
  const names = tableNames(config);
  if (name === undefined) return names;
  if (names.includes(name)) return [name];
  throw new LakejoinError('config', `The config has no table named ${name}.`, `Choose among ${names.join(', ')}.`);
}

/** As `chooseTables`, for a command that does not apply to the tables of jobs. */
export function chooseIngested(config: Config, name: string | undefined, command: string): string[] {
  const names = chooseTables(config, name).filter((it) => !jobTables(config).includes(it));
  const job = config.jobs.find((it) => name === undefined || destinationOf(it) === name);
  if (names.length > 0 || !job) return names;
  throw new LakejoinError(
    'config',
    `\`${command}\` does not apply to ${destinationOf(job)}, which the job ${job.name} writes.`,
    `Use \`lakejoin backfill ${job.name} --from DAY\`, which replaces an interval's rows. With --dry-run it only looks, and with --rebuild it discards all other rows.`,
  );
}

export function readsTopic({ topicTables }: Config, table: string): boolean {
  return topicTables.some(({ name }) => name === table);
}

/** For the commands that are about the lake. */
export function storageOf({ storage }: Config): StoreLocation {
  if (storage) return storage;
  const remedy = 'This command is about tables in a lake. Name another config with -c FILE, or set storage.url.';
  throw new LakejoinError('config', 'The config has no storage.', remedy);
}
