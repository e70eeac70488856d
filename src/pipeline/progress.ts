import type { Cursor } from '../postgres/batcher.js';
import type { Fingerprint } from '../postgres/fingerprint.js';
import { formatLsn, parseLsn } from '../postgres/lsn.js';
import type { Identity } from '../postgres/server.js';
import type { Scales } from '../postgres/source-table.js';

/** How far the lake is. It is stored in the head, so changing it means a new head format. Times are Unix microseconds. */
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
