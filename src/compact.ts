/** What `lakejoin compact` and the library both do. */
import { jobTables, storageOf } from './config/tables.js';
import { among, type Duties } from './duties.js';
import type { Host } from './host.js';
import { compactAsked, type CompactRequest, runErrand } from './pipeline/errands.js';
import type { CompactionReport } from './pipeline/maintenance.js';
import type { Session } from './pipeline/session.js';
import { openStore } from './storage/open.js';
import { findLosses, lossRefusal } from './topic-tables/audit.js';

/** Each kind of table is compacted by its own writer. */
export async function compactTables(
  { postgres, topics, ...host }: Host & Pick<Duties, 'postgres' | 'topics'>,
  request: CompactRequest,
): Promise<CompactionReport[]> {
  const reports: CompactionReport[] = [];
  const take = (some: CompactionReport[]): number => reports.push(...some);
  const ofPostgres = { ...request, tables: among(postgres, request.tables) };
  const ofTopics = { ...request, tables: among(topics, request.tables) };
  if (ofPostgres.tables.length > 0) await (await import('./pipeline/requests.js')).perform(postgres!, ofPostgres, take);
  if (ofTopics.tables.length > 0) {
    await runErrand(
      topics!,
      { request: ofTopics, mayDelegate: true, adopted: [], execute: (session) => compactSound(session, ofTopics) },
      take,
    );
  }
  const ofJobs = request.tables.filter((name) => jobTables(host.config).includes(name));
  if (ofJobs.length > 0) {
    const { cleanTables } = await import('./jobs/output/upkeep.js');
    const store = await openStore(storageOf(host.config));
    take(await cleanTables(host, store, ofJobs, request.purge).finally(() => store.close()));
  }
  return reports;
}

/** A service has made this check at its start. */
async function compactSound(session: Session, request: CompactRequest): Promise<CompactionReport[]> {
  const losses = await findLosses(session);
  if (request.tables.some((name) => losses.has(name))) throw lossRefusal([...losses.values()], [...losses.keys()]);
  return compactAsked(session, request);
}
