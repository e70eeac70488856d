/**
 * Each file of a job's table says in its id which job and interval wrote it. So a run knows what is its own to replace,
 * whatever the partitions are called, and no record grows with the table.
 */
import { randomBytes } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { JobConfig } from '../../config/jobs-config.js';
import { LakejoinError } from '../../errors.js';
import { type Instant, instantAt, timeOf } from '../../hudi/instant.js';
import type { FileSlice, HudiTable } from '../../hudi/table.js';
import type { Interval } from '../attempt.js';
import { nameOf } from '../schedule.js';
import { refusal } from './layout.js';

export interface Claim extends Interval {
  /** A checksum of the job's name, in which a file id could not have `_`. */
  readonly job: string;
}

export interface Overwrite {
  readonly table: HudiTable;
  readonly job: JobConfig;
  readonly interval: Interval;
  /** The paths that the run writes. */
  readonly partitions: readonly string[];
  /** All that the config has. */
  readonly jobs: readonly JobConfig[];
  /** How to start the table anew. */
  readonly rebuilding: string;
}

export function claimOf({ name }: JobConfig, { start, end }: Interval): Claim {
  return { job: crc32(name).toString(16).padStart(8, '0'), start, end };
}

export function claimedFileId({ job, start, end }: Claim): string {
  return `${instantAt(start)}-${instantAt(end)}-${job}-${randomBytes(8).toString('hex')}-0`;
}

export function claimOfFile({ name }: HudiTable, { fileId }: FileSlice): Claim {
  const match = /^(\d{14})-(\d{14})-(\w{8})-/.exec(fileId);
  if (match) return { start: timeOf(match[1] as Instant), end: timeOf(match[2] as Instant), job: match[3]! };
  const message = `The table ${name} has a file that no job wrote, with the id ${fileId}.`;
  throw new LakejoinError('fatal', message, 'Only lakejoin may write there. Delete that file.', { summary: message });
}

/** The files that a run replaces. It refuses to replace, or to share a partition with, the rows of any other. */
export function filesToReplace(overwrite: Overwrite): FileSlice[] {
  const { table, job, interval, jobs } = overwrite;
  const partitions = new Set(overwrite.partitions);
  const files = table.slices().map((slice) => ({ slice, claim: claimOfFile(table, slice) }));
  const writerOf = (claim: Claim): JobConfig | undefined => jobs.find((it) => claimOf(it, claim).job === claim.job);
  const isWhole = job.partitionBy.length === 0;
  const inTheWay = files.filter(({ slice }) => isWhole || partitions.has(slice.partition));
  // A job that the config no longer has, and whose partition this one writes, is this one under an earlier name.
  const earlierNames = inTheWay.filter(({ claim }) => !writerOf(claim)).map(({ claim }) => claim.job);
  const names = new Set([claimOf(job, interval).job, ...earlierNames]);
  const own = files.filter(
    ({ claim }) => names.has(claim.job) && (isWhole || (claim.start < interval.end && claim.end > interval.start)),
  );

  const cut = !isWhole && own.find(({ claim }) => claim.start < interval.start || claim.end > interval.end);
  if (cut) {
    throw refusal(
      `The interval ${nameOf(interval)} of ${job.name} covers only a part of the interval ${nameOf(cut.claim)}, which ${table.name} has from an earlier schedule.`,
      `Set \`start\` to a time after the earlier schedule's runs, or ${overwrite.rebuilding}.`,
    );
  }
  const replaced = new Set(own);
  const clash = inTheWay.find((file) => !replaced.has(file));
  if (clash) throw clashRefusal(overwrite, clash.slice.partition, clash.claim, writerOf(clash.claim) ?? job);
  return own.map(({ slice }) => slice);
}

function clashRefusal(
  { table, job, interval, rebuilding }: Overwrite,
  partition: string,
  claim: Claim,
  writer: JobConfig,
): LakejoinError {
  const isOwn = writer.name === job.name;
  const other = isOwn ? `its interval ${nameOf(claim)}` : `the job ${writer.name}`;
  const sentence = (place: string): string =>
    `The interval ${nameOf(interval)} of ${job.name} would replace the rows that ${other} wrote to ${place}.`;
  const remedy = isOwn
    ? `Keep the query to its interval, and backfill the one that strayed. Or add year, month, day or hour to \`partition_by\` (or drop it, so that each run replaces the whole table), and ${rebuilding}.`
    : 'Give each job a table of its own.';
  const place = partition ? table.keyOf(partition) : table.name;
  return new LakejoinError('config', sentence(place), remedy, { summary: sentence(table.name) });
}
