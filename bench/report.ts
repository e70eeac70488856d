import type { Usage } from './measure.js';

/** One run of lakejoin, and of the Postgres client that reads the same data and does nothing with it. */
export interface Pair {
  readonly lakejoin: Usage;
  readonly limit: Usage;
}

export interface Result {
  readonly title: string;
  readonly limitName: string;
  readonly count: number;
  readonly unit: string;
  readonly pairs: readonly Pair[];
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}

export function grouped(value: number): string {
  return Math.round(value).toLocaleString('en-US');
}

/** A table of medians, with each run's time beside them to show the spread. */
export function formatResult({ title, limitName, count, unit, pairs }: Result): string {
  const middle = (side: keyof Pair, figure: keyof Usage): number => median(pairs.map((pair) => pair[side][figure]));
  const row = (name: string, side: keyof Pair): string[] => [
    name,
    middle(side, 'seconds').toFixed(2),
    grouped(count / middle(side, 'seconds')),
    middle(side, 'cpuSeconds').toFixed(2),
    grouped(middle(side, 'peakBytes') / 1e6),
    pairs.map((pair) => pair[side].seconds.toFixed(2)).join(' '),
  ];
  const ratio = middle('limit', 'seconds') / middle('lakejoin', 'seconds');
  return [
    `${title}: ${grouped(count)} ${unit}`,
    ...aligned([
      ['', 'seconds', `${unit}/s`, 'CPU seconds', 'peak MB', 'each run'],
      row('lakejoin', 'lakejoin'),
      row(limitName, 'limit'),
    ]),
    `  lakejoin ran at ${ratio.toFixed(2)}× the rate of ${limitName}`,
  ].join('\n');
}

function aligned(rows: readonly string[][]): string[] {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]!.length));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(width(column)) : cell.padStart(width(column));
  return rows.map((row) => `  ${row.map(pad).join('   ')}`);
}
