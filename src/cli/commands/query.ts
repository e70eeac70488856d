import { loadConfig } from '../../config/load.js';
import type { QueryOptions } from '../../query/run.js';
import { type GlobalOptions } from '../environment.js';

export async function query(options: GlobalOptions & QueryOptions, sql: string): Promise<void> {
  const [config, { runQuery }] = await Promise.all([loadConfig(options.config), import('../../query/run.js')]);
  await runQuery(config, sql, options, process.stdout);
}
