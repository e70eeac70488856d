import type { Status } from '../../status/status.js';
import { type Lease, type Survey, survey } from '../../status/survey.js';
import {
  describeCopy,
  describeDebt,
  describeSlot,
  formatAge,
  formatBytes,
  formatCount,
  formatSeconds,
  formatTime,
} from '../../status/wording.js';
import { type GlobalOptions, print, withContext } from '../environment.js';

const LEASES: Readonly<Record<Lease, string>> = {
  held: 'a process holds the lease',
  expired: 'none: the last one has died or hangs',
  free: 'none',
};

export function status(options: GlobalOptions): Promise<void> {
  return withContext(options, async (context) => {
    const found = await survey(context);
    print(options, found, describeSurvey);
    if (found.unread.some(({ part }) => part !== 'postgres')) process.exitCode = 1;
  });
}

function describeSurvey(found: Survey): string {
  const sections = [
    [`${found.name}: ${found.state}`, ...facts(found).map(([label, text]) => `  ${label.padEnd(14)}${text}`)],
    found.state === 'unknown' ? [] : tableLines(found),
    problemLines(found),
    ...found.unread.map(({ message, remedy }) => [message, remedy]),
  ];
  return sections.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n');
}

function facts({ state, lease, copy, lag, watermark, position, slot }: Survey): [string, string][] {
  const bytes = lag.bytes === null ? '' : `, ${formatBytes(lag.bytes)} of WAL`;
  const all = {
    Writer: lease && LEASES[lease],
    Load: (state === 'loading' || copy) && describeCopy(copy),
    Lag: watermark && `${formatSeconds(lag.seconds)}${bytes}`,
    Watermark: watermark && `${formatTime(watermark)}, at ${position}`,
    Slot: slot && `${slot.name}: ${describeSlot(slot)}`,
    'Retained WAL': slot && slot.health !== 'missing' && formatBytes(slot.retainedBytes),
  };
  return Object.entries(all).flatMap(([label, text]): [string, string][] => (text ? [[label, text]] : []));
}

function tableLines({ tables }: Status): string[] {
  const rows = [
    ['Table', 'Rows', 'Partitions', 'Files', 'Size', 'Last commit', 'Compaction debt'],
    ...tables.map(({ name, rows, storage, instant }) => [
      name,
      ...[rows, storage?.partitions, storage?.files].map(formatCount),
      formatBytes(storage?.bytes),
      formatAge(instant),
      describeDebt(storage),
    ]),
  ];
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widths[0]!) : column === widths.length - 1 ? cell : cell.padStart(widths[column]!);
  return rows.map((row) => row.map(pad).join('  '));
}

function problemLines({ problem }: Status): string[] {
  if (!problem) return [];
  const { summary, remedy, since, latest } = problem;
  return [summary, remedy, `First met at ${formatTime(since)}, and last at ${formatTime(latest)}. The log has more.`];
}
