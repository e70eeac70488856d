import type { Side, Verdict } from './verdict.js';

const LEFT_ALIGNED_COLUMNS = 3;

const COSTS: Readonly<Record<string, (side: Side) => number | undefined>> = {
  seconds: (side) => side.p99Seconds ?? side.seconds,
  'events/s': (side) => side.eventsPerSecond,
  'CPU s': (side) => side.cpuSeconds,
  'peak MB': (side) => side.peakBytes / 1e6,
  requests: (side) => side.requests,
  'MB read': (side) => side.bytesRead && side.bytesRead / 1e6,
  'MB written': (side) => side.bytesWritten && side.bytesWritten / 1e6,
};

/** A cost is lakejoin's, and then the peer's. */
export function formatTable(verdicts: readonly Verdict[]): string {
  const costs = Object.entries(COSTS).filter(([, cost]) => verdicts.some(({ ours }) => cost(ours) !== undefined));
  const rows = verdicts.map(({ measure, workload, value, target, met, ours, peer }) => [
    measure,
    workload,
    peer?.name ?? '',
    `${number(value)}${target.unit}`,
    `${target.relation} ${number(target.bound)}${target.unit}`,
    met ? 'met' : 'MISSED',
    ...costs.map(([, cost]) => (peer ? [ours, peer] : [ours]).map((side) => number(cost(side))).join(' / ')),
  ]);
  return aligned([['measure', 'workload', 'against', 'result', 'target', '', ...costs.map(([name]) => name)], ...rows]);
}

function number(value: number | undefined): string {
  const digits = (value ?? 0) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return value?.toLocaleString('en-US', digits) ?? '-';
}

function aligned(rows: readonly string[][]): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]!.length));
  const pad = (cell: string, column: number): string =>
    column < LEFT_ALIGNED_COLUMNS ? cell.padEnd(width(column)) : cell.padStart(width(column));
  return rows.map((row) => row.map(pad).join('  ')).join('\n');
}
