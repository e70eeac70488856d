import { LakejoinError } from '../errors.js';
import type { Config } from './config.js';

/** The one table named, or all. */
export function chooseTables({ tables }: Config, name: string | undefined): string[] {
  const names = tables.map((table) => table.name);
  if (name === undefined) return names;
  if (names.includes(name)) return [name];
  throw new LakejoinError('config', `The config has no table named ${name}.`, `Choose among ${names.join(', ')}.`);
}
