/** What `run --once` must know of the other processes in a stream's group. */
import { setTimeout as sleep } from 'node:timers/promises';
import { LakejoinError } from '../errors.js';
import { type Bookmarks, offsetsOf, readBookmarks } from '../kafka/group-offsets.js';
import { describeTopic, lagOf, type Offsets } from '../kafka/topics.js';
import type { Stream } from './share.js';
import { findForeign } from './start.js';

const POLL_MS = 100;
const PATIENCE_MS = 60_000;

/** If so, a running service is spared two rebalances. */
export async function isAt(stream: Stream, ends: Offsets): Promise<boolean> {
  const bookmarks = await read(stream, ends);
  if (findForeign(stream.plan, await describeTopic(stream.kafka, stream.plan.from), bookmarks)) return false;
  return [...ends].every(([partition, end]) => bookmarks.get(partition)?.offset === end);
}

/** Waits until every partition's offset has reached its end, or the generation is over. Says whether they have. */
export async function awaitOthers(stream: Stream, ends: Offsets, over: AbortSignal): Promise<boolean> {
  for (let least = Infinity, deadline = 0; !over.aborted; await sleep(POLL_MS)) {
    const bookmarks = await read(stream, ends);
    const behind = [...ends].filter(([partition, end]) => (bookmarks.get(partition)?.offset ?? -1n) < end);
    if (behind.length === 0) return true;
    const lag = lagOf(offsetsOf(bookmarks), ends);
    if (lag < least) [least, deadline] = [lag, performance.now() + PATIENCE_MS];
    if (performance.now() < deadline) continue;

    const blocked = behind.map(([partition]) => bookmarks.get(partition)?.blocked).find(Boolean);
    const partitions = behind.map(([partition]) => partition).join(', ');
    const message = `Another process holds partitions of ${stream.plan.from} (${partitions}), and has committed nothing for a minute.`;
    throw new LakejoinError('blocked', [message, blocked?.summary].join(' ').trim(), blocked?.remedy ?? 'See its log.');
  }
  return false;
}

function read({ kafka, plan }: Stream, ends: Offsets): Promise<Bookmarks> {
  return readBookmarks(kafka, { group: plan.group, topic: plan.from, partitions: [...ends.keys()] });
}
