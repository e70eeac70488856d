/** What the head of a job's table records: above all, which intervals are done. */
import { DamagedHead, type Head, readHead } from '../../commit/head.js';
import type { Config } from '../../config/config.js';
import type { JobConfig } from '../../config/jobs-config.js';
import { LakejoinError } from '../../errors.js';
import { PROPERTIES_PATH } from '../../hudi/properties.js';
import type { LakeProgress } from '../../pipeline/lake-progress.js';
import type { Store } from '../../storage/store.js';
import type { Interval } from '../attempt.js';
import { destinationOf } from '../params.js';

export const OUTPUT_FORMAT = 1;

/** Intervals of a job that follow each other are one span, so only a gap takes room. */
export interface Span extends Interval {
  readonly job: string;
}

export interface OutputProgress extends LakeProgress {
  readonly format: typeof OUTPUT_FORMAT;
  /** In order of time. */
  readonly done: readonly Span[];
  /** The run that made the last commit. `isNews` if only that commit made its interval done. */
  readonly last: Span & { readonly isNews: boolean };
  /** When the oldest file that cleaning has yet to delete was replaced. 0 until cleaning has seen the last commit. */
  readonly replacedAt: number | null;
  /** The Glue database that has the last commit. */
  readonly catalogued: string | null;
}

/** Neither a pipeline's name nor a table's has a dot. */
export function outputHeadName({ name }: Config, table: string): string {
  return `${name}.table.${table}`;
}

export async function readOutputHead(
  store: Store,
  config: Config,
  table: string,
): Promise<Head<OutputProgress> | undefined> {
  const stored = await readHead<OutputProgress>(store, outputHeadName(config, table)).catch((cause: unknown) => {
    if (!(cause instanceof DamagedHead)) throw cause;
    const remedy = "Delete it. The table keeps its rows, and `lakejoin run` runs the job's intervals again.";
    throw new LakejoinError('fatal', cause.message, remedy, { cause, summary: `The head of ${table} is damaged.` });
  });
  refuseNewerFormat(stored?.head.progress ?? null, table);
  return stored?.head;
}

export function refuseNewerFormat(progress: OutputProgress | null, table: string): void {
  if (!progress || progress.format === OUTPUT_FORMAT) return;
  const message = `A newer lakejoin wrote the table ${table}.`;
  throw new LakejoinError('fatal', message, 'Upgrade lakejoin.', { summary: message });
}

/** The spans of a job's intervals whose results readers can see, in order. A table that was deleted has none. */
export async function readDone(store: Store, config: Config, job: JobConfig): Promise<Interval[]> {
  const table = destinationOf(job);
  const { progress, pending } = (await readOutputHead(store, config, table)) ?? {};
  if (!progress || !(await store.get(`${table}/${PROPERTIES_PATH}`))) return [];
  const { done, last } = progress;
  const isUnderWay = pending && last.isNews && last.job === job.name && !(await store.get(pending.last[0]!));
  return isUnderWay ? spansOf(done, job).flatMap((span) => without(span, last)) : spansOf(done, job);
}

export function spansOf(done: readonly Span[], { name }: JobConfig): Interval[] {
  return done.filter(({ job }) => job === name).map(({ start, end }) => ({ start, end }));
}

export function isDone(spans: readonly Interval[], { start, end }: Interval): boolean {
  return spans.some((span) => span.start <= start && end <= span.end);
}

export function withDone(done: readonly Span[], { job, start, end }: Span): Span[] {
  const touches = (span: Span): boolean => span.job === job && span.start <= end && start <= span.end;
  const joined = done.filter(touches);
  const merged = {
    job,
    start: Math.min(start, joined[0]?.start ?? start),
    end: Math.max(end, joined.at(-1)?.end ?? end),
  };
  return [...done.filter((span) => !touches(span)), merged].sort((a, b) => a.start - b.start);
}

function without(span: Interval, hole: Interval): Interval[] {
  const before = { start: span.start, end: Math.min(span.end, hole.start) };
  const after = { start: Math.max(span.start, hole.end), end: span.end };
  return [before, after].filter(({ start, end }) => start < end);
}
