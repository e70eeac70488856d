import type { Cursor } from '../postgres/batcher.js';
import type { Fingerprint } from '../postgres/fingerprint.js';
import { formatLsn, parseLsn } from '../postgres/lsn.js';
import type { Identity } from '../postgres/server.js';
import type { Scales } from '../postgres/source-table.js';
import type { FileGroupState } from '../sink/file-groups.js';

/** How far the lake is. It is stored in the head, so only optional fields can be added. Times are Unix microseconds. */
export interface Progress {
  /** Random. The state is valid only at this checkpoint or at its direct child. */
  readonly checkpoint: string;
  /** The lake has exactly the transactions that committed before this position. */
  readonly position: string;
  readonly lastCommit: { readonly position: string; readonly time: number } | null;
  /** The Postgres time up to which the lake is complete. */
  readonly watermark: number;
  /** The highest ordering value written. */
  readonly ordering: number;
  readonly source: Identity;
  readonly fingerprint: Fingerprint;
  readonly scales: Scales;
  /** Of the blueprint that the tables were made by. */
  readonly layout: string;
  /** The last instant of each table that this pipeline has written. */
  readonly instants: Readonly<Record<string, string>>;
  /** The rows in each table. It names its checkpoint, since version 0.1 carries it along without counting. */
  readonly rows?: { readonly checkpoint: string; readonly counts: Readonly<Record<string, number>> };
}

export function cursorOf({ position, lastCommit }: Progress): Cursor {
  return {
    position: parseLsn(position),
    lastCommit: lastCommit ? { ...lastCommit, position: parseLsn(lastCommit.position) } : undefined,
  };
}

export function cursorFields({ position, lastCommit }: Cursor): Pick<Progress, 'position' | 'lastCommit'> {
  return {
    position: formatLsn(position),
    lastCommit: lastCommit ? { ...lastCommit, position: formatLsn(lastCommit.position) } : null,
  };
}

export function instantOf(progress: Progress | null, table: string): string | undefined {
  return progress && Object.hasOwn(progress.instants, table) ? progress.instants[table] : undefined;
}

export function withRows(progress: Progress, groups: Iterable<readonly [string, readonly FileGroupState[]]>): Progress {
  const counts = Array.from(groups, ([table, all]) => [table, all.reduce((sum, { rows }) => sum + rows, 0)] as const);
  return { ...progress, rows: { checkpoint: progress.checkpoint, counts: Object.fromEntries(counts) } };
}

export function rowsOf(progress: Progress | null, table: string): number | undefined {
  const counts = progress?.rows?.checkpoint === progress?.checkpoint ? progress?.rows?.counts : undefined;
  return counts && Object.hasOwn(counts, table) ? counts[table] : undefined;
}
