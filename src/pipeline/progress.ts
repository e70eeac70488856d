import type { Cursor } from '../postgres/batcher.js';
import type { Fingerprint } from '../postgres/fingerprint.js';
import { formatLsn, parseLsn } from '../postgres/lsn.js';
import type { Identity } from '../postgres/server.js';
import type { Scales } from '../postgres/source-table.js';
import type { LakeProgress } from './lake-progress.js';

/** How far the tables of Postgres are. It is stored in the head, so only optional fields can be added. Times are Unix microseconds. */
export interface Progress extends LakeProgress {
  /** The lake has exactly the transactions that committed before this position. */
  readonly position: string;
  readonly lastCommit: { readonly position: string; readonly time: number } | null;
  readonly source: Identity;
  readonly fingerprint: Fingerprint;
  readonly scales: Scales;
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
