import { expect, test } from 'vitest';
import { History } from '../../src/status/history.js';
import { formatBytes } from '../../src/status/wording.js';

test('a steady load is drawn level however long the checkpoints are, and what is not known yet is a gap', () => {
  const history = new History(30_000, 0);
  for (let now = 30_000; now <= 90_000; now += 30_000) history.noteCheckpoint(now, 3000);
  const { spanMs, values } = history.throughput(120_000);
  expect(spanMs).toBe(120_000);
  expect(values.map((value) => value && Math.round(value))).toEqual([...Array(45).fill(100), ...Array(15).fill(null)]);
});

test("lag is by the server's clock, and grows for as long as the watermark stands still", () => {
  const history = new History(1000, 0);
  const leadMs = 500_000;
  for (let now = 0; now <= 7_200_000; now += 1000) history.noteWatermark(now, Math.min(now, 5_400_000) + leadMs);
  const { spanMs, values } = history.lag(7_200_000, leadMs);
  expect([spanMs, values[0], values[29], values[44], values[59]].map((it) => Math.round(it!))).toEqual([
    3_600_000, 1, 1, 900, 1800,
  ]);
});

test('a size is rounded before its unit is chosen', () => {
  expect([0, 999, 999_499, 999_500, 12_345e6, -5].map(formatBytes)).toEqual([
    '0 B',
    '999 B',
    '999 kB',
    '1 MB',
    '12.3 GB',
    '0 B',
  ]);
});
