/** What the scheduler keeps in its head. Times are Unix milliseconds. No text holds a row's value or a secret. */
import type { Alert, Channel } from '../../alerts/alert.js';
import type { Head } from '../../commit/head.js';
import type { Config } from '../../config/config.js';
import { LakejoinError } from '../../errors.js';
import type { Interval } from '../attempt.js';

export const RECORDS_FORMAT = 1;

export interface Records {
  readonly format: typeof RECORDS_FORMAT;
  readonly jobs: readonly JobRecord[];
}

export interface JobRecord {
  readonly name: string;
  /** Changes with any edit after which a failed interval deserves new attempts. */
  readonly fingerprint: string;
  /** The spans of the table's ledger as they were last read. The ledger decides; this is for those who watch. */
  readonly done: readonly Interval[];
  readonly running: Running | null;
  /** In the order of their intervals. */
  readonly retries: readonly Retry[];
  /** The spans whose last attempt has failed. Where they meet `done`, that counts. */
  readonly givenUp: readonly Interval[];
  /** What the newest interval that waits is waiting for. */
  readonly waiting: string | null;
  readonly sla: SlaRecord | null;
  /** The newest attempts, the last one first. */
  readonly runs: readonly Run[];
  /** At most one of each kind, which gathers all that has happened since the last was posted. */
  readonly unposted: readonly Alert[];
  /** The alerts of the last hour. */
  readonly posted: readonly { readonly kind: Alert['kind']; readonly at: number }[];
  readonly outbox: readonly Letter[];
}

export interface Running {
  readonly interval: Interval;
  /** From 1. One that was interrupted does not count. */
  readonly attempt: number;
  readonly startedAt: number;
}

export interface Retry {
  readonly interval: Interval;
  readonly failures: number;
  /** The attempts since the last failure during which the scheduler died. */
  readonly deaths: number;
  readonly at: number;
}

export interface SlaRecord {
  /** The intervals that end by this time have met their SLA, or have alerted. */
  readonly judgedUntil: number;
  /** A new job may first catch up, until this time. */
  readonly graceUntil: number | null;
}

export interface Failure {
  readonly summary: string;
  readonly remedy: string;
}

export type Outcome =
  | { readonly outcome: 'done'; readonly rows: number | null; readonly instant: string | null }
  | { readonly outcome: 'failed'; readonly problem: Failure }
  | { readonly outcome: 'interrupted' };

/** `endedAt` is null if the scheduler did not live to see it. */
export type Run = Running & Outcome & { readonly endedAt: number | null };

/** An alert on its way through one channel. */
export interface Letter {
  /** The same for every channel and every try. */
  readonly id: string;
  readonly channel: Channel;
  readonly alert: Alert;
  readonly postedAt: number;
  readonly failures: number;
  readonly at: number;
}

export function schedulerName({ name }: Pick<Config, 'name'>): string {
  return `${name}.jobs`;
}

export function recordsIn(head: Pick<Head<Records>, 'progress'> | undefined): readonly JobRecord[] {
  const records = head?.progress;
  if (!records) return [];
  if (records.format === RECORDS_FORMAT) return records.jobs;
  throw new LakejoinError('fatal', "A newer lakejoin wrote the scheduler's records.", 'Upgrade lakejoin.');
}
