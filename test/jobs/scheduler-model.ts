import { expect } from 'vitest';
import type { Alert } from '../../src/alerts/alert.js';
import type { JobConfig } from '../../src/config/jobs-config.js';
import type { Interval } from '../../src/jobs/attempt.js';
import { judge, judgementAt, post, postable, withSla } from '../../src/jobs/scheduler/alerting.js';
import { afterHit, afterMiss, decide, newLookout } from '../../src/jobs/scheduler/decide.js';
import { afterAttempt, afterDeath, beforeAttempt, recordOf, withDone } from '../../src/jobs/scheduler/history.js';
import type { JobRecord, Outcome } from '../../src/jobs/scheduler/records.js';
import { spanOver, type Spans, union } from '../../src/jobs/scheduler/spans.js';

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
export const TODAY = Date.parse('2026-06-01');

export type Fate = 'done' | 'failed' | 'dies' | 'dies after its commit';

export interface World {
  readonly isReady?: (interval: Interval, now: number) => boolean;
  /** `earlier` counts the interval's attempts so far. */
  readonly fate?: (interval: Interval, earlier: number) => Fate;
  readonly upstream?: Spans[];
}

export function jobOf(changes: Partial<JobConfig> = {}): JobConfig {
  return {
    ...{ name: 'job', doc: undefined, query: 'select 1', schedule: '@daily', start: TODAY - 3 * DAY, slaMs: undefined },
    ...{ waitFor: [], params: {}, into: 'job', partitionBy: [], engine: 'duckdb' },
    ...{ retries: 2, retryDelayMs: MINUTE, timeoutMs: HOUR },
    ...changes,
  };
}

/** Carries out the scheduler's decisions for one job, on a clock of its own. An attempt takes a second. */
export class Model {
  now = TODAY;
  record!: JobRecord;
  ledger: Spans = [];
  looks = 0;
  readonly attempts: { interval: Interval; fate: Fate; at: number }[] = [];
  readonly alerts: (Alert & { at: number })[] = [];
  #lookout = newLookout(TODAY);

  constructor(
    public job: JobConfig,
    public world: World = {},
  ) {
    this.restart();
  }

  /** Only what is stored as JSON survives it. */
  restart(changes: Partial<JobConfig> = {}): void {
    const job = (this.job = { ...this.job, ...changes });
    const stored = JSON.parse(JSON.stringify(this.record ? [this.record] : []));
    const record = withDone(job, withSla(job, recordOf(job, stored), this.now), this.ledger);
    this.record = afterDeath(job, record, this.now);
    this.#lookout = newLookout(this.now);
  }

  backfill(interval: Interval): void {
    this.ledger = union(this.ledger, [interval]);
    this.record = withDone(this.job, this.record, this.ledger);
  }

  pass(ms: number): this {
    for (const end = this.now + ms; this.now < end;) {
      const { job, record, world, now } = this;
      const situation = { job, record, upstream: world.upstream ?? [], horizon: Infinity };
      const [step, lookout] = decide(situation, this.#lookout, now);
      this.#lookout = lookout;
      if (step.kind === 'rest') {
        this.#alert(true);
        if (step.until <= now) throw new Error('It would never sleep.');
        this.now = Math.min(step.until, end, judgementAt(job, this.record, true));
      } else if (step.kind === 'retry') this.#attempt(step.interval);
      else if (++this.looks && world.isReady?.(step.interval, now) === false) {
        this.#lookout = afterMiss(lookout, step.interval, false);
      } else {
        this.#lookout = afterHit(job, lookout, step.interval, now);
        this.#attempt(step.interval);
      }
    }
    return this;
  }

  #attempt(interval: Interval): void {
    const earlier = this.attempts.filter((it) => it.interval.start === interval.start).length;
    const fate = this.world.fate?.(interval, earlier) ?? 'done';
    expect([interval.end <= this.now, spanOver(this.ledger, interval)]).toEqual([true, undefined]);
    this.attempts.push({ interval, fate, at: this.now });
    this.record = beforeAttempt(this.record, interval, this.now);
    this.now += 1000;
    if (fate === 'done' || fate === 'dies after its commit') this.ledger = union(this.ledger, [interval]);
    if (fate.startsWith('dies')) return this.restart();
    const outcome: Outcome =
      fate === 'done'
        ? { outcome: 'done', rows: 1, instant: '1' }
        : { outcome: 'failed', problem: { summary: 'It broke.', remedy: 'Mend it.' } };
    this.record = afterAttempt(this.job, this.record, outcome, this.now);
    this.#alert(false);
  }

  #alert(isIdle: boolean): void {
    const { job, now } = this;
    if (now >= judgementAt(job, this.record, isIdle)) [this.record] = judge(job, this.record, now);
    const alerts = postable(this.record, now);
    this.alerts.push(...alerts.map((alert) => ({ ...alert, at: now })));
    this.record = post(this.record, alerts, [], now);
  }
}
