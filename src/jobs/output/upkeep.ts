/** What a job's table needs after a commit, and between commits: cleaning, and its entry in the catalog. */
import { CatalogSync } from '../../catalog/sync.js';
import { LEASE_MS } from '../../commit/candidate.js';
import type { Head } from '../../commit/head.js';
import type { Config } from '../../config/config.js';
import { jobTables } from '../../config/tables.js';
import type { Database } from '../../duckdb/database.js';
import { asLakejoinError, type LakejoinError } from '../../errors.js';
import { type Host, memoryShare } from '../../host.js';
import { timeOf } from '../../hudi/instant.js';
import { type CompactionReport, Maintenance } from '../../pipeline/maintenance.js';
import { withScratchDatabase } from '../../pipeline/scratch-database.js';
import type { Store } from '../../storage/store.js';
import { type OutputProgress, readOutputHead } from './ledger.js';
import { createOutputContext, type OutputContext, type OutputLake, takeTurn } from './turn.js';

export interface Tended {
  readonly reports: readonly CompactionReport[];
  /** Why the catalog is behind the table. */
  readonly catalogError: LakejoinError | undefined;
}

/** Long enough for the lease of a writer that died to run out. One that lives will do the work itself. */
const PATIENCE_MS = LEASE_MS + 3000;

/** Finishes what writers that died have left, and deletes what `retain` no longer keeps. It logs its failures. */
export async function tendTables(host: Host, store: Store, memoryBytes: number): Promise<void> {
  const { config, log, stop } = host;
  for (const table of jobTables(config)) {
    try {
      if (!needsTending(config, await readOutputHead(store, config, table))) continue;
      const context = createOutputContext(host, store, table);
      await takeTurn(context, { patienceMs: PATIENCE_MS }, (lake) =>
        withScratchDatabase(memoryBytes, stop, (db) => tend(context, db, lake)),
      );
    } catch (cause) {
      if (stop.aborted) return;
      const { message, remedy } = asLakejoinError(cause);
      log.warn({ table, remedy }, message);
    }
  }
}

/** For `lakejoin compact`. These tables have no logs, so it only cleans. */
export async function cleanTables(
  host: Host,
  store: Store,
  tables: readonly string[],
  purge: boolean,
): Promise<CompactionReport[]> {
  const { config, stop } = host;
  const reports: CompactionReport[] = [];
  for (const table of tables) {
    if (!(await readOutputHead(store, config, table))?.progress) continue;
    const context = createOutputContext(host, store, table);
    const tended = await takeTurn(context, {}, (lake) =>
      withScratchDatabase(memoryShare(config), stop, (db) => tend(context, db, lake, purge)),
    );
    reports.push(...tended!.reports);
  }
  return reports;
}

/** The head learns what has been done when the turn ends. */
export async function tend(context: OutputContext, db: Database, lake: OutputLake, purge = false): Promise<Tended> {
  const { config, log } = context;
  const { writer, tables } = lake;
  const reports = await new Maintenance(db, lake, undefined, config.retainMs, log).compactAll(tables, purge);
  if (!writer.progress) return { reports, catalogError: undefined };
  const retirements = tables.flatMap(({ groups }) => groups.flatMap(({ retiredAt }) => retiredAt ?? [])).sort();
  writer.advance({ ...writer.progress, replacedAt: retirements[0] ? timeOf(retirements[0]) : null });
  // The table of a trial stays out of the catalog.
  if (!isCatalogBehind(config, writer.progress) || !jobTables(config).includes(context.origin.tables[0]!))
    return { reports, catalogError: undefined };
  const catalogError = await updateCatalog(context, lake);
  if (!catalogError) writer.advance({ ...writer.progress, catalogued: config.catalog!.glue });
  return { reports, catalogError };
}

function needsTending(config: Config, head: Head<OutputProgress> | undefined): boolean {
  if (!head) return false;
  const { lease, pending, progress } = head;
  const hasExpired = (progress?.replacedAt ?? Infinity) <= Date.now() - config.retainMs;
  return lease !== null || pending !== null || hasExpired || (progress !== null && isCatalogBehind(config, progress));
}

function isCatalogBehind({ catalog }: Config, { catalogued }: OutputProgress): boolean {
  return catalog !== undefined && catalog.glue !== catalogued;
}

async function updateCatalog(context: OutputContext, lake: OutputLake): Promise<LakejoinError | undefined> {
  const ending = new AbortController();
  const sync = new CatalogSync(context, context.config.catalog!, lake, ending.signal);
  sync.reconcile();
  return sync.settled().finally(() => ending.abort());
}
