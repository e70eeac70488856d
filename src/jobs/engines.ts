import type { JobConfig } from '../config/jobs-config.js';
import type { Engine } from './attempt.js';

/** Each is loaded only for a job that uses it. */
const ENGINES: Record<JobConfig['engine'], () => Promise<Engine>> = {
  duckdb: async () => (await import('./duckdb-engine.js')).computeWithDuckdb,
  spark: async () => (await import('./spark/engine.js')).computeWithSpark,
};

export function loadEngine({ engine }: JobConfig): Promise<Engine> {
  return ENGINES[engine]();
}
