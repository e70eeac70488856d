/** Runs a job's intervals on demand, whether or not a service runs. */
import type { Config } from '../config/config.js';
import type { JobConfig } from '../config/jobs-config.js';
import { LakejoinError } from '../errors.js';
import type { Host } from '../host.js';
import type { Store } from '../storage/store.js';
import type { Interval } from './attempt.js';
import { whatIsMissing } from './inputs/ready.js';
import { type Published, runInterval, type RunRequest } from './run.js';
import { intervalAt, intervalsOf, nameOf } from './schedule.js';

/** A day, or with `isTime` one moment. */
export interface Bound {
  readonly at: number;
  readonly isTime: boolean;
}

const DAY_MS = 86_400_000;

export function findJob({ jobs }: Config, name: string): JobConfig {
  const job = jobs.find((it) => it.name === name);
  if (job) return job;
  const remedy = jobs.length > 0 ? `Choose among ${jobs.map((it) => it.name).join(', ')}.` : 'Add it under `jobs`.';
  throw new LakejoinError('config', `The config has no job named ${name}.`, remedy);
}

/** Those that start within the bounds, which are included. They may lie before the job's `start`, but must have ended. */
export function chooseIntervals(job: JobConfig, from: Bound, to: Bound, now: number): Interval[] {
  const until = to.at + (to.isTime ? 1 : DAY_MS);
  if (until <= from.at) throw new LakejoinError('config', '--to is before --from.', 'Swap them.');
  const intervals: Interval[] = [];
  for (const interval of intervalsOf({ ...job, start: -Infinity }, from.at, until)) {
    if (interval.end > now) {
      const last = intervalAt(job, intervalAt(job, now).start - 1);
      const message = `The interval ${spell(interval)} of ${job.name} has not ended.`;
      throw new LakejoinError('config', message, `The last one that has is ${spell(last)}. Go no further than that.`);
    }
    intervals.push(interval);
  }
  if (intervals.length > 0) return intervals;
  const message = `No interval of ${job.name} starts then: its schedule is ${job.schedule}.`;
  throw new LakejoinError('config', message, `The one that covers it is --from ${spell(intervalAt(job, from.at))}.`);
}

/** How `--from` names this interval alone. */
export function spell(interval: Interval): string {
  const name = nameOf(interval);
  return interval.end - interval.start < DAY_MS && !name.includes('T') ? `${name}T00:00Z` : name;
}

/** A sentence for each input in `wait_for` that is not complete. */
export async function missingInputs(host: Host, store: Store, job: JobConfig, interval: Interval): Promise<string[]> {
  const sentences = await Promise.all(job.waitFor.map((input) => whatIsMissing(host, store, input, interval)));
  return sentences.filter((sentence) => sentence !== undefined);
}

/** One attempt, within the job's `timeout`. */
export async function runNow(host: Host, store: Store, request: RunRequest): Promise<Published> {
  const late = new AbortController();
  const error = new LakejoinError('fatal', 'It took longer than its `timeout`.', 'Raise that, or do less in one run.');
  const timer = setTimeout(() => late.abort(error), request.job.timeoutMs);
  const stop = AbortSignal.any([host.stop, late.signal]);
  return (await runInterval({ ...host, stop }, store, request).finally(() => clearTimeout(timer)))!;
}
