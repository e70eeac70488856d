import { mapConcurrently } from '../concurrency.js';
import { tableNames } from '../config/tables.js';
import { LakejoinError } from '../errors.js';
import type { LakeContext } from '../pipeline/context.js';
import { entryNames } from './entries.js';
import { refuseForeignTable } from './glue-table.js';

/** What would keep the tables out of the catalog. It only reads, so it cannot tell whether writing is allowed. */
export async function checkCatalog({
  config,
  store,
  stop,
}: Pick<LakeContext, 'config' | 'store' | 'stop'>): Promise<LakejoinError[]> {
  if (!config.catalog) return [];
  const glue = new (await import('./glue-database.js')).GlueDatabase(config.catalog, stop);
  const entries = tableNames(config).flatMap((table) => entryNames(table).map((name) => ({ name, table })));
  const problems = new Map<string, LakejoinError>();
  let isUnavailable = false;
  await mapConcurrently(entries, async ({ name, table }) => {
    try {
      const existing = isUnavailable ? undefined : await glue.table(name);
      if (existing) refuseForeignTable(glue.name, existing, `${store.url}/${table}`);
    } catch (error) {
      if (stop.aborted || !(error instanceof LakejoinError)) throw error;
      isUnavailable ||= error.kind === 'unavailable';
      problems.set(error.message, error);
    }
  }).finally(() => glue.close());
  return [...problems.values()].sort((a, b) => a.message.localeCompare(b.message));
}
