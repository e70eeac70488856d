/** Carries out one job's decisions. */
import { join } from 'node:path';
import { withFields } from '../../log.js';
import type { Interval } from '../attempt.js';
import { nameOf } from '../schedule.js';
import { attemptInChild } from './child.js';
import { afterHit, afterMiss, closedSpans, decide, pollMs } from './decide.js';
import type { Desk, Seat } from './desk.js';
import { afterAttempt, beforeAttempt } from './history.js';
import { findMiss, type Miss } from './inputs.js';
import { intervalsOutside, spanOver } from './spans.js';

interface Rest {
  /** When there may be more to do. */
  readonly until: number;
  readonly lastMiss: Miss | undefined;
}

export async function workForEver(desk: Desk, seat: Seat): Promise<void> {
  for (;;) {
    const { until, lastMiss } = await workUntilRest(desk, seat, Infinity);
    const { lookout, record } = seat;
    const hasNews = (): boolean => seat.lookout !== lookout || seat.record.retries.length < record.retries.length;
    seat.isIdle = !lastMiss?.holdsLater;
    await desk.until((now) => now >= until || hasNews());
    seat.isIdle = false;
  }
}

/** Runs what is due by `horizon` and ready. */
export async function workUntilRest(desk: Desk, seat: Seat, horizon: number): Promise<Rest> {
  const { job } = seat;
  let lastMiss: Miss | undefined;
  while (!seat.unreadable) {
    desk.closed.throwIfAborted();
    const [step, lookout] = decide(desk.situationOf(seat, horizon), seat.lookout, Date.now());
    seat.lookout = lookout;
    if (step.kind === 'rest') {
      noteWaiting(desk, seat, lastMiss?.reason);
      return { until: step.until, lastMiss };
    }
    const miss = step.kind === 'look' && (await findMiss(desk.context, job, step.interval));
    if (miss) {
      lastMiss = miss;
      seat.lookout = afterMiss(seat.lookout, step.interval, miss.holdsLater);
      continue;
    }
    if (step.kind === 'look') seat.lookout = afterHit(job, seat.lookout, step.interval, Date.now());
    await desk.lanes[job.engine].add(() => attempt(desk, seat, step.interval));
  }
  desk.update(seat, { ...seat.record, waiting: seat.unreadable });
  return { until: Date.now() + pollMs(0), lastMiss };
}

/** A short pass may ask about nothing, and then the last reason stands for as long as an interval is open. */
function noteWaiting(desk: Desk, seat: Seat, reason: string | undefined): void {
  const { job, record } = seat;
  const open = intervalsOutside(job, closedSpans(record), { start: job.start, end: Date.now() }).next().value;
  const behind = open && desk.upstreamOf(seat).find((other) => !spanOver(other.record.done, open));
  const forJob = behind && `${nameOf(open)} waits for the job ${behind.job.name}.`;
  const waiting = open ? (reason ?? forJob ?? record.waiting) : null;
  if (waiting === record.waiting) return;
  if (waiting && !record.waiting) desk.context.log.info({ job: job.name }, waiting);
  desk.update(seat, { ...record, waiting });
}

async function attempt(desk: Desk, seat: Seat, interval: Interval): Promise<void> {
  const { job } = seat;
  const { config, activity } = desk.context;
  // It may have waited long for its turn.
  desk.closed.throwIfAborted();
  await desk.readLedger(seat);
  if (seat.unreadable || spanOver(seat.record.done, interval)) return;
  desk.update(seat, { ...beforeAttempt(seat.record, interval, Date.now()), waiting: null });
  await desk.writer.save();

  const log = withFields(desk.context.log, { job: job.name, interval: nameOf(interval) });
  const { attempt, startedAt } = seat.record.running!;
  log.info({ attempt }, 'Running a job');
  const host = { config, log, stop: desk.closed };
  let outcome = await attemptInChild(host, job, interval, join(desk.scratch, job.name));
  // A child may die after its commit. Waiting also keeps an older read from undoing the news.
  if (outcome.outcome === 'failed') await desk.readLedger(seat);
  await seat.reads.onIdle();
  if (outcome.outcome !== 'done' && spanOver(seat.record.done, interval)) {
    outcome = { outcome: 'done', rows: null, instant: null };
  }
  seat.changedAt = Date.now();
  desk.update(seat, afterAttempt(job, seat.record, outcome, Date.now()));
  if (outcome.outcome === 'interrupted') return;
  activity.attempts.get(job.name)![outcome.outcome]++;
  const retry = seat.record.retries.find((it) => it.interval.start === interval.start);
  if (outcome.outcome === 'done') log.info({ rows: outcome.rows, ms: Date.now() - startedAt }, 'A job is done');
  else if (retry)
    log.warn({ attempt, retryInMs: Math.max(retry.at - Date.now(), 0) }, 'A job failed, and will be tried again');
  else log.error({ attempt, remedy: 'Edit the job, or run `lakejoin backfill`.' }, 'A job failed for good');
  await desk.writer.save();
}
