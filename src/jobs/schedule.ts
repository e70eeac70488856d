/** The ticks of a schedule, and the intervals between them. Times are Unix milliseconds, whatever TZ says. */
import { Cron } from 'croner';
import type { JobConfig } from '../config/jobs-config.js';
import type { Interval } from './attempt.js';

/** What decides a job's intervals. */
export type Timing = Pick<JobConfig, 'schedule' | 'start'>;

const SECOND_MS = 1000;
const parsed = new Map<string, Cron>();

/** Throws croner's own error if it is neither a preset nor five fields. */
function cronOf(schedule: string): Cron {
  let cron = parsed.get(schedule);
  if (!cron) parsed.set(schedule, (cron = new Cron(schedule, { utcOffset: 0, mode: '5-part' })));
  return cron;
}

/** Infinity if there is none, as for 30 February. */
export function tickAfter(schedule: string, time: number): number {
  if (time === Infinity) return time;
  return cronOf(schedule).nextRun(new Date(time))?.getTime() ?? Infinity;
}

export function tickAtOrBefore(schedule: string, time: number): number {
  const after = new Date((Math.floor(time / SECOND_MS) + 1) * SECOND_MS);
  return cronOf(schedule).previousRuns(1, after)[0]?.getTime() ?? -Infinity;
}

/** The job's first interval that starts at `time` or later. */
export function intervalFrom({ schedule, start: earliest }: Timing, time: number): Interval {
  const start = tickAfter(schedule, Math.max(time, earliest) - 1);
  return { start, end: tickAfter(schedule, start) };
}

/** The interval that holds a time, whatever the job's `start`. */
export function intervalAt({ schedule }: Pick<Timing, 'schedule'>, time: number): Interval {
  const start = tickAtOrBefore(schedule, time);
  return { start, end: tickAfter(schedule, start) };
}

/** In order, the job's intervals that start at `from` or later and before `until`. None starts before its `start`. */
export function* intervalsOf(job: Timing, from: number, until: number): Generator<Interval> {
  let interval = intervalFrom(job, from);
  while (interval.start < until) {
    yield interval;
    interval = { start: interval.end, end: tickAfter(job.schedule, interval.end) };
  }
}

/** The start, as a day if it is midnight: 2026-05-28, or 2026-05-28T06:00Z. `backfill --from` takes either. */
export function nameOf({ start }: Pick<Interval, 'start'>): string {
  return `${new Date(start).toISOString().slice(0, 16)}Z`.replace('T00:00Z', '');
}
