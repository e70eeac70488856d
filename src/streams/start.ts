/** Where a stream begins: at the group's offsets, which it first commits if there are none. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from '../host.js';
import type { Cluster } from '../kafka/cluster.js';
import { BlockedAt } from '../kafka/errors.js';
import { MADE_AGAIN, NO_EPOCH } from '../kafka/fetcher.js';
import { type Bookmark, type Bookmarks, readBookmarks } from '../kafka/group-offsets.js';
import type { Generation } from '../kafka/member.js';
import { lagOf, listOffsets, type Offsets, type Topic } from '../kafka/topics.js';
import type { Transactions } from '../kafka/transactions.js';
import type { Plan } from './plan.js';
import { leaveReceipt, refuseSecondStart } from './receipt.js';
import { remedyForNewTopic } from './remedies.js';

export interface Start extends Host {
  readonly kafka: Cluster;
  readonly plan: Plan;
  readonly topic: Topic;
  /** The id of the topic that this process last read. Kafka deletes a group's offsets with their topic. */
  readonly formerTopicId: string | undefined;
  readonly generation: Generation;
  readonly transactions: Transactions;
}

const POLL_MS = 100;

export async function findStart(start: Start): Promise<Bookmarks> {
  const { kafka, plan, topic, generation, transactions } = start;
  const signal = generation.over;
  const read = (partitions: readonly number[], isStable: boolean): Promise<Map<number, Bookmark>> =>
    readBookmarks(kafka, { group: plan.group, topic: topic.name, partitions }, { isStable, signal });

  // One member decides for all partitions in one transaction, so a group has offsets for all of them or for none.
  const isDeciding = generation.partitions[0] === 0;
  if (isDeciding) await read([0], true);
  while ((await read(topic.partitions, false)).size === 0) {
    if (!isDeciding) await sleep(POLL_MS, undefined, { signal }).catch(() => signal.throwIfAborted());
    else await decide(start).then(() => read([0], true));
  }

  const bookmarks = await read(generation.partitions, true);
  const added = generation.partitions.filter((partition) => !bookmarks.has(partition));
  if (added.length > 0) {
    const earliest = await listOffsets(kafka, topic.name, 'earliest');
    const first = bookmarksAt(new Map([...earliest].filter(([partition]) => added.includes(partition))), topic.id);
    await transactions.commit([], first);
    for (const entry of first) bookmarks.set(...entry);
  }
  await leaveReceipt(start, kafka, plan);
  return bookmarks;
}

/** The error for offsets that were committed for another topic of the same name. */
export function findForeign(plan: Plan, topic: Topic, bookmarks: Bookmarks): BlockedAt | undefined {
  const [partition, bookmark] = [...bookmarks].find(([, { topicId = topic.id }]) => topicId !== topic.id) ?? [];
  if (!bookmark) return undefined;
  return new BlockedAt(
    { topic: topic.name, partition: partition!, offset: bookmark.offset },
    MADE_AGAIN,
    remedyForNewTopic(plan),
  );
}

/** What to tell of a stream that has no offsets, though it may have run before. */
export async function doubtAboutStart(
  kafka: Cluster,
  plan: Plan,
): Promise<[message: string, remedy: string] | undefined> {
  const ends = await listOffsets(kafka, plan.into, 'latest');
  if ([...ends.values()].every((end) => end === 0n)) return undefined;
  const { start } = plan.bound.topic;
  return [
    `The group ${plan.group} has no offsets, so the stream ${plan.name} begins at the ${start} of ${plan.from}. Yet ${plan.into} has been written.`,
    `If this stream wrote it, its offsets have expired or been deleted, and it ${start === 'latest' ? 'skips' : 'repeats'} messages. Set them with kafka-consumer-groups.sh.`,
  ];
}

async function decide({
  config,
  kafka,
  log,
  plan,
  topic,
  formerTopicId = topic.id,
  transactions,
}: Start): Promise<void> {
  const earliest = await listOffsets(kafka, topic.name, 'earliest');
  // Under the former id, the offsets block every process until someone decides, also after a restart.
  if (formerTopicId !== topic.id) return transactions.commit([], bookmarksAt(earliest, formerTopicId));

  await refuseSecondStart(config, kafka, plan);
  const { start } = plan.bound.topic;
  const offsets = start === 'latest' ? await listOffsets(kafka, topic.name, 'latest') : earliest;
  const doubt = await doubtAboutStart(kafka, plan);
  await transactions.commit([], bookmarksAt(offsets, topic.id));
  if (doubt) log.warn({ remedy: doubt[1] }, doubt[0]);
  log.info({ skipped: lagOf(earliest, offsets) }, `Began at the ${start} of ${topic.name}.`);
}

function bookmarksAt(offsets: Offsets, topicId: string): Map<number, Bookmark> {
  return new Map([...offsets].map(([partition, offset]) => [partition, { offset, epoch: NO_EPOCH, topicId }]));
}
