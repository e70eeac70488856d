import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import type { Instant } from './instant.js';

export const TIMELINE_FOLDER = '.hoodie/';

/** A compaction completes as a `commit`. */
export type Action = 'deltacommit' | 'commit' | 'replacecommit';

export interface TimelineEntry {
  readonly instant: Instant;
  readonly action: Action;
}

/** The files that hold a set of keys, through all their versions. */
export interface FileGroupId {
  readonly partition: string;
  readonly fileId: string;
}

export interface DataFileName extends FileGroupId {
  /** The instant that wrote a base file. A log carries the instant of the base file that it extends. */
  readonly baseInstant: Instant;
  /** 0 for a base file; logs count from 1. */
  readonly version: number;
}

/** Tells Spark's task attempts apart. We write each file once. */
const WRITE_TOKEN = '0-0-0';

export function newFileId(): string {
  return `${randomUUID()}-0`;
}

export function dataFileName({ fileId, baseInstant, version }: DataFileName): string {
  return version === 0
    ? `${fileId}_${WRITE_TOKEN}_${baseInstant}.parquet`
    : `.${fileId}_${baseInstant}.log.${version}_${WRITE_TOKEN}`;
}

/** Paths here are relative to the table's root. */
export function dataFilePath(file: DataFileName): string {
  return posix.join(file.partition, dataFileName(file));
}

export function parseDataFilePath(path: string): DataFileName | undefined {
  if (path.startsWith(TIMELINE_FOLDER)) return undefined;
  const slash = path.lastIndexOf('/');
  const name = path.slice(slash + 1);
  const match =
    /^([^._]+)_[\d-]+_(\d{14,17})\.parquet$/.exec(name) ??
    /^\.([^._]+)_(\d{14,17})\.log\.(\d+)(?:_[\d-]+)?$/.exec(name);
  if (!match) return undefined;
  const partition = path.slice(0, Math.max(slash, 0));
  return { partition, fileId: match[1]!, baseInstant: match[2] as Instant, version: Number(match[3] ?? 0) };
}

export function timelinePath({ instant, action }: TimelineEntry): string {
  return `${TIMELINE_FOLDER}${instant}.${action}`;
}

/** Only completed writes count: readers ignore what is requested or in flight. */
export function parseTimelinePath(path: string): TimelineEntry | undefined {
  const match = /^\.hoodie\/(\d{14,17})\.(deltacommit|commit|replacecommit)$/.exec(path);
  return match ? { instant: match[1] as Instant, action: match[2] as Action } : undefined;
}
