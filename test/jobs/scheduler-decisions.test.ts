import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Interval } from '../../src/jobs/attempt.js';
import { intervalsOf, nameOf } from '../../src/jobs/schedule.js';
import { afterDelivery, ALERTS_PER_HOUR, post } from '../../src/jobs/scheduler/alerting.js';
import { DEATHS_PER_FAILURE } from '../../src/jobs/scheduler/history.js';
import { spanOver } from '../../src/jobs/scheduler/spans.js';
import { jobStatus } from '../../src/status/jobs.js';
import { DAY, type Fate, HOUR, jobOf, MINUTE, Model, TODAY } from './scheduler-model.js';

const namesOf = (model: Model): string[] => model.attempts.map(({ interval }) => nameOf(interval));
const dayOf = (text: string): Interval => ({ start: Date.parse(text), end: Date.parse(text) + DAY });
const statusOf = ({ job, record, now }: Model) => jobStatus(job, record, now);
const total = (model: Model, kind: string): number =>
  model.alerts.filter((it) => it.kind === kind).reduce((sum, { count }) => sum + count, 0);

test('whatever fails, waits or dies, each interval that can be done is done once, and each mishap alerts once', () => {
  const fates = fc.array(fc.constantFrom<Fate>('failed', 'failed', 'dies', 'dies after its commit'), { maxLength: 4 });
  // An input is on time, late enough to miss the SLA, or never comes.
  const plan = fc.record({ fates, delay: fc.constantFrom(0, 0, 5 * MINUTE, 50 * MINUTE, Infinity) });
  const restarts = fc.array(fc.integer({ min: 1, max: 40 * MINUTE }), { maxLength: 4 });
  fc.assert(
    fc.property(fc.array(plan, { minLength: 12, maxLength: 12 }), fc.nat(2), restarts, (plans, retries, pauses) => {
      const job = jobOf({ schedule: '*/10 * * * *', start: TODAY, retries, slaMs: 30 * MINUTE });
      const planOf = ({ start }: Interval) => plans[(start - TODAY) / (10 * MINUTE)] ?? { fates: [], delay: 0 };
      const model = new Model(job, {
        isReady: (interval, now) => now >= interval.end + planOf(interval).delay,
        fate: (interval, earlier) => planOf(interval).fates[earlier] ?? 'done',
      });
      for (const ms of pauses) model.pass(ms).restart();
      model.pass(TODAY + 5 * HOUR - model.now);

      const intervals = [...intervalsOf(job, TODAY, TODAY + 2 * HOUR)];
      const expected = intervals.map((interval) => {
        const { fates, delay } = planOf(interval);
        const before = [...fates, 'dies after its commit'].indexOf('dies after its commit');
        const failures = fates.slice(0, before).filter((it) => it === 'failed').length;
        return delay === Infinity ? 'waits' : failures > retries ? 'failed' : 'done';
      });
      const { ledger, record } = model;
      const found = intervals.map((it) =>
        spanOver(ledger, it) ? 'done' : spanOver(record.givenUp, it) ? 'failed' : 'waits',
      );
      expect(found).toEqual(expected);
      expect(total(model, 'failed')).toBe(expected.filter((it) => it === 'failed').length);
      expect(total(model, 'late')).toBe(plans.filter(({ delay }) => delay > 30 * MINUTE).length);
      for (const { interval, at } of model.attempts)
        expect(at).toBeGreaterThanOrEqual(interval.end + planOf(interval).delay);
    }),
    { seed: 9, numRuns: 25 },
  );
});

test('a first catch-up over a year runs in order, alerts no one, and leaves a small record', () => {
  const model = new Model(jobOf({ start: TODAY - 365 * DAY, slaMs: HOUR })).pass(HOUR);
  expect(model.attempts.map(({ interval }) => interval)).toEqual([...intervalsOf(model.job, 0, TODAY)]);
  expect([model.alerts, model.looks]).toEqual([[], 365]);
  expect(JSON.stringify(model.record).length).toBeLessThan(4000);
  expect([model.pass(22 * HOUR).looks, model.pass(HOUR + 1).looks]).toEqual([365, 366]);
});

test('a year without input is one alert and few requests, and holds up neither new intervals nor an old one that comes', () => {
  const ready = new Set(['2026-06-01']);
  const model = new Model(jobOf({ start: TODAY - 365 * DAY, slaMs: HOUR }), { isReady: (it) => ready.has(nameOf(it)) });
  const { looks } = model.pass(23 * HOUR);
  expect(model.alerts).toMatchObject([
    { kind: 'late', count: 364 },
    { kind: 'late', count: 1 },
  ]);
  expect(model.pass(HOUR).looks - looks).toBeLessThan(30 * 60);
  expect(namesOf(model.pass(1))).toEqual(['2026-06-01']);
  ready.add('2025-08-01');
  expect(namesOf(model.pass(20 * MINUTE))).toEqual(['2026-06-01', '2025-08-01']);
});

