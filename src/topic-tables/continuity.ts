/** Whether a table can carry on from its bookmark without missing a message. */
import { both } from '../concurrency.js';
import { LakejoinError } from '../errors.js';
import type { Cluster } from '../kafka/cluster.js';
import { describeTopic, listOffsets, type Offsets, type Topic } from '../kafka/topics.js';
import type { TopicTable } from './plan.js';
import { type Bookmark, offsetsOf, storedOffsets } from './progress.js';

/** What a table has yet to read: only the partitions that have something. */
export interface Backlog {
  readonly topic: Topic;
  readonly from: Offsets;
  readonly until: Offsets;
  /** When the topic had no more than that, in Unix microseconds. */
  readonly time: number;
}

export async function newBookmark(kafka: Cluster, table: TopicTable, start: 'earliest' | 'latest'): Promise<Bookmark> {
  const { name, id } = await describeTopic(kafka, table.query.topic.topic);
  const offsets = storedOffsets(await listOffsets(kafka, name, start));
  return { topic: name, topicId: id, offsets, epochs: {}, watermark: 0, orderBy: table.orderBy };
}

/** A gap is a `blocked` error. */
export async function readBacklog(kafka: Cluster, table: TopicTable, bookmark: Bookmark): Promise<Backlog> {
  const { name } = table.definition;
  const refuse = (problem: string): never => {
    const message = `The table ${name} cannot go on: ${problem}.`;
    throw new LakejoinError('blocked', message, gapRemedy(name), { summary: message });
  };
  const time = Date.now() * 1000;
  if (table.query.topic.topic !== bookmark.topic)
    refuse(`it was made from the topic ${bookmark.topic}, and now reads ${table.query.topic.topic}`);
  const topic = await describeTopic(kafka, bookmark.topic).catch((error: unknown) => {
    if (error instanceof LakejoinError && error.kind === 'config') refuse(`its topic ${bookmark.topic} is gone`);
    throw error;
  });
  if (topic.id !== bookmark.topicId) refuse(`the topic ${topic.name} has been deleted and made again`);
  const [firsts, ends] = await both(
    listOffsets(kafka, topic.name, 'earliest'),
    listOffsets(kafka, topic.name, 'latest'),
  );
  const offsets = offsetsOf(bookmark);
  const [from, until] = [new Map<number, bigint>(), new Map<number, bigint>()];
  for (const [partition, end] of ends) {
    const [next, first] = [offsets.get(partition) ?? 0n, firsts.get(partition) ?? 0n];
    const where = `it needs offset ${next} of topic ${topic.name}, partition ${partition}`;
    if (next < first) refuse(`${where}, but the messages before ${first} have been deleted`);
    if (next > end) refuse(`${where}, which ends at ${end}`);
    if (next === end) continue;
    from.set(partition, next);
    until.set(partition, end);
  }
  return { topic, from, until, time };
}

export function gapRemedy(table: string): string {
  return `To keep the table's rows and go on with what the topic has, run \`lakejoin resync ${table}\`. To start afresh, run \`lakejoin run --rebuild ${table}\`.`;
}
