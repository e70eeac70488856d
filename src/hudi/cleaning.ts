import { posix } from 'node:path';
import { type TimelineEntry, timelinePath } from './file-names.js';
import { type Instant, timeOf } from './instant.js';
import { PARTITION_METADATA_NAME } from './properties.js';
import type { DataFile, HudiTable } from './table.js';

/** Every reader lists the timeline and the files that it needs. This is a day's worth at the default checkpoint. */
export const MAX_INSTANTS = 3500;

export interface CleaningPlan {
  /** Oldest first. */
  readonly instants: readonly TimelineEntry[];
  readonly files: readonly DataFile[];
  readonly partitions: readonly string[];
}

/** What a table no longer needs, if it only has to be readable as of `retainedMs` and later. */
export function planCleaning(table: HudiTable, retainedMs: number): CleaningPlan {
  const { timeline, outdatedPartitions: partitions } = table;
  // Readers take one partitioning for the whole table, so a change of it ends the table's history.
  const cutoffMs = partitions.length > 0 ? Infinity : retainedMs;
  const expired = timeline.findLastIndex(({ instant }) => timeOf(instant) <= cutoffMs);
  const instants = timeline.slice(0, Math.max(expired, timeline.length - MAX_INSTANTS, 0));
  const first = timeline[instants.length]?.instant ?? '';
  const isSettled = (instant: Instant): boolean =>
    instant < first || (instant === first && timeOf(instant) <= cutoffMs);
  const files = table.groups.flatMap(({ files, retiredAt }) => {
    // A retired group would come back to life if it outlived its replace commit.
    if (retiredAt && isSettled(retiredAt)) return files;
    const oldestKept = files.findLastIndex(({ version, baseInstant }) => version === 0 && isSettled(baseInstant));
    return files.slice(0, Math.max(oldestKept, 0));
  });
  return { instants, files, partitions };
}

/** Deletes in an order that leaves every instant on the timeline readable, wherever it stops. */
export async function clean(table: HudiTable, plan: CleaningPlan): Promise<void> {
  const remaining = new Set(plan.files);
  const remove = async (files: readonly DataFile[]): Promise<void> => {
    // Some readers fail on logs whose base file is gone.
    await table.store.delete(files.filter(({ version }) => version > 0).map(({ key }) => key));
    await table.store.delete(files.filter(({ version }) => version === 0).map(({ key }) => key));
    table.forget(files);
    for (const file of files) remaining.delete(file);
  };
  for (const entry of plan.instants) {
    if (entry.action === 'replacecommit') {
      await remove(table.groups.flatMap(({ files, retiredAt }) => (retiredAt === entry.instant ? files : [])));
    }
    // One at a time: a hole in the timeline would hide committed rows.
    await table.store.delete([table.keyOf(timelinePath(entry))]);
    table.timeline.shift();
  }
  await remove([...remaining]);
  await table.store.delete(plan.partitions.map((it) => table.keyOf(posix.join(it, PARTITION_METADATA_NAME))));
  for (const partition of plan.partitions) table.forgetPartition(partition);
}
