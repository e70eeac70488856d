import type { ErrorKind } from '../errors.js';
import type { CheckpointEvent, CommitEvent } from '../pipeline/events.js';

export interface TableTotals {
  readonly commits: Record<CommitEvent['kind'], number>;
  readonly rows: { insert: number; update: number; delete: number };
}

/** What this process has done since it started. */
export class Totals {
  changes = 0;
  checkpoints = 0;
  checkpointSeconds = 0;
  /** The service ends on the other kinds. */
  readonly failures = { unavailable: 0, blocked: 0 };
  readonly tables: ReadonlyMap<string, TableTotals>;

  constructor(tables: readonly string[]) {
    const none = (): TableTotals => ({
      commits: { changes: 0, compaction: 0 },
      rows: { insert: 0, update: 0, delete: 0 },
    });
    this.tables = new Map(tables.map((name) => [name, none()]));
  }

  noteCheckpoint({ changes, ms }: CheckpointEvent): void {
    this.changes += changes;
    this.checkpoints++;
    this.checkpointSeconds += ms / 1000;
  }

  noteCommit({ table, kind, inserts, updates, deletes }: CommitEvent): void {
    const totals = this.tables.get(table);
    if (!totals) return;
    totals.commits[kind]++;
    totals.rows.insert += inserts;
    totals.rows.update += updates;
    totals.rows.delete += deletes;
  }

  noteFailure(kind: ErrorKind): void {
    this.failures[kind === 'blocked' ? kind : 'unavailable']++;
  }
}
