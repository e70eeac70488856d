import { describeGroupsV5, offsetFetchV8 } from '../packages/kafka.js';
import type { Cluster } from './cluster.js';

/** Where a group resumes one partition. */
export interface Bookmark {
  readonly offset: bigint;
  /** The leader epoch of what was read last, or -1. */
  readonly epoch: number;
  /** Absent if another program set the offset. */
  readonly topicId?: string | undefined;
  /** Why the reader cannot pass the offset, in words that quote no message. */
  readonly blocked?: { readonly summary: string; readonly remedy: string } | undefined;
}

export type Bookmarks = ReadonlyMap<number, Bookmark>;

const NOTE_FORMAT = 1;
/** Brokers allow 4096 characters by default. */
const TEXT_CHARACTERS = 900;

/** The text that Kafka keeps beside an offset. */
export function noteOf({ topicId, blocked }: Bookmark): string {
  const cut = (text: string): string => text.slice(0, TEXT_CHARACTERS);
  const short = blocked && { summary: cut(blocked.summary), remedy: cut(blocked.remedy) };
  return JSON.stringify({ lakejoin: NOTE_FORMAT, topicId, blocked: short });
}

export function parseNote(text: string | null | undefined): Pick<Bookmark, 'topicId' | 'blocked'> {
  try {
    const { lakejoin, topicId, blocked } = JSON.parse(text ?? '') as Bookmark & { lakejoin: unknown };
    if (lakejoin !== NOTE_FORMAT || typeof topicId !== 'string') return {};
    const isWhole = typeof blocked?.summary === 'string' && typeof blocked.remedy === 'string';
    return { topicId, blocked: isWhole ? blocked : undefined };
  } catch {
    return {};
  }
}

/** Those of the partitions that have an offset. A stable answer waits for the transactions that hold one of them. */
export async function readBookmarks(
  kafka: Cluster,
  { group, topic, partitions }: { group: string; topic: string; partitions: readonly number[] },
  { isStable = false, signal }: { isStable?: boolean; signal?: AbortSignal } = {},
): Promise<Map<number, Bookmark>> {
  const wanted = { groupId: group, memberEpoch: -1, topics: [{ name: topic, partitionIndexes: [...partitions] }] };
  const how = { action: `give the offsets of the group ${group}`, signal };
  const reply = await kafka.ask({ kind: 'group', key: group }, offsetFetchV8.api, [[wanted], isStable], how);
  const found = (reply.groups[0]?.topics[0]?.partitions ?? []).filter((it) => it.committedOffset >= 0);
  return new Map(
    found.map((it) => [
      it.partitionIndex,
      { offset: it.committedOffset, epoch: it.committedLeaderEpoch, ...parseNote(it.metadata) },
    ]),
  );
}

export function offsetsOf(bookmarks: Bookmarks): Map<number, bigint> {
  return new Map([...bookmarks].map(([partition, { offset }]) => [partition, offset]));
}

export async function countMembers(kafka: Cluster, group: string): Promise<number> {
  const how = { action: `describe the group ${group}` };
  const reply = await kafka.ask({ kind: 'group', key: group }, describeGroupsV5.api, [[group], false], how);
  return reply.groups[0]!.members.length;
}
