import { statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ingestedTables, jobTables } from '../config/tables.js';
import { type Duties, lakesOf, standingOf } from '../duties.js';
import type { Phase } from '../host.js';
import { statePath } from '../pipeline/context.js';
import { History } from './history.js';
import { JobMonitor } from './job-monitor.js';
import { LakeMonitor } from './lake-monitor.js';
import type { Problem } from './problem.js';
import { Reading } from './reading.js';
import { writerActivity } from './report.js';
import { lagOf, readSource, type SourceReading } from './source.js';
import { sourceStatus, type Status } from './status.js';
import { type LiveStream, StreamMonitor } from './stream-monitor.js';
import { type TopicLags, withTopic } from './topics.js';
import { Totals } from './totals.js';

/** What a running service knows besides. */
export interface LiveStatus extends Status {
  readonly phase: Phase;
  /** Of every duty. `problem` is the first. */
  readonly problems: readonly Problem[];
  /** Whether the writer, which may be another process, is in a load. */
  readonly isLoading: boolean;
  /** Null until Postgres has answered or failed to. */
  readonly isSourceUp: boolean | null;
  readonly clockLeadMs: number;
  readonly catalogProblem: Pick<Problem, 'summary' | 'remedy'> | null;
  /** Of the state folder. */
  readonly disk: { readonly freeBytes: number; readonly sizeBytes: number } | null;
  readonly streams: readonly LiveStream[];
}

const TICK_MS = 1000;

/** Follows all the duties of a service. It asks storage only about the tables of jobs. */
export class Monitor {
  readonly totals: Totals;
  /** Of the tables of Postgres. */
  readonly history: History;
  /** The source tables of each lake table. */
  readonly sources = new Map<string, readonly string[]>();
  readonly #closing = new AbortController();
  readonly #lakes: LakeMonitor[];
  readonly #streams: StreamMonitor[];
  readonly #jobs: JobMonitor | undefined;
  /** The lag in bytes is taken with it: against a later position of the lake it would be too small. */
  readonly #postgres: Reading<{ readonly source: SourceReading; readonly lagBytes: number | null }> | undefined;
  readonly #topics: Reading<TopicLags> | undefined;

  constructor(readonly duties: Duties) {
    const { config, log, postgres, topics } = duties;
    const { signal } = this.#closing;
    this.totals = new Totals(ingestedTables(config));
    this.history = new History(config.checkpointMs, Date.now());
    this.#lakes = lakesOf(duties).map((context) => new LakeMonitor(context, this.totals, signal));
    this.#streams = duties.streams.map((stream) => new StreamMonitor(stream));
    this.#jobs = duties.jobs && new JobMonitor(duties.jobs);
    this.#postgres =
      postgres &&
      new Reading(async () => {
        const source = await readSource(config, signal);
        return { source, lagBytes: lagOf(postgres.candidate.head?.progress ?? null, source).bytes };
      }, log);
    this.#topics =
      topics &&
      new Reading(async () => {
        const { readTopicLags } = await import('../topic-tables/lag.js');
        return readTopicLags(config, topics.candidate.head?.progress ?? null, signal);
      }, log);
    if (postgres) this.#followPostgres(this.#lakes[0]!);
    const timer = setInterval(() => {
      for (const monitor of [...this.#lakes, ...this.#streams]) monitor.tick();
      this.#sample();
    }, TICK_MS).unref();
    signal.addEventListener('abort', () => clearInterval(timer));
  }

  async status(): Promise<LiveStatus> {
    const { config, postgres, topics } = this.duties;
    const readings = [this.#postgres, this.#topics, this.#jobs?.reading].map(async (it) => it?.refresh());
    const [disk] = await Promise.all([diskOf(statePath(config)), ...readings]);
    this.#sample();
    const head = postgres?.candidate.head;
    const progress = head?.progress ?? null;
    const { source, lagBytes = null } = this.#postgres?.answer ?? {};
    const writer = postgres?.activity.phase === 'standby' ? writerActivity(head) : postgres?.activity;
    const copy = writer?.phase === 'streaming' ? null : (writer?.copy ?? null);
    const streams = this.#streams.map(({ status }) => status);
    const problems = [...this.#lakes, ...streams, this.#jobs].flatMap((duty) => duty?.problem ?? []);
    const catalogError = this.#lakes.map(({ context }) => context.activity.catalogError).find(Boolean);
    return {
      name: config.name,
      phase: standingOf(this.duties).phase,
      problem: problems[0] ?? null,
      problems,
      catalogProblem: catalogError
        ? { summary: catalogError.summary ?? 'The catalog is behind the lake.', remedy: catalogError.remedy }
        : null,
      isLoading: writer?.phase === 'loading' || copy !== null,
      copy,
      ...sourceStatus(progress, source),
      lag: { ...lagOf(progress, source), bytes: lagBytes },
      isSourceUp: this.#postgres?.isUp ?? null,
      clockLeadMs: source?.clockLeadMs ?? 0,
      disk,
      tables: this.#lakes
        .flatMap(({ context, tables }) =>
          context === postgres
            ? tables
            : tables.map((table) => withTopic(table, topics!.candidate.head?.progress ?? null, this.#topics!.answer)),
        )
        .concat(this.#jobs?.tables ?? []),
      streams,
      jobs: this.#jobs?.jobs ?? [],
    };
  }

  lakeOf(table: string): Pick<LakeMonitor, 'table' | 'partitions'> | undefined {
    if (jobTables(this.duties.config).includes(table)) return this.#jobs;
    return this.#lakes.find(({ context }) => context.origin.tables.includes(table));
  }

  close(): void {
    this.#closing.abort();
  }

  #followPostgres(lake: LakeMonitor): void {
    lake.on('checkpoint', ({ changes }) => this.history.noteCheckpoint(Date.now(), changes));
    lake.on('planned', ({ outputs }) => {
      for (const { definition, plan } of outputs) {
        const names = plan.branches.flatMap(({ inputs }) => inputs.map(({ table }) => table.name));
        this.sources.set(definition.name, [...new Set(names)]);
      }
    });
  }

  #sample(): void {
    const progress = this.duties.postgres?.candidate.head?.progress;
    if (progress) this.history.noteWatermark(Date.now(), progress.watermark / 1000);
  }
}

/** The folder may not have been made yet. */
async function diskOf(folder: string): Promise<LiveStatus['disk']> {
  const stats = await statfs(folder).catch(() => undefined);
  if (stats) return { freeBytes: stats.bavail * stats.bsize, sizeBytes: stats.blocks * stats.bsize };
  return dirname(folder) === folder ? null : diskOf(dirname(folder));
}
