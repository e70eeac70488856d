import type { AlertsConfig, JobConfig } from '../config/jobs-config.js';
import type { Interval } from '../jobs/attempt.js';
import { nameOf } from '../jobs/schedule.js';

export type Channel = keyof AlertsConfig;

/** About some intervals of one job. It is stored and sent, so no text holds a row's value or a secret. */
export interface Alert {
  readonly kind: 'failed' | 'late';
  /** How many there are from `first` to `last`. Others may lie between them. */
  readonly count: number;
  readonly first: Interval;
  readonly last: Interval;
  readonly summary: string;
  readonly remedy: string;
}

export interface Notice {
  /** The same for every try, so that a receiver can drop a repeat. */
  readonly id: string;
  readonly pipeline: string;
  readonly job: Pick<JobConfig, 'name' | 'doc'>;
  readonly alert: Alert;
}

export function channelsOf(alerts: AlertsConfig): Channel[] {
  return (['webhook', 'email'] as const).filter((channel) => alerts[channel]);
}

/** One line, of checked names and of times alone. */
export function subjectOf({ pipeline, job, alert: { kind, count, first, last } }: Notice): string {
  const which = count === 1 ? nameOf(first) : `${count} intervals from ${nameOf(first)} to ${nameOf(last)}`;
  return `lakejoin ${pipeline}: ${job.name} ${kind === 'failed' ? 'failed' : 'missed its SLA'} for ${which}`;
}

export function bodyOf({ job, alert: { kind, count, first, last, summary, remedy } }: Notice): string {
  const range = `--from ${nameOf(first)} --to ${nameOf(last)}`;
  const again = `To run ${count === 1 ? 'it' : 'them'} again: lakejoin backfill ${job.name} ${range}`;
  const lines = [summary, remedy, kind === 'failed' && `The log has more. ${again}`, job.doc && `The job: ${job.doc}`];
  return lines.filter(Boolean).join('\n');
}
