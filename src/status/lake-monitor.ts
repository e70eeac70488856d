import type { HudiTable } from '../hudi/table.js';
import type { LakeContext } from '../pipeline/context.js';
import type { PipelineEvents } from '../pipeline/events.js';
import type { Lake } from '../pipeline/lake.js';
import type { Ledger } from '../pipeline/ledger.js';
import { type Problem, problemOf } from './problem.js';
import { standingProblem } from './report.js';
import { partitionsOf, type PartitionStatus, type TableStatus, tableStatus } from './tables.js';
import type { Totals } from './totals.js';

/** Follows the tables under one head, from their writer's events and the head that the process has seen anyway. */
export class LakeMonitor {
  #opened: { readonly lake: Lake; readonly ledger: Ledger } | undefined;
  #problem: Problem | null = null;

  constructor(
    readonly context: LakeContext,
    totals: Totals,
    readonly closed: AbortSignal,
  ) {
    this.on('commit', (commit) => totals.noteCommit(commit));
    this.on('checkpoint', (checkpoint) => totals.noteCheckpoint(checkpoint));
    this.on('opened', (lake, ledger) => (this.#opened = { lake, ledger }));
    this.on('failure', (error) => {
      totals.noteFailure(error.kind);
      this.#problem = problemOf(error, standingProblem(context.candidate.head) ?? this.#problem);
    });
  }

  get problem(): Problem | null {
    const { activity, candidate } = this.context;
    return activity.phase === 'streaming' ? null : activity.error ? this.#problem : standingProblem(candidate.head);
  }

  get tables(): TableStatus[] {
    const { origin, candidate } = this.context;
    return origin.tables.map((name) => tableStatus(name, candidate.head?.progress ?? null, this.table(name)));
  }

  /** Only the writer knows a table's files. */
  table(name: string): HudiTable | undefined {
    return this.context.activity.phase === 'standby' ? undefined : this.#opened?.lake.table(name);
  }

  partitions(name: string): PartitionStatus[] {
    const table = this.table(name);
    return table ? partitionsOf(table, this.#opened!.ledger.groupsOf(name)) : [];
  }

  /** Drops what holds no longer. Call it about once a second. */
  tick(): void {
    const { activity } = this.context;
    if (!activity.error) this.#problem = null;
    // Another process writes the tables now.
    if (activity.phase === 'standby') this.#opened = undefined;
  }

  on<Name extends keyof PipelineEvents>(name: Name, listener: (...args: PipelineEvents[Name]) => unknown): void {
    const events: NodeJS.EventEmitter = this.context.events;
    const untyped = listener as (...args: unknown[]) => void;
    events.on(name, untyped);
    this.closed.addEventListener('abort', () => events.off(name, untyped));
  }
}
