import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { intervalAt, intervalsOf, nameOf } from '../../src/jobs/schedule.js';

const at = (time: string): number => Date.parse(`${time}Z`);

test.each([
  ['@daily', ['2026-03-08', '2026-03-09']],
  ['@weekly', ['2026-03-08']],
  ['@monthly', []],
  ['30 2 * * *', ['2026-03-08T02:30Z', '2026-03-09T02:30Z']],
  ['0 */12 * * MON', ['2026-03-09', '2026-03-09T12:00Z']],
])('%s is in UTC, even where clocks change that night', (schedule, names) => {
  vi.stubEnv('TZ', 'America/New_York');
  const intervals = [...intervalsOf({ schedule, start: at('2026-03-07T12:00') }, -Infinity, at('2026-03-10T00:00'))];
  vi.unstubAllEnvs();
  expect(intervals.map(nameOf)).toEqual(names);
});

test('intervals leave no gap, and each time is in the one that is found for it', () => {
  const schedules = fc.constantFrom('@hourly', '@monthly', '0 0 L * *', '7,31 3-5 1,31 * 2', '0 0 29 2 *');
  fc.assert(
    fc.property(schedules, fc.integer({ min: 1e12, max: 2e12 }), (schedule, time) => {
      const interval = intervalAt({ schedule }, time);
      const [same, next] = intervalsOf({ schedule, start: interval.start }, 0, Infinity);
      expect([interval.start <= time, time < interval.end]).toEqual([true, true]);
      expect([same, next!.start]).toEqual([interval, interval.end]);
    }),
    { seed: 1 },
  );
});
