import { LakejoinError } from '../errors.js';
import type { StoreLocation } from '../storage/store.js';
import type { Config } from './config.js';

/** Those that read Postgres, and then those that read topics. */
export function tableNames({ tables, topicTables }: Config): string[] {
  return [...tables, ...topicTables].map(({ name }) => name);
}

/** The one table named, or all. */
export function chooseTables(config: Config, name: string | undefined): string[] {
  const names = tableNames(config);
  if (name === undefined) return names;
  if (names.includes(name)) return [name];
  throw new LakejoinError('config', `The config has no table named ${name}.`, `Choose among ${names.join(', ')}.`);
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
