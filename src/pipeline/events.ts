import type { LakejoinError } from '../errors.js';
import type { PreparedCommit } from '../hudi/commit-draft.js';
import type { Blueprint } from './blueprint.js';
import type { Lake } from './lake.js';
import type { Ledger } from './ledger.js';
import type { Mark } from './origin.js';

/** A row that changes partition counts as a delete and an insert. */
export interface RowCounts {
  readonly inserts: number;
  readonly updates: number;
  readonly deletes: number;
}

/** A Hudi commit that readers can see. */
export interface CommitEvent extends RowCounts {
  readonly table: string;
  readonly instant: string;
  /** A compaction changes no row, and counts none. */
  readonly kind: 'changes' | 'compaction';
  /**
   * The table has exactly the transactions that committed before this position in Postgres's log. For a topic, it is the
   * next offset of each partition, as in `0:120,1:97`.
   */
  readonly position: string;
  /** The time up to which the table is complete. */
  readonly watermark: Date;
}

/** How far a load has copied the source tables. The totals are Postgres's estimates, and null if it has none. */
export interface CopyProgress {
  /** Null once all are copied. */
  readonly table: string | null;
  readonly rows: number;
  readonly rowsPerSecond: number;
  readonly percent: number | null;
  readonly secondsLeft: number | null;
}

/** The end of a checkpoint, which may have found nothing to do. */
export interface CheckpointEvent {
  /** The inserts, updates, deletes and truncations that it took from the source. */
  readonly changes: number;
  readonly ms: number;
}

/** A listener must not throw, and should return soon. */
export interface PipelineEvents {
  commit: [CommitEvent];
  copy: [CopyProgress];
  checkpoint: [CheckpointEvent];
  /** The queries have been bound to the source's tables. */
  planned: [Blueprint];
  /** This process is the writer, and has read the tables from storage. */
  opened: [Lake, Ledger];
  /** The service will try again. */
  failure: [LakejoinError];
}

export function countRows({ stats }: PreparedCommit): RowCounts {
  const total = (kind: keyof RowCounts): number => stats.reduce((sum, stat) => sum + stat[kind], 0);
  return { inserts: total('inserts'), updates: total('updates'), deletes: total('deletes') };
}

/** By table. */
export function rowCounts(commits: readonly PreparedCommit[]): Record<string, RowCounts> {
  return Object.fromEntries(commits.map((commit) => [commit.table.name, countRows(commit)]));
}

export function commitEvent(commit: PreparedCommit, kind: CommitEvent['kind'], mark: Mark): CommitEvent {
  return {
    table: commit.table.name,
    instant: commit.instant,
    kind,
    position: mark.position,
    watermark: new Date(mark.watermark / 1000),
    ...(kind === 'changes' ? countRows(commit) : { inserts: 0, updates: 0, deletes: 0 }),
  };
}
