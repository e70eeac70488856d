import { createAPI, listOffsetsV8 } from '../packages/kafka.js';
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

/** Version 7 has the same fields as 8, and older brokers know it. */
const listOffsetsV7 = createAPI<Parameters<typeof listOffsetsV8.createRequest>, listOffsetsV8.ListOffsetsResponse>(
  listOffsetsV8.api.key,
  7,
  listOffsetsV8.createRequest,
  listOffsetsV8.parseResponse,
);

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
