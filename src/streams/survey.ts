import type { Host } from '../host.js';
import { Cluster } from '../kafka/cluster.js';
import { type Bookmark, countMembers, readBookmarks } from '../kafka/group-offsets.js';
import { listOffsets } from '../kafka/topics.js';
import { type Plan, planStream, withDatabase } from './plan.js';

export interface StreamSurvey {
  readonly name: string;
  /** The processes in its group. */
  readonly members: number;
  /** In offsets. Null before it has first run. */
  readonly lag: number | null;
  readonly partitions: readonly {
    readonly partition: number;
    readonly offset: number | null;
    readonly lag: number | null;
  }[];
  readonly blocked: NonNullable<Bookmark['blocked']> | null;
}

/** Asks Kafka alone, so it covers every process of each stream. */
export async function surveyStreams({ config, stop }: Host): Promise<StreamSurvey[]> {
  if (config.streams.length === 0) return [];
  const plans: Plan[] = [];
  await withDatabase(config, async (db) => {
    for (const stream of config.streams) plans.push(await planStream(db, config, stream));
  });
  const kafka = new Cluster(config.kafka!, stop);
  return Promise.all(plans.map((plan) => surveyStream(kafka, plan))).finally(() => kafka.close());
}

async function surveyStream(kafka: Cluster, { name, group, from }: Plan): Promise<StreamSurvey> {
  const earliest = await listOffsets(kafka, from, 'earliest');
  const bookmarks = await readBookmarks(kafka, { group, topic: from, partitions: [...earliest.keys()] });
  const ends = await listOffsets(kafka, from, 'latest');
  const hasRun = bookmarks.size > 0;
  const partitions = [...earliest].map(([partition, first]) => {
    const offset = bookmarks.get(partition)?.offset;
    const lag = Math.max(0, Number((ends.get(partition) ?? first) - (offset ?? first)));
    return { partition, offset: offset === undefined ? null : Number(offset), lag: hasRun ? lag : null };
  });
  return {
    name,
    members: await countMembers(kafka, group),
    lag: hasRun ? partitions.reduce((sum, { lag }) => sum + lag!, 0) : null,
    partitions,
    blocked: [...bookmarks.values()].find((it) => it.blocked)?.blocked ?? null,
  };
}
