/** What `lakejoin compact` and the library both do. */
import { readsTopic } from './config/tables.js';
import type { Context } from './pipeline/context.js';
import { compactAsked, type CompactRequest, runErrand } from './pipeline/errands.js';
import type { CompactionReport } from './pipeline/maintenance.js';
import type { TopicContext } from './topic-tables/context.js';

/** Each kind of table is compacted by its own writer. */
export async function compactTables(
  { postgres, topics }: { readonly postgres: Context; readonly topics: TopicContext },
  request: CompactRequest,
): Promise<CompactionReport[]> {
  const reports: CompactionReport[] = [];
  const take = (some: CompactionReport[]): number => reports.push(...some);
  const ofPostgres = { ...request, tables: request.tables.filter((name) => !readsTopic(topics.config, name)) };
  const ofTopics = { ...request, tables: request.tables.filter((name) => readsTopic(topics.config, name)) };
  if (ofPostgres.tables.length > 0) await (await import('./pipeline/requests.js')).perform(postgres, ofPostgres, take);
  if (ofTopics.tables.length > 0) {
    await runErrand(
      topics,
      { request: ofTopics, mayDelegate: true, adopted: [], execute: (session) => compactAsked(session, ofTopics) },
      take,
    );
  }
  return reports;
}
