import { expect, test } from 'vitest';
import type { Trial } from '../../bench/lab.js';
import { formatTable } from '../../bench/report.js';
import { percentile } from '../../bench/rows/freshness.js';
import { atLeast, compare, judgeMemory, rateRatio, sideOf } from '../../bench/verdict.js';

function trial(contender: string, times: number[], failure?: string): Trial {
  const scenario = { workload: 'shop', orders: 1e6, transactions: 0, seed: 1, memoryMb: 1000 } as const;
  const runs = times.map((seconds) => ({ load: { seconds, cpuSeconds: seconds / 2, peakBytes: seconds * 1e8 } }));
  return { title: 'Load', scenario, contender, runs, failure };
}

const trials = [
  trial('lakejoin', [9, 2, 4]),
  trial('flink 1s', [5], 'rows missing'),
  trial('flink 5s', [50]),
  trial('flink 15s', [40]),
  trial('flink-to-nowhere', [8]),
];
const side = (contender: string) => sideOf(trials, contender, 'load');

test("a ratio is of medians, against the peer's best trial that passed its check", () => {
  const table = formatTable([
    ...compare('Load', side('lakejoin'), side('flink'), rateRatio, atLeast(10)),
    ...compare('Load', side('lakejoin'), side('flink-to-nowhere'), rateRatio, atLeast(3)),
  ]);

  expect(table).toMatch(/Load +shop 1M +flink 15s +10× +≥ 10× +met +4 \/ 40 +2 \/ 20 +400 \/ 4,000/);
  expect(table).toMatch(/flink-to-nowhere +2× +≥ 3× +MISSED/);
});

test('a peer that did not run gives no verdict', () => {
  expect(compare('Load', side('lakejoin'), side('spark'), rateRatio, atLeast(5))).toEqual([]);
});

test("memory is judged against both the setting and the peer's", () => {
  const verdicts = judgeMemory('Load', side('lakejoin'), side('flink-to-nowhere'));

  expect(verdicts.map(({ value, met }) => [value, met])).toEqual([
    [400, true],
    [0.5, false],
  ]);
});

test('the 99th percentile leaves out only the worst hundredth', () => {
  expect(percentile([...Array(200).keys()].reverse(), 99)).toBe(197);
});
