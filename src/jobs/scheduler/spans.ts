/** Sets of time, as spans that are sorted and apart. Work grows with the spans, not with the time that they cover. */
import type { Interval } from '../attempt.js';
import { intervalFrom, tickAtOrBefore, type Timing } from '../schedule.js';

export type Spans = readonly Interval[];

/** Counts stop here, since a schedule of minutes may have millions of intervals to go. */
export const MOST_COUNTED = 1000;

export function union(...sets: Spans[]): Spans {
  const merged: Interval[] = [];
  for (const { start, end } of sets.flat().sort((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && start <= last.end) merged[merged.length - 1] = { start: last.start, end: Math.max(last.end, end) };
    else merged.push({ start, end });
  }
  return merged;
}

export function spanOver(spans: Spans, { start, end }: Interval): Interval | undefined {
  return spans.find((span) => span.start <= start && end <= span.end);
}

/** The earliest time that is in `spans` and not in `others`. */
export function firstGain(spans: Spans, others: Spans): number | undefined {
  const span = spans.find((it) => !spanOver(others, it));
  return span && (spanOver(others, { start: span.start, end: span.start })?.end ?? span.start);
}

/** In order, the job's intervals that lie within `range` and that `closed` does not cover whole. */
export function* intervalsOutside(job: Timing, closed: Spans, range: Interval): Generator<Interval, undefined> {
  for (let interval = intervalFrom(job, range.start); interval.end <= range.end;) {
    const span = spanOver(closed, interval);
    if (!span) yield interval;
    interval = intervalFrom(job, span ? tickAtOrBefore(job.schedule, span.end) : interval.end);
  }
}

/** The first of those, up to `MOST_COUNTED`. */
export function someOutside(job: Timing, closed: Spans, ranges: Spans): Interval[] {
  const found: Interval[] = [];
  for (const range of ranges) {
    for (const interval of intervalsOutside(job, closed, range)) {
      if (found.push(interval) === MOST_COUNTED) return found;
    }
  }
  return found;
}
