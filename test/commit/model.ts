/**
 * Tables with Hudi's names and rules but plain contents. The source is the numbers 1, 2, 3 and so on, so a table is
 * right at position n if it holds each of 1 to n once. A file that is lost, stale or brought back breaks that.
 */
import type { Instant } from '../../src/hudi/instant.js';

export const PIPELINE = 'simulated';
export const TABLES = ['a', 'b'];

export interface Progress {
  readonly position: number;
  /** By table. */
  readonly instants: Readonly<Record<string, Instant>>;
  readonly groups: Readonly<Record<string, string>>;
}

export interface DataContent {
  readonly instant: Instant;
  readonly group: string;
  /** Its own instant, for a base file. */
  readonly baseInstant: Instant;
  readonly rows: readonly number[];
}

export interface CommitContent {
  readonly instant: Instant;
  readonly position: number;
  readonly extraMetadata: { readonly schema: string };
  readonly partitionToReplaceFileIds?: { readonly '': readonly string[] };
}

export function numbers(after: number, last: number): number[] {
  return Array.from({ length: last - after }, (_, index) => after + 1 + index);
}

/** What a Hudi reader returns as of an instant. It shares no code with ours. */
export function rowsAsOf(asOf: string, timeline: readonly CommitContent[], files: readonly DataContent[]): number[] {
  const commits = timeline.filter(({ instant }) => instant <= asOf);
  const counts = ({ instant }: DataContent): boolean =>
    commits.every((commit) => instant < commit.instant) || commits.some((commit) => instant === commit.instant);
  const retired = commits.flatMap((commit) => commit.partitionToReplaceFileIds?.[''] ?? []);
  const visible = files.filter((file) => counts(file) && !retired.includes(file.group));
  return visible
    .filter((file) => !visible.some((other) => other.group === file.group && other.baseInstant > file.baseInstant))
    .flatMap(({ rows }) => rows)
    .sort((a, b) => a - b);
}
