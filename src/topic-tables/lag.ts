import type { Config } from '../config/config.js';
import { Cluster } from '../kafka/cluster.js';
import { listOffsets, type Offsets } from '../kafka/topics.js';
import { bookmarkOf, offsetsOf, type TopicProgress } from './progress.js';

/**
 * For each table, how many offsets of its topic it has yet to read; null if it has not started. Transactions' markers and
 * aborted messages take offsets too.
 */
export async function readTopicLags(
  config: Config,
  progress: TopicProgress | null,
  signal: AbortSignal,
): Promise<Map<string, number | null>> {
  const kafka = new Cluster(config.kafka!, signal);
  const lags = new Map<string, number | null>();
  const ends = new Map<string, Offsets>();
  try {
    for (const { name } of config.topicTables) {
      const bookmark = bookmarkOf(progress, name);
      if (bookmark && !ends.has(bookmark.topic))
        ends.set(bookmark.topic, await listOffsets(kafka, bookmark.topic, 'latest'));
      lags.set(name, bookmark ? distance(offsetsOf(bookmark), ends.get(bookmark.topic)!) : null);
    }
    return lags;
  } finally {
    kafka.close();
  }
}

export function distance(from: Offsets, until: Offsets): number {
  return [...until].reduce((sum, [partition, end]) => sum + Math.max(Number(end - (from.get(partition) ?? 0n)), 0), 0);
}
