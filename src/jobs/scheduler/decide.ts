/**
 * What a job does next, as a pure function of the clock and the records.
 *
 * A pass goes through the open intervals in order, and runs those whose inputs are complete. A full pass begins at the
 * job's start. The more intervals wait, the rarer it is, and short passes over the newest ones come in between.
 */
import type { Interval } from '../attempt.js';
import { tickAfter, tickAtOrBefore, type Timing } from '../schedule.js';
import type { JobRecord } from './records.js';
import { intervalsOutside, spanOver, type Spans, union } from './spans.js';

/** While this many await a retry, no new interval starts. It bounds the record, and what a broken query wastes. */
export const MOST_RETRIES = 8;
const RECENT_INTERVALS = 3;
/** Full passes ask about this many intervals for each poll of a short pass. */
const MISSES_PER_POLL = 20;
const [FASTEST_POLL_MS, SLOWEST_POLL_MS, LONGEST_REST_MS] = [1000, 60_000, 86_400_000];

/** How far a job has looked for its inputs. It is not stored: a new scheduler begins with a full pass. */
export interface Lookout {
  readonly pass: { readonly from: number; readonly isFull: boolean; readonly misses: number } | null;
  readonly restUntil: number;
  readonly fullPassAt: number;
  /** When it began to look, or last found an old interval ready. */
  readonly movedAt: number;
  /** A job that this one waits for has done something from this time on. */
  readonly newsFrom: number;
}

export interface Situation {
  readonly job: Timing;
  readonly record: Pick<JobRecord, 'done' | 'retries' | 'givenUp'>;
  /** What is done of each job that it waits for. */
  readonly upstream: readonly Spans[];
  /** No interval that ends later is begun. */
  readonly horizon: number;
}

/** `look`: ask for the interval's inputs, and tell `afterHit` or `afterMiss`. */
export type Step =
  { readonly kind: 'look' | 'retry'; readonly interval: Interval } | { readonly kind: 'rest'; readonly until: number };

export function newLookout(now: number): Lookout {
  return { pass: null, restUntil: now, fullPassAt: now, movedAt: now, newsFrom: Infinity };
}

export function decide(situation: Situation, lookout: Lookout, now: number): [Step, Lookout] {
  const { job, record } = situation;
  const retry = record.retries.find(({ at }) => at <= now);
  if (retry) return [{ kind: 'retry', interval: retry.interval }, lookout];
  const retryAt = Math.min(...record.retries.map(({ at }) => at));
  if (record.retries.length >= MOST_RETRIES) return [{ kind: 'rest', until: retryAt }, lookout];

  const pass = passOf(job, lookout, now);
  const interval = pass && firstOpen(situation, pass.from, now);
  if (interval)
    return [
      { kind: 'look', interval },
      { ...lookout, pass, newsFrom: Infinity },
    ];
  const resting = pass ? afterPass(job, lookout, pass, now) : lookout;
  return [{ kind: 'rest', until: Math.min(resting.restUntil, retryAt) }, resting];
}

export function afterHit(job: Timing, lookout: Lookout, { start }: Interval, now: number): Lookout {
  const movedAt = start < recentFrom(job, now) ? now : lookout.movedAt;
  return { ...lookout, movedAt, pass: { ...lookout.pass!, from: start } };
}

/** A table that is behind one interval is behind all later ones, which ends the pass. */
export function afterMiss(lookout: Lookout, { end }: Interval, holdsLater: boolean): Lookout {
  const pass = lookout.pass!;
  return { ...lookout, pass: { ...pass, from: holdsLater ? Infinity : end, misses: pass.misses + 1 } };
}

export function afterNews(lookout: Lookout, from: number): Lookout {
  return { ...lookout, newsFrom: Math.min(lookout.newsFrom, from) };
}

/** What has not come for a long time is not expected within the second. */
export function pollMs(waitedMs: number): number {
  return Math.min(Math.max(waitedMs / 10, FASTEST_POLL_MS), SLOWEST_POLL_MS);
}

function passOf(job: Timing, { pass, restUntil, fullPassAt, newsFrom }: Lookout, now: number): Lookout['pass'] {
  if (!pass && now >= restUntil) {
    const isFull = now >= fullPassAt;
    // After a stall, more than the recent intervals may have ended since the last pass.
    pass = { from: isFull ? job.start : recentFrom(job, restUntil), isFull, misses: 0 };
  }
  if (newsFrom === Infinity) return pass;
  const from = Math.min(pass?.from ?? Infinity, tickAtOrBefore(job.schedule, newsFrom));
  return { isFull: false, misses: 0, ...pass, from };
}

function afterPass(job: Timing, lookout: Lookout, pass: NonNullable<Lookout['pass']>, now: number): Lookout {
  const quietMs = now - lookout.movedAt;
  const fullRestMs = Math.min((pollMs(quietMs) * pass.misses) / MISSES_PER_POLL, LONGEST_REST_MS);
  const pollAt = now + pollMs(Math.min(quietMs, now - tickAtOrBefore(job.schedule, now)));
  return {
    ...lookout,
    pass: null,
    newsFrom: Infinity,
    fullPassAt: pass.isFull ? now + fullRestMs : lookout.fullPassAt,
    restUntil: Math.min(pollAt, tickAfter(job.schedule, now)),
  };
}

function recentFrom({ schedule }: Timing, now: number): number {
  let from = tickAtOrBefore(schedule, now);
  for (let count = 0; count < RECENT_INTERVALS; count++) from = tickAtOrBefore(schedule, from - 1);
  return from;
}

/** It passes over what other jobs have yet to do, so that waiting for them costs no request. */
function firstOpen({ job, record, upstream, horizon }: Situation, from: number, now: number): Interval | undefined {
  const closed = closedSpans(record);
  while (from < Infinity) {
    const interval = intervalsOutside(job, closed, { start: from, end: Math.min(now, horizon) }).next().value;
    const lacking = interval && upstream.find((done) => !spanOver(done, interval));
    if (!lacking) return interval;
    from = lacking.find(({ start }) => start > interval.start)?.start ?? Infinity;
  }
  return undefined;
}

/** All that is done, has failed, or awaits a retry. */
export function closedSpans({ done, givenUp, retries }: Situation['record']): Spans {
  return union(
    done,
    givenUp,
    retries.map(({ interval }) => interval),
  );
}
