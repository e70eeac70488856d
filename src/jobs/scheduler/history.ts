/** How a job's record changes with attempts, restarts and edits. Each function is pure. */
import { createHash } from 'node:crypto';
import type { JobConfig } from '../../config/jobs-config.js';
import type { Interval } from '../attempt.js';
import { withAlert } from './alerting.js';
import type { Failure, JobRecord, Outcome, Retry } from './records.js';
import { intervalsOutside, spanOver, type Spans, union } from './spans.js';

export const KEPT_RUNS = 20;
export const MOST_GIVEN_UP_SPANS = 100;
/** A death is seldom the job's fault. But a job that takes its whole container down must not do so for ever. */
export const DEATHS_PER_FAILURE = 5;
const LONGEST_BACKOFF_MS = 86_400_000;

const DEADLY: Failure = {
  summary: `The scheduler died during ${DEATHS_PER_FAILURE} attempts in a row.`,
  remedy: 'If it ran out of memory, lower `memory` or give the process more.',
};

function newRecord(job: JobConfig): JobRecord {
  const lists = { done: [], retries: [], givenUp: [], runs: [], unposted: [], posted: [], outbox: [] };
  return { name: job.name, fingerprint: fingerprintOf(job), running: null, waiting: null, sla: null, ...lists };
}

/** The job's record, as it holds for the config of today. What is done stays done. */
export function recordOf(job: JobConfig, stored: readonly JobRecord[]): JobRecord {
  const record = stored.find(({ name }) => name === job.name) ?? newRecord(job);
  const fingerprint = fingerprintOf(job);
  const retries = record.retries.filter(({ interval }) => interval.start >= job.start);
  if (fingerprint === record.fingerprint) {
    const isStale = record.running && record.running.interval.start < job.start;
    return { ...record, retries, running: isStale ? null : record.running };
  }
  return { ...record, fingerprint, retries: [], givenUp: [], running: null, waiting: null };
}

/** Takes in the table's ledger, in which a backfill may have healed a failure. */
export function withDone(job: JobConfig, record: JobRecord, done: Spans): JobRecord {
  return {
    ...record,
    done,
    retries: record.retries.filter(({ interval }) => !spanOver(done, interval)),
    givenUp: record.givenUp.filter((span) => intervalsOutside(job, done, span).next().value),
  };
}

/** Settles the attempt of a scheduler that died. */
export function afterDeath(job: JobConfig, record: JobRecord, now: number): JobRecord {
  if (!record.running) return record;
  const { interval } = record.running;
  if (spanOver(record.done, interval)) return withRun(record, { outcome: 'done', rows: null, instant: null }, null);
  const { failures = 0, deaths = 0 } = retryOf(record, interval) ?? {};
  if (deaths + 1 >= DEATHS_PER_FAILURE) return afterAttempt(job, record, { outcome: 'failed', problem: DEADLY }, now);
  return withRetry(withRun(record, { outcome: 'interrupted' }, null), {
    interval,
    failures,
    deaths: deaths + 1,
    at: now,
  });
}

export function beforeAttempt(record: JobRecord, interval: Interval, now: number): JobRecord {
  const attempt = (retryOf(record, interval)?.failures ?? 0) + 1;
  return { ...record, running: { interval, attempt, startedAt: now } };
}

export function afterAttempt(job: JobConfig, before: JobRecord, outcome: Outcome, now: number): JobRecord {
  const { interval, attempt: failures } = before.running!;
  const record = withRun(before, outcome, now);
  if (outcome.outcome === 'done') return withDone(job, record, union(record.done, [interval]));
  if (outcome.outcome === 'interrupted' || spanOver(record.done, interval)) return record;
  if (failures <= job.retries) {
    const at = now + Math.min(job.retryDelayMs * 2 ** (failures - 1), LONGEST_BACKOFF_MS);
    return withRetry(record, { interval, failures, deaths: 0, at });
  }
  const givenUp = bounded(union(record.givenUp, [interval]), record.done);
  const alert = { kind: 'failed', count: 1, first: interval, last: interval, ...outcome.problem } as const;
  return withAlert({ ...record, givenUp, retries: otherRetries(record, interval) }, alert);
}

function withRun(record: JobRecord, outcome: Outcome, endedAt: number | null): JobRecord {
  const run = { ...record.running!, ...outcome, endedAt };
  return { ...record, running: null, runs: [run, ...record.runs].slice(0, KEPT_RUNS) };
}

function retryOf({ retries }: JobRecord, { start }: Interval): Retry | undefined {
  return retries.find(({ interval }) => interval.start === start);
}

function otherRetries({ retries }: JobRecord, { start }: Interval): Retry[] {
  return retries.filter(({ interval }) => interval.start !== start);
}

function withRetry(record: JobRecord, retry: Retry): JobRecord {
  const retries = [...otherRetries(record, retry.interval), retry];
  return { ...record, retries: retries.sort((a, b) => a.interval.start - b.interval.start) };
}

/** Joins two spans across a gap that is done, which changes nothing. Failing that, the oldest gap is given up too. */
function bounded(spans: Spans, done: Spans): Spans {
  if (spans.length <= MOST_GIVEN_UP_SPANS) return spans;
  const gaps = spans.slice(1).map(({ start }, index) => ({ start: spans[index]!.end, end: start }));
  return union(spans, [gaps.find((gap) => spanOver(done, gap)) ?? gaps[0]!]);
}

function fingerprintOf({ schedule, query, params, into, partitionBy, engine }: JobConfig): string {
  const parts = [schedule, query, Object.entries(params).sort(), into, partitionBy, engine];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16);
}
