import { statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LakejoinError } from '../errors.js';
import type { Phase } from '../host.js';
import type { HudiTable } from '../hudi/table.js';
import { type Context, statePath } from '../pipeline/context.js';
import type { PipelineEvents } from '../pipeline/events.js';
import type { Lake } from '../pipeline/lake.js';
import type { Ledger } from '../pipeline/ledger.js';
import { History } from './history.js';
import { type Problem, problemOf } from './problem.js';
import { standingProblem, writerActivity } from './report.js';
import { lagOf, readSource, type SourceReading } from './source.js';
import { sourceStatus, type Status } from './status.js';
import { partitionsOf, type PartitionStatus, tableStatus } from './tables.js';
import { Totals } from './totals.js';

/** What a running service knows besides. */
export interface LiveStatus extends Status {
  readonly phase: Phase;
  /** Whether the writer, which may be another process, is in a load. */
  readonly isLoading: boolean;
  /** Null until Postgres has answered or failed to. */
  readonly isSourceUp: boolean | null;
  readonly clockLeadMs: number;
  readonly catalogProblem: Pick<Problem, 'summary' | 'remedy'> | null;
  /** Of the state folder. */
  readonly disk: { readonly freeBytes: number; readonly sizeBytes: number } | null;
}

const SAMPLE_MS = 1000;
/** However often the status is asked for, Postgres is asked no more often than this. */
const READING_MS = 10_000;
/** A server that is slow to answer must not make a scrape time out. */
const READING_WAIT_MS = 1000;

/** Follows a service from its events and the head that it has seen anyway. It makes no request to storage. */
export class Monitor {
  readonly totals: Totals;
  readonly history: History;
  /** The source tables of each lake table. */
  sources = new Map<string, readonly string[]>();
  readonly #closing = new AbortController();
  #opened: { readonly lake: Lake; readonly ledger: Ledger } | undefined;
  #problem: Problem | null = null;
  /** The lag in bytes is taken with it: against a later position of the lake it would be too small. */
  #reading: { readonly source?: SourceReading; readonly lagBytes: number | null } | undefined;
  #refresh: Promise<void> | undefined;
  #refreshedAt = -Infinity;

  constructor(readonly context: Context) {
    const { config, activity } = context;
    this.totals = new Totals(config.tables.map(({ name }) => name));
    this.history = new History(config.checkpointMs, Date.now());
    this.#on('commit', (commit) => this.totals.noteCommit(commit));
    this.#on('opened', (lake, ledger) => (this.#opened = { lake, ledger }));
    this.#on('checkpoint', (checkpoint) => {
      this.totals.noteCheckpoint(checkpoint);
      this.history.noteCheckpoint(Date.now(), checkpoint.changes);
    });
    this.#on('planned', ({ outputs }) => {
      for (const { definition, plan } of outputs) {
        const names = plan.branches.flatMap(({ inputs }) => inputs.map(({ table }) => table.name));
        this.sources.set(definition.name, [...new Set(names)]);
      }
    });
    this.#on('failure', (error) => {
      this.totals.noteFailure(error.kind);
      this.#problem = problemOf(error, standingProblem(context.candidate.head) ?? this.#problem);
    });
    const timer = setInterval(() => {
      if (!activity.error) this.#problem = null;
      // Another process writes the tables now.
      if (activity.phase === 'standby') this.#opened = undefined;
      this.#sample();
    }, SAMPLE_MS).unref();
    this.#closing.signal.addEventListener('abort', () => clearInterval(timer));
  }

  async status(): Promise<LiveStatus> {
    const { config, activity, candidate } = this.context;
    const [disk] = await Promise.all([diskOf(statePath(config)), this.#refreshReading()]);
    this.#sample();
    const { phase, catalogError } = activity;
    const { head } = candidate;
    const progress = head?.progress ?? null;
    const source = this.#reading?.source;
    const writer = phase === 'standby' ? writerActivity(head) : activity;
    const copy = writer?.phase === 'streaming' ? null : (writer?.copy ?? null);
    return {
      name: config.name,
      phase,
      problem: phase === 'streaming' ? null : activity.error ? this.#problem : standingProblem(head),
      catalogProblem: catalogError
        ? { summary: catalogError.summary ?? 'The catalog is behind the lake.', remedy: catalogError.remedy }
        : null,
      isLoading: writer?.phase === 'loading' || copy !== null,
      copy,
      ...sourceStatus(progress, source),
      lag: { ...lagOf(progress, source), bytes: this.#reading?.lagBytes ?? null },
      isSourceUp: this.#reading ? source !== undefined : null,
      clockLeadMs: source?.clockLeadMs ?? 0,
      disk,
      tables: config.tables.map(({ name }) => tableStatus(name, progress, this.table(name))),
    };
  }

  /** Only the writer knows a table's files. */
  table(name: string): HudiTable | undefined {
    return this.context.activity.phase === 'standby' ? undefined : this.#opened?.lake.table(name);
  }

  partitions(name: string): PartitionStatus[] {
    const table = this.table(name);
    return table ? partitionsOf(table, this.#opened!.ledger.groupsOf(name)) : [];
  }

  close(): void {
    this.#closing.abort();
  }

  #on<Name extends keyof PipelineEvents>(name: Name, listener: (...args: PipelineEvents[Name]) => unknown): void {
    const events: NodeJS.EventEmitter = this.context.events;
    const untyped = listener as (...args: unknown[]) => void;
    events.on(name, untyped);
    this.#closing.signal.addEventListener('abort', () => events.off(name, untyped));
  }

  #sample(): void {
    const progress = this.context.candidate.head?.progress;
    if (progress) this.history.noteWatermark(Date.now(), progress.watermark / 1000);
  }

  async #refreshReading(): Promise<void> {
    const { config, candidate, log } = this.context;
    if (performance.now() - this.#refreshedAt >= READING_MS && !this.#closing.signal.aborted) {
      this.#refreshedAt = performance.now();
      this.#refresh = readSource(config, this.#closing.signal).then(
        (source) => {
          this.#reading = { source, lagBytes: lagOf(candidate.head?.progress ?? null, source).bytes };
        },
        (error: unknown) => {
          this.#reading = { lagBytes: null };
          if (error instanceof LakejoinError) log.debug({}, error.message);
        },
      );
    }
    await Promise.race([this.#refresh, sleep(READING_WAIT_MS, undefined, { ref: false })]);
  }
}

/** The folder may not have been made yet. */
async function diskOf(folder: string): Promise<LiveStatus['disk']> {
  const stats = await statfs(folder).catch(() => undefined);
  if (stats) return { freeBytes: stats.bavail * stats.bsize, sizeBytes: stats.blocks * stats.bsize };
  return dirname(folder) === folder ? null : diskOf(dirname(folder));
}
