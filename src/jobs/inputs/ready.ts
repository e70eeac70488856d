import { type Head, readHead } from '../../commit/head.js';
import { mapLightly } from '../../concurrency.js';
import type { Config } from '../../config/config.js';
import type { JobConfig } from '../../config/jobs-config.js';
import type { Host } from '../../host.js';
import { instantOf, type LakeProgress } from '../../pipeline/lake-progress.js';
import type { Store } from '../../storage/store.js';
import { bookmarkOf, topicHeadName, type TopicProgress } from '../../topic-tables/progress.js';
import type { Interval } from '../attempt.js';
import { readDone } from '../output/ledger.js';
import { intervalAt, intervalFrom, nameOf } from '../schedule.js';
import { describeIncomplete, listDataset } from './dataset.js';
import { resolveInput } from './input.js';

/** Nothing if the dataset, table or job is complete for the interval, and otherwise a sentence that says why not. */
export async function whatIsMissing(
  { config }: Pick<Host, 'config'>,
  store: Store,
  name: string,
  interval: Interval,
): Promise<string | undefined> {
  const input = resolveInput(config, name);
  switch (input.kind) {
    case 'dataset':
      return describeIncomplete(input.dataset, await listDataset(input.dataset, interval));
    case 'table': {
      const head = (await readHead<LakeProgress>(store, config.name))?.head;
      return missingOfTable(store, name, head, head?.progress?.watermark, interval);
    }
    case 'topic table': {
      const head = (await readHead<TopicProgress>(store, topicHeadName(config)))?.head;
      return missingOfTable(store, name, head, bookmarkOf(head?.progress ?? null, name)?.watermark, interval);
    }
    case 'job':
      return missingOfJob(store, config, input.job, interval);
  }
}

/** The watermark is in microseconds. */
async function missingOfTable(
  store: Store,
  table: string,
  head: Head<LakeProgress> | undefined,
  watermark: number | undefined,
  { end }: Interval,
): Promise<string | undefined> {
  if (!head || !watermark || !instantOf(head.progress, table)) return `The table ${table} is not loaded yet.`;
  if (watermark < end * 1000) {
    const [reached, wanted] = [watermark / 1000, end].map((ms) => new Date(ms).toISOString().replace('.000', ''));
    return `The table ${table} is complete up to ${reached}, and not yet up to ${wanted}.`;
  }
  // The head decides a commit before its files are in place, and goes on listing them for a while after.
  const last = head.pending?.last.filter((key) => key.startsWith(`${table}/`)) ?? [];
  const isInPlace = (await mapLightly(last, (key) => store.get(key))).every(Boolean);
  if (isInPlace || (await visibleWatermark(store, table)) >= end) return undefined;
  return `The table ${table} has a commit that is decided, but that readers do not see yet.`;
}

/** That of the last commit in place, in milliseconds. A busy table is often in the middle of a later one. */
async function visibleWatermark(store: Store, name: string): Promise<number> {
  const { HudiTable } = await import('../../hudi/table.js');
  const table = await HudiTable.open(store, name);
  const entry = table?.timeline.at(-1);
  const watermark = table && entry && (await table.readCommit(entry)).extraMetadata?.['lakejoin.watermark'];
  return watermark ? Date.parse(watermark) : -Infinity;
}

async function missingOfJob(
  store: Store,
  config: Config,
  job: JobConfig,
  wanted: Interval,
): Promise<string | undefined> {
  let covered = wanted.start;
  for (const { start, end } of await readDone(store, config, job)) {
    if (start <= covered) covered = Math.max(covered, end);
  }
  if (covered >= wanted.end) return undefined;
  const first = intervalFrom(job, job.start);
  const reason = covered < first.start ? `, which is before its first, ${nameOf(first)}` : '';
  return `The job ${job.name} has not done the interval ${nameOf(intervalAt(job, covered))}${reason}.`;
}
