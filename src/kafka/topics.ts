import { listOffsetsV8 } from '../packages/kafka.js';
import { atVersion } from './apis.js';
import type { Cluster } from './cluster.js';

export interface Topic {
  readonly name: string;
  /** A topic that is deleted and made again gets another. */
  readonly id: string;
  readonly partitions: readonly number[];
}

/** By partition. */
export type Offsets = ReadonlyMap<number, bigint>;

export const READ_COMMITTED = 1;
const CONSUMER = -1;
const TIMES = { earliest: -2n, latest: -1n };

const listOffsetsV7 = atVersion(listOffsetsV8.api, listOffsetsV8, 7);

export async function describeTopic(kafka: Cluster, name: string): Promise<Topic> {
  const { id, leaders } = await kafka.retrying(() => kafka.layout(name, { isFresh: true }));
  return { name, id, partitions: [...leaders.keys()] };
}

/** For every partition. `latest` is where the oldest open transaction begins, if there is one. */
export function listOffsets(kafka: Cluster, topic: string, which: keyof typeof TIMES): Promise<Map<number, bigint>> {
  return kafka.retrying(async () => {
    const { leaders } = await kafka.layout(topic, { isFresh: true });
    const groups = await kafka.byLeader(leaders.map((leader, partition) => ({ topic, partition, leader })));
    const replies = groups.map(([broker, items]) => {
      const partitions = items.map(({ partition, leader }) => ({
        partitionIndex: partition,
        currentLeaderEpoch: leader?.epoch ?? -1,
        timestamp: TIMES[which],
      }));
      const action = `list the offsets of ${topic}`;
      return kafka.send(broker, listOffsetsV7, [CONSUMER, READ_COMMITTED, [{ name: topic, partitions }]], { action });
    });
    const found = (await Promise.all(replies)).flatMap(({ topics }) => topics[0]!.partitions);
    return new Map(
      found.sort((a, b) => a.partitionIndex - b.partitionIndex).map((it) => [it.partitionIndex, it.offset]),
    );
  });
}

/** How many offsets lie between positions and the ends of their partitions. Markers of transactions count too. */
export function lagOf(positions: Offsets, ends: Offsets): number {
  const lags = [...positions].map(([partition, offset]) => Number((ends.get(partition) ?? offset) - offset));
  return lags.reduce((sum, lag) => sum + Math.max(0, lag), 0);
}
