import type { JobConfig } from '../config/jobs-config.js';
import { LakejoinError } from '../errors.js';
import type { Engine } from './attempt.js';

/** Each is loaded only for a job that uses it. */
const ENGINES: Partial<Record<JobConfig['engine'], () => Promise<Engine>>> = {
  duckdb: async () => (await import('./duckdb-engine.js')).computeWithDuckdb,
};

export function loadEngine({ engine }: JobConfig): Promise<Engine> {
  const load = ENGINES[engine];
  if (!load) throw new LakejoinError('config', `The engine ${engine} is not available.`, 'Choose another.');
  return load();
}