test('a start decades back on a schedule of minutes asks only about what is open, and what is done upstream', () => {
  const start = TODAY - 10_000 * DAY;
  const upstream = [[{ start, end: TODAY - MINUTE }]];
  const model = new Model(jobOf({ schedule: '* * * * *', start }), { upstream });
  expect(statusOf(model).due).toBe(1000);
  model.backfill({ start, end: TODAY - 3 * MINUTE });
  expect([namesOf(model.pass(HOUR)), model.looks]).toEqual([['2026-05-31T23:57Z', '2026-05-31T23:58Z'], 2]);
});

test('backoff doubles and survives restarts, later intervals go on, and a backfill heals the failure', () => {
  const fate = (interval: Interval): Fate => (nameOf(interval) === '2026-05-29' ? 'failed' : 'done');
  const model = new Model(jobOf(), { fate });
  for (let round = 0; round < 20; round++) model.pass(MINUTE / 2).restart();
  expect(namesOf(model).slice(0, 3)).toEqual(['2026-05-29', '2026-05-30', '2026-05-31']);
  expect(model.attempts.filter((it) => it.fate === 'failed').map(({ at }) => (at - TODAY) / 1000)).toEqual([
    0, 61, 182,
  ]);
  expect([model.alerts.length, statusOf(model).state]).toEqual([1, 'failed']);
  model.backfill(dayOf('2026-05-29'));
  expect([statusOf(model).state, model.record.givenUp]).toEqual(['current', []]);
});

test('a job that always fails or half fails sends few alerts, which count every interval, and its record stays bounded', () => {
  const fate = ({ start }: Interval): Fate => ((start / HOUR) % 2 ? 'failed' : 'done');
  const model = new Model(jobOf({ schedule: '@hourly', start: TODAY - 500 * HOUR, retries: 0 }), { fate });
  expect(model.pass(30 * MINUTE).alerts).toHaveLength(ALERTS_PER_HOUR);
  expect([total(model.pass(HOUR), 'failed'), statusOf(model).failed, model.record.givenUp.length]).toEqual([
    250, 250, 100,
  ]);
  const broken = new Model(jobOf({ start: TODAY - 365 * DAY, retryDelayMs: HOUR }), { fate: () => 'failed' });
  expect(broken.pass(MINUTE).attempts).toHaveLength(8);
});

test('a job that keeps killing the scheduler ends as a failure', () => {
  const model = new Model(jobOf({ start: TODAY - DAY, retries: 1 }), { fate: () => 'dies' }).pass(HOUR);
  expect([model.attempts.length, model.alerts.length]).toEqual([2 * DEATHS_PER_FAILURE, 1]);
});

test('edits run again only what has failed, or what is newly covered', () => {
  const fate = (interval: Interval): Fate => (nameOf(interval) === '2026-05-30' ? 'failed' : 'done');
  const model = new Model(jobOf({ retries: 0, slaMs: DAY }), { fate }).pass(MINUTE);
  const runsAfter = (changes: object): string[] => {
    model.attempts.length = 0;
    model.restart(changes);
    return namesOf(model.pass(MINUTE));
  };
  model.world = {};
  expect(runsAfter({ doc: 'New words.', timeoutMs: DAY })).toEqual([]);
  expect(runsAfter({ query: 'select 2' })).toEqual(['2026-05-30']);
  expect(runsAfter({ start: TODAY - 4 * DAY })).toEqual(['2026-05-28']);
  expect(runsAfter({ schedule: '@hourly' })).toEqual([]);
  expect(runsAfter({ schedule: '0 0 * * 1', start: TODAY - 7 * DAY })).toEqual(['2026-05-25']);
  expect(model.alerts.map(({ kind }) => kind)).toEqual(['failed']);
});

test('each channel has its own delivery, which backs off and ends after three days', () => {
  const alert = {
    kind: 'late',
    count: 1,
    first: dayOf('2026-05-30'),
    last: dayOf('2026-05-30'),
    summary: '',
    remedy: '',
  } as const;
  let record = post(new Model(jobOf()).record, [alert], ['webhook', 'email'], TODAY);
  record = afterDelivery(record, record.outbox[1]!, true, TODAY);
  const times: number[] = [];
  for (let letter; (letter = record.outbox[0]); record = afterDelivery(record, letter, false, letter.at)) {
    expect(letter.channel).toBe('webhook');
    times.push(letter.at - TODAY);
  }
  expect([times.slice(0, 4), Math.floor(times.at(-1)! / DAY)]).toEqual([[0, 1000, 3000, 7000], 3]);
});
