import { formatIntervals, notesOn } from '../../status/jobs.js';
import type { Lease } from '../../status/lease.js';
import type { Problem } from '../../status/problem.js';
import { type Survey, survey } from '../../status/survey.js';
import {
  describeCopy,
  describeDebt,
  describeSlot,
  formatAge,
  formatBytes,
  formatCount,
  formatSeconds,
  formatTime,
  UNKNOWN,
} from '../../status/wording.js';
import { oneLine } from '../../text.js';
import { type GlobalOptions, print, withAllDuties } from '../environment.js';
import { columns } from '../wording.js';

const LEASES: Readonly<Record<Lease, string>> = {
  held: 'a process holds the lease',
  expired: 'none: the last one has died or hangs',
  free: 'none',
};

export function status(options: GlobalOptions): Promise<void> {
  return withAllDuties(options, async (duties) => {
    const found = await survey(duties);
    print(options, found, describeSurvey);
    if (found.state === 'unknown' || found.unread.some(({ part }) => part === 'table')) process.exitCode = 1;
  });
}

function describeSurvey(found: Survey): string {
  const sections = [
    [`${found.name}: ${found.state}`, ...facts(found).map(([label, text]) => `  ${label.padEnd(14)}${text}`)],
    found.lease ? tableLines(found) : [],
    topicLines(found),
    streamLines(found),
    jobLines(found),
    ...found.jobs.map((job) => notesOn(job).map((note) => `${job.name}: ${oneLine(note)}`)),
    ...found.problems.map(problemLines),
    ...found.streams.map(({ blocked }) => (blocked ? [blocked.summary, blocked.remedy] : [])),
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

function tableLines({ tables }: Survey): string[] {
  return columns(
    ['Table', 'Rows', 'Partitions', 'Files', 'Size', 'Last commit', 'Compaction debt'],
    tables.map(({ name, rows, storage, instant }) => [
      name,
      ...[rows, storage?.partitions, storage?.files].map(formatCount),
      formatBytes(storage?.bytes),
      formatAge(instant),
      describeDebt(storage),
    ]),
  );
}

function topicLines({ tables }: Survey): string[] {
  return columns(
    ['Table', 'Messages to read', 'Lag', 'Topic'],
    tables.flatMap(({ name, topic }) =>
      topic ? [[name, formatCount(topic.lag.messages), formatSeconds(topic.lag.seconds), topic.name]] : [],
    ),
  );
}

function streamLines({ streams }: Survey): string[] {
  return columns(
    ['Stream', 'Processes', 'Partitions', 'Messages to read', 'State'],
    streams.map(({ name, members, partitions, lag, state }) => [
      name,
      ...[members, partitions.length, lag].map(formatCount),
      state,
    ]),
  );
}

function jobLines({ jobs }: Survey): string[] {
  return columns(
    ['Job', 'Done up to', 'Due', 'Late', 'Failed', 'State'],
    jobs.map(({ name, doneUntil, due, late, failed, state }) => [
      name,
      doneUntil ? formatTime(doneUntil) : UNKNOWN,
      ...[due, late, failed].map(formatIntervals),
      state,
    ]),
  );
}

function problemLines({ summary, remedy, since, latest }: Problem): string[] {
  return [summary, remedy, `First met at ${formatTime(since)}, and last at ${formatTime(latest)}. The log has more.`];
}
