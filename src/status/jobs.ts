import type { JobConfig } from '../config/jobs-config.js';
import type { Interval } from '../jobs/attempt.js';
import { destinationOf } from '../jobs/params.js';
import { intervalFrom, nameOf, tickAtOrBefore } from '../jobs/schedule.js';
import type { Failure, JobRecord, Run } from '../jobs/scheduler/records.js';
import { MOST_COUNTED, someOutside, union } from '../jobs/scheduler/spans.js';
import { formatCount, formatTime } from './wording.js';

export type JobState = 'running' | 'retrying' | 'failed' | 'waiting' | 'due' | 'current';

/** An interval goes by its start, as `backfill` takes it. Times are ISO 8601. Counts stop at 1,000. */
export interface JobStatus extends Pick<JobConfig, 'name' | 'schedule' | 'engine' | 'waitFor'> {
  readonly doc: string | null;
  readonly table: string;
  readonly slaSeconds: number | null;
  /** The first that applies. */
  readonly state: JobState;
  /** The end of the newest interval that is done, and of the next one to end. */
  readonly doneUntil: string | null;
  readonly nextAt: string;
  /** Intervals that have ended, and are neither done nor failed for good. `late` counts those past their SLA. */
  readonly due: number;
  readonly late: number;
  readonly failed: number;
  readonly firstFailed: string | null;
  readonly waiting: string | null;
  readonly retryAt: string | null;
  /** Of the last failed attempt, while an interval stands failed or awaits a retry. */
  readonly problem: Failure | null;
  readonly undeliveredAlerts: number;
  /** The last one first. */
  readonly runs: readonly RunStatus[];
}

export interface RunStatus {
  readonly interval: string;
  readonly attempt: number;
  readonly outcome: Run['outcome'] | 'running';
  readonly startedAt: string;
  readonly seconds: number | null;
  readonly rows: number | null;
  readonly problem: Failure | null;
}

export function jobStatus(job: JobConfig, record: JobRecord, now: number): JobStatus {
  const { done, givenUp, retries, running, runs, outbox } = record;
  const due = someOutside(job, union(done, givenUp), [{ start: job.start, end: now }]);
  const failed = someOutside(job, done, givenUp);
  const waiting = due.length > 0 ? record.waiting : null;
  const states = { running, retrying: retries[0], failed: failed[0], waiting, due: due[0], current: true };
  const isLate = ({ end }: Interval): boolean => end + (job.slaMs ?? Infinity) <= now;
  const lastFailure = runs.find((run) => run.outcome === 'failed');
  return {
    ...{ name: job.name, doc: job.doc ?? null, schedule: job.schedule, engine: job.engine, waitFor: job.waitFor },
    table: destinationOf(job),
    slaSeconds: job.slaMs === undefined ? null : job.slaMs / 1000,
    state: Object.entries(states).find(([, applies]) => applies)![0] as JobState,
    doneUntil: done.length > 0 ? isoOf(done.at(-1)!.end) : null,
    nextAt: isoOf(intervalFrom(job, tickAtOrBefore(job.schedule, now)).end),
    due: due.length,
    late: due.filter(isLate).length,
    failed: failed.length,
    firstFailed: failed[0] ? nameOf(failed[0]) : null,
    waiting,
    retryAt: retries.length > 0 ? isoOf(Math.min(...retries.map(({ at }) => at))) : null,
    problem: (failed.length + retries.length > 0 && lastFailure?.problem) || null,
    undeliveredAlerts: new Set(outbox.filter(({ failures }) => failures > 0).map(({ id }) => id)).size,
    runs: [...(running ? [{ ...running, outcome: 'running', endedAt: now } as const] : []), ...runs].map((run) => ({
      interval: nameOf(run.interval),
      attempt: run.attempt,
      outcome: run.outcome,
      startedAt: isoOf(run.startedAt),
      seconds: run.endedAt === null ? null : (run.endedAt - run.startedAt) / 1000,
      rows: run.outcome === 'done' ? run.rows : null,
      problem: run.outcome === 'failed' ? run.problem : null,
    })),
  };
}

export function formatIntervals(count: number): string {
  return `${formatCount(count)}${count >= MOST_COUNTED ? '+' : ''}`;
}

/** Sentences on what holds a job up, for the command and the page. */
export function notesOn(job: JobStatus): string[] {
  const { name, failed, firstFailed, problem, retryAt, waiting, undeliveredAlerts } = job;
  const others = failed > 1 ? `, the first of ${formatIntervals(failed)}` : '';
  return [
    firstFailed &&
      `${firstFailed} has failed${others}. \`lakejoin backfill ${name} --from ${firstFailed}\` runs it again.`,
    retryAt && `The next retry is at ${formatTime(retryAt)}.`,
    problem && `${problem.summary} ${problem.remedy}`,
    waiting,
    undeliveredAlerts > 0 && 'An alert cannot be delivered, and is tried again. The log says why.',
  ].filter((note) => typeof note === 'string');
}

function isoOf(time: number): string {
  return new Date(time).toISOString();
}
