/** How a dataset's folders spell time. */
import type { DatasetConfig } from '../../config/jobs-config.js';
import { partitionFolder } from '../../hudi/keys.js';
import type { Interval } from '../attempt.js';

type Partitioning = DatasetConfig['partitioning'];
type Unit = 'hour' | 'day' | 'month';
export type TimeColumn = 'year' | Unit | 'snapshot';

/** With the columns of their usual folders. */
export const LAYOUTS: Record<Partitioning, { readonly unit: Unit; readonly columns: readonly TimeColumn[] }> = {
  '@hourly': { unit: 'hour', columns: ['year', 'month', 'day', 'hour'] },
  '@daily': { unit: 'day', columns: ['year', 'month', 'day'] },
  '@monthly': { unit: 'month', columns: ['snapshot'] },
};

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

/** The start of each partition that the interval touches. */
export function partitionStarts(partitioning: Partitioning, { start, end }: Interval): number[] {
  const { unit } = LAYOUTS[partitioning];
  const starts: number[] = [];
  for (let time = startOf(unit, start, 0); time < end; time = startOf(unit, time, 1)) starts.push(time);
  return starts;
}

/** The start of the hour, day or month that is `steps` after the one that holds the time. */
export function startOf(unit: Unit, time: number, steps: number): number {
  const date = new Date(time);
  if (unit === 'month') return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + steps);
  const length = unit === 'day' ? DAY_MS : HOUR_MS;
  return (Math.floor(time / length) + steps) * length;
}

export function timeValues(time: number): Record<TimeColumn, string> {
  const [year, month, day, hour] = new Date(time).toISOString().split(/\D/) as [string, string, string, string];
  const plain = (digits: string): string => String(Number(digits));
  return { year, month: plain(month), day: plain(day), hour: plain(hour), snapshot: `${year}-${month}` };
}

/** The columns of time that an object's folders give. A month may be in `year=` and `month=` too. */
export function timeColumnsOf(dataset: DatasetConfig, key: string): readonly TimeColumn[] {
  const isByYear = dataset.partitioning === '@monthly' && key.startsWith(`${fixedPrefix(dataset)}year=`);
  return isByYear ? ['year', 'month'] : LAYOUTS[dataset.partitioning].columns;
}

/** The folders of `where`, as a prefix. */
export function fixedPrefix({ where }: DatasetConfig): string {
  return where.map(([column, value]) => `${partitionFolder(column, value)}/`).join('');
}

/** Each prefix that the hour, day or month may have, with and without zero padding. The plainest comes first. */
export function spellingsOf(dataset: DatasetConfig, unit: Unit, time: number): string[] {
  const values = timeValues(time);
  const { columns } = LAYOUTS['@hourly'];
  let paths = [''];
  for (const column of columns.slice(0, columns.indexOf(unit) + 1)) {
    const texts = [...new Set([values[column], values[column].padStart(2, '0')])];
    paths = paths.flatMap((path) => texts.map((text) => `${path}${column}=${text}/`));
  }
  if (dataset.partitioning === '@monthly') {
    paths.unshift(...new Set([`snapshot=${values.snapshot}/`, `snapshot=${values.year}-${values.month}/`]));
  }
  return paths.map((path) => fixedPrefix(dataset) + path);
}
