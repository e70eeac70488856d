/** When a job alerts, and when a delivery is tried again. Each function is pure. */
import type { Alert, Channel } from '../../alerts/alert.js';
import type { JobConfig } from '../../config/jobs-config.js';
import type { Interval } from '../attempt.js';
import { intervalFrom, tickAtOrBefore } from '../schedule.js';
import type { JobRecord, Letter } from './records.js';
import { someOutside, union } from './spans.js';

/** Of each kind, for each job. What happens beyond that is gathered into the next one. */
export const ALERTS_PER_HOUR = 5;
export const DELIVERY_DAYS = 3;
const HOUR_MS = 3_600_000;
const [FIRST_REDELIVERY_MS, LONGEST_REDELIVERY_MS] = [1000, 600_000];

/** A job that is new, or new to an SLA, has that long to catch up on what was overdue before it began. */
export function withSla(job: JobConfig, record: JobRecord, now: number): JobRecord {
  if (job.slaMs === undefined) return { ...record, sla: null };
  const { judgedUntil = Math.min(job.start, now), graceUntil = Infinity } = record.sla ?? {};
  return { ...record, sla: { judgedUntil, graceUntil: graceUntil && Math.min(graceUntil, now + job.slaMs) } };
}

/** `isIdle`: no job has anything to do, so that what is not done will not be caught up on. */
export function judgementAt(job: JobConfig, { sla }: JobRecord, isIdle: boolean): number {
  if (!sla) return Infinity;
  if (sla.graceUntil !== null) return isIdle ? -Infinity : sla.graceUntil;
  return intervalFrom(job, tickAtOrBefore(job.schedule, sla.judgedUntil)).end + job.slaMs!;
}

/** One alert for all the intervals that have missed their SLA since the last call. One that has failed has alerted. */
export function judge(job: JobConfig, record: JobRecord, now: number): [JobRecord, Alert | undefined] {
  const { judgedUntil } = record.sla!;
  const range = { start: tickAtOrBefore(job.schedule, judgedUntil), end: now - job.slaMs! };
  const late = someOutside(job, union(record.done, record.givenUp), [range]);
  const judged = { ...record, sla: { judgedUntil: Math.max(judgedUntil, range.end), graceUntil: null } };
  if (late.length === 0) return [judged, undefined];
  const last = late.at(-1)!;
  const alert: Alert = { kind: 'late', count: late.length, first: late[0]!, last, ...whyLate(record, last) };
  return [withAlert(judged, alert), alert];
}

function whyLate(
  { running, retries, runs, waiting }: JobRecord,
  { start }: Interval,
): Pick<Alert, 'summary' | 'remedy'> {
  const remedy = 'It is run as soon as it can be. `lakejoin status` says how far it is.';
  if (running?.interval.start === start) return { summary: 'It is still running.', remedy };
  const failure = retries.length > 0 && runs.find((run) => run.outcome === 'failed');
  if (failure) return { summary: `An attempt has failed. ${failure.problem.summary}`, remedy: failure.problem.remedy };
  return { summary: waiting ?? 'It has not had its turn yet.', remedy };
}

export function withAlert(record: JobRecord, alert: Alert): JobRecord {
  const earlier = record.unposted.find(({ kind }) => kind === alert.kind);
  const gathered = earlier && {
    ...alert,
    count: earlier.count + alert.count,
    first: earlier.first.start < alert.first.start ? earlier.first : alert.first,
    last: earlier.last.start > alert.last.start ? earlier.last : alert.last,
  };
  return { ...record, unposted: [...record.unposted.filter((it) => it !== earlier), gathered ?? alert] };
}

/** The alerts that need not be held back. */
export function postable({ unposted, posted }: JobRecord, now: number): Alert[] {
  const recent = posted.filter(({ at }) => at > now - HOUR_MS);
  return unposted.filter(({ kind }) => recent.filter((it) => it.kind === kind).length < ALERTS_PER_HOUR);
}

export function post(
  record: JobRecord,
  alerts: readonly Alert[],
  channels: readonly Channel[],
  now: number,
): JobRecord {
  const letters = alerts.flatMap((alert) => {
    const id = [record.name, alert.kind, alert.first.start, now].join('.');
    return channels.map((channel) => ({ id, channel, alert, postedAt: now, failures: 0, at: now }));
  });
  return {
    ...record,
    unposted: record.unposted.filter((alert) => !alerts.includes(alert)),
    posted: [...record.posted.filter(({ at }) => at > now - HOUR_MS), ...alerts.map(({ kind }) => ({ kind, at: now }))],
    outbox: [...record.outbox, ...letters],
  };
}

export function isExpired({ postedAt }: Letter, now: number): boolean {
  return now - postedAt >= DELIVERY_DAYS * 24 * HOUR_MS;
}

export function afterDelivery(record: JobRecord, letter: Letter, isDelivered: boolean, now: number): JobRecord {
  const at = now + Math.min(FIRST_REDELIVERY_MS * 2 ** letter.failures, LONGEST_REDELIVERY_MS);
  const again = isDelivered || isExpired(letter, now) ? [] : [{ ...letter, failures: letter.failures + 1, at }];
  const isSame = ({ id, channel }: Letter): boolean => id === letter.id && channel === letter.channel;
  return { ...record, outbox: record.outbox.flatMap((it) => (isSame(it) ? again : it)) };
}
