/** What `lakejoin compact` and the library both do. */
import { among, type Duties } from './duties.js';
import { compactAsked, type CompactRequest, runErrand } from './pipeline/errands.js';
import type { CompactionReport } from './pipeline/maintenance.js';

/** Each kind of table is compacted by its own writer. */
export async function compactTables(
  { postgres, topics }: Pick<Duties, 'postgres' | 'topics'>,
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
      { request: ofTopics, mayDelegate: true, adopted: [], execute: (session) => compactAsked(session, ofTopics) },
      take,
    );
  }
  return reports;
}
