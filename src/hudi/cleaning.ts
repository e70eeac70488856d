import { type TimelineEntry, timelinePath } from './file-names.js';
import { timeOf } from './instant.js';
import type { DataFile, HudiTable } from './table.js';

/** Every query lists the timeline, and a listing of several pages could see a hole while we delete. */
const MAX_INSTANTS = 900;

export interface CleaningPlan {
  /** Oldest first. */
  readonly instants: readonly TimelineEntry[];
  readonly files: readonly DataFile[];
}

/** What a table no longer needs, if it only has to be readable as of `cutoffMs` and later. */
export function planCleaning(table: HudiTable, cutoffMs: number): CleaningPlan {
  const { timeline } = table;
  const expired = timeline.findLastIndex(({ instant }) => timeOf(instant) <= cutoffMs);
  const instants = timeline.slice(0, Math.max(expired, timeline.length - MAX_INSTANTS, 0));
  const first = timeline[instants.length]?.instant ?? '';
  const isSettled = (instant: TimelineEntry['instant']): boolean => instant <= first && timeOf(instant) <= cutoffMs;
  const files = table.groups.flatMap(({ files, retiredAt }) => {
    // A retired group would come back to life if it outlived its replace commit.
    if (retiredAt && (retiredAt < first || isSettled(retiredAt))) return files;
    const oldestKept = files.findLastIndex(({ version, baseInstant }) => version === 0 && isSettled(baseInstant));
    return files.slice(0, Math.max(oldestKept, 0));
  });
  return { instants, files };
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
}
