/** Partition columns that are named for a part of the time, as Hive's are by custom. */
import { instantAt } from '../../hudi/instant.js';
import type { Interval } from '../attempt.js';

/** Coarsest first. */
export const UNITS = ['year', 'month', 'day', 'hour'] as const;
export type Unit = (typeof UNITS)[number];

const HOUR_MS = 3_600_000;

export function unitOf(column: string): Unit | undefined {
  return UNITS.find((unit) => unit === column.toLowerCase());
}

/** The time's digits down to the unit: 20260528 for a day. */
export function stampOf(unit: Unit, time: number): string {
  return cut(unit, instantAt(time));
}

/** The number of the unit alone: 28 for that day. */
export function fieldOf(unit: Unit, time: number): number {
  return lastField(stampOf(unit, time));
}

/** Gives a test of whether some units' values name a time in the interval. A value is a number, or a whole date. */
export function liesIn({ start, end }: Interval): (values: readonly (readonly [Unit, string])[]) => boolean {
  const hours: string[] = [];
  for (let time = start - (start % HOUR_MS); time < end; time += HOUR_MS) hours.push(instantAt(time));
  const names = (value: string, stamp: string): boolean =>
    Number(value) === lastField(stamp) || value.replace(/\D/g, '').startsWith(stamp);
  return (values) => hours.some((hour) => values.every(([unit, value]) => names(value, cut(unit, hour))));
}

function cut(unit: Unit, instant: string): string {
  return instant.slice(0, 4 + 2 * UNITS.indexOf(unit));
}

function lastField(stamp: string): number {
  return Number(stamp.length > 4 ? stamp.slice(-2) : stamp);
}
