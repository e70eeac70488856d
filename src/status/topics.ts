import { bookmarkOf, offsetsOf, type TopicProgress } from '../topic-tables/progress.js';
import type { TableStatus } from './tables.js';

/** How much of its topic a table has. */
export interface TopicStatus {
  readonly name: string;
  /** The next offset to read, by partition. */
  readonly offsets: Readonly<Record<string, number>>;
  /** ISO 8601. */
  readonly watermark: string | null;
  readonly lag: { readonly seconds: number | null; readonly messages: number | null };
}

export type TopicLags = ReadonlyMap<string, number | null>;

/** `lags` is undefined while Kafka cannot be asked. */
export function withTopic(
  table: TableStatus,
  progress: TopicProgress | null,
  lags: TopicLags | undefined,
): TableStatus {
  const bookmark = bookmarkOf(progress, table.name);
  if (!bookmark) return table;
  const ms = bookmark.watermark / 1000;
  const topic = {
    name: bookmark.topic,
    offsets: Object.fromEntries(Array.from(offsetsOf(bookmark), ([partition, offset]) => [partition, Number(offset)])),
    watermark: ms > 0 ? new Date(ms).toISOString() : null,
    lag: {
      seconds: ms > 0 ? Math.max(Math.round(Date.now() - ms), 0) / 1000 : null,
      messages: lags?.get(table.name) ?? null,
    },
  };
  return { ...table, topic };
}
