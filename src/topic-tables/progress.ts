import type { Config } from '../config/config.js';
import { LakejoinError } from '../errors.js';
import type { Offsets } from '../kafka/topics.js';
import type { LakeProgress } from '../pipeline/lake-progress.js';

export const PROGRESS_FORMAT = 1;

/** How much of its topic a table has. */
export interface Bookmark {
  /** The name in Kafka. */
  readonly topic: string;
  /** Kafka's id, which tells the topic from a later one of the same name. */
  readonly topicId: string;
  /** The next offset to read, by partition. A partition that is not here is read from offset 0. */
  readonly offsets: Readonly<Record<string, string>>;
  /** The leader epoch at each offset, if known. It reveals a partition that was truncated and has grown again. */
  readonly epochs: Readonly<Record<string, number>>;
  /** The time up to which the table has all that the topic had, in Unix microseconds. It is 0 until there is one. */
  readonly watermark: number;
  /** The column that has decided between the rows of a key. */
  readonly orderBy: string;
}

/** How far the tables of topics are. It is stored in their head. */
export interface TopicProgress extends LakeProgress {
  readonly format: typeof PROGRESS_FORMAT;
  /** Also of tables that have left the config, which may come back. */
  readonly tables: Readonly<Record<string, Bookmark>>;
}

/** The name of the head, the lease and the state folder of the topic tables. No pipeline's name has a dot. */
export function topicHeadName({ name }: Config): string {
  return `${name}.topics`;
}

export function bookmarkOf(progress: TopicProgress | null, table: string): Bookmark | undefined {
  if (progress && progress.format !== PROGRESS_FORMAT) {
    throw new LakejoinError('fatal', 'A newer lakejoin wrote the head of the topic tables.', 'Upgrade lakejoin.');
  }
  return progress && Object.hasOwn(progress.tables, table) ? progress.tables[table] : undefined;
}

/** `bookmarks` are those of all the tables in the config. */
export function withBookmarks(progress: TopicProgress, bookmarks: ReadonlyMap<string, Bookmark>): TopicProgress {
  const watermark = Math.min(...Array.from(bookmarks.values(), (bookmark) => bookmark.watermark));
  return { ...progress, watermark, tables: { ...progress.tables, ...Object.fromEntries(bookmarks) } };
}

export function offsetsOf({ offsets }: Bookmark): Map<number, bigint> {
  return new Map(Object.entries(offsets).map(([partition, offset]) => [Number(partition), BigInt(offset)]));
}

export function epochsOf({ epochs }: Bookmark): Map<number, number> {
  return new Map(Object.entries(epochs).map(([partition, epoch]) => [Number(partition), epoch]));
}

/** A partition that moves without an epoch loses the one that it had. */
export function advanced(bookmark: Bookmark, next: Offsets, epochs: ReadonlyMap<number, number> = new Map()): Bookmark {
  const others = [...epochsOf(bookmark)].filter(([partition]) => !next.has(partition));
  const offsets = { ...bookmark.offsets, ...storedOffsets(next) };
  return { ...bookmark, offsets, epochs: Object.fromEntries([...others, ...epochs]) };
}

export function storedOffsets(offsets: Offsets): Bookmark['offsets'] {
  return Object.fromEntries(Array.from(offsets, ([partition, offset]) => [partition, String(offset)]));
}

/** As in `0:120,1:97`. */
export function formatOffsets({ offsets }: Bookmark): string {
  return Object.entries(offsets)
    .map((entry) => entry.join(':'))
    .join();
}
