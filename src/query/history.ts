/** Which times a table can still answer for. */
import { mapConcurrently } from '../concurrency.js';
import { LakejoinError } from '../errors.js';
import { type Instant, timeOf } from '../hudi/instant.js';
import type { HudiTable } from '../hudi/table.js';
import type { Period } from './times.js';

/** The commit to read: the last one in the period. */
export async function commitToRead(table: HudiTable, { asOf, since }: Period): Promise<Instant> {
  if (since && since < table.firstInstant! && !startsEmpty(table)) throw notKept('--since', since, table);
  if (!asOf) return table.lastInstant!;
  const commit = table.timeline.findLast(({ instant }) => instant <= asOf)?.instant;
  if (!commit) throw notKept('--as-of', asOf, table);
  if (await wasCleanedByOthers(table, commit)) {
    const message = `--as-of ${asOf} is no longer kept: the writer of ${table.name} has cleaned files of that time.`;
    throw new LakejoinError('config', message, 'Give a later time.');
  }
  return commit;
}

/** Whether the timeline still has the commit that first gave the table rows. */
function startsEmpty({ timeline: [first], groups }: HudiTable): boolean {
  return first!.action === 'deltacommit' && groups.every(({ files }) => files[0]!.baseInstant >= first!.instant);
}

/**
 * Hudi's own cleaner deletes files and leaves their commits on the timeline. A group whose oldest file is later than
 * `commit` would be passed over as new, so ask the commit of that file whether it replaced one.
 */
async function wasCleanedByOthers(table: HudiTable, commit: Instant): Promise<boolean> {
  if (table.properties['lakejoin.owner']) return false;
  const later = table.groups.filter(({ files }) => files[0]!.baseInstant > commit);
  const entries = table.timeline.filter(({ instant }) => later.some(({ files }) => files[0]!.baseInstant === instant));
  const verdicts = await mapConcurrently(entries, async (entry) => {
    const { partitionToWriteStats = {} } = (await table.readCommit(entry)) as WriteStats;
    return later.some(
      ({ partition, fileId, files }) =>
        files[0]!.baseInstant === entry.instant &&
        partitionToWriteStats[partition]?.some((stat) => stat.fileId === fileId && /^\d/.test(stat.prevCommit ?? '')),
    );
  });
  return verdicts.includes(true);
}

interface WriteStats {
  readonly partitionToWriteStats?: Record<string, { readonly fileId: string; readonly prevCommit?: string | null }[]>;
}

function notKept(flag: string, time: Instant, table: HudiTable): LakejoinError {
  const first = table.firstInstant!;
  const oldest = `${first} (${new Date(timeOf(first)).toISOString().replace('.000', '')})`;
  return startsEmpty(table)
    ? new LakejoinError(
        'config',
        `${flag} ${time} is before the first commit of ${table.name}.`,
        `Give ${oldest} or later.`,
      )
    : new LakejoinError(
        'config',
        `${flag} ${time} is no longer kept for ${table.name}.`,
        `Give ${oldest} or later. The setting \`retain\` decides how much history is kept.`,
      );
}
