import { expect, onTestFinished, test } from 'vitest';
import { checkTable } from '../../bench/check.js';
import { measure } from '../../bench/measure.js';
import { formatResult } from '../../bench/report.js';
import { Rig } from '../../bench/rig.js';
import { ShopWorkload } from '../../bench/shop-workload.js';
import { execute } from '../../src/demo/programs.js';

test('the benchmark runs both races and checks their tables', async () => {
  const { stdout } = await execute('npx', ['tsx', 'bench/main.ts', '--quick', '--orders=1k']);

  expect(stdout).toMatch(/First load: 1,000 rows[^]*× the rate of psql/);
  expect(stdout).toMatch(/Catch-up: 2,000 changes[^]*× the rate of pg_recvlogical/);
  expect(stdout).toContain('the table equalled');
});

test('a table with one stale value fails the check', async () => {
  const rig = await Rig.start((cleanUp) => onTestFinished(async () => void (await cleanUp())));
  await new ShopWorkload(100, 1).load(rig.client);
  await measure(rig.lakejoin('stale', 'run', '--once'));

  await rig.client.query('update orders set order_value = order_value + 1e-9 where order_id = 7');

  await expect(checkTable(rig, 'stale')).rejects.toThrow('1 rows missing, 1 extra');
});

test('the report gives medians and their ratio', () => {
  const usage = (seconds: number) => ({ seconds, cpuSeconds: seconds / 2, peakBytes: seconds * 1e8 });
  const pairs = [9, 2, 4].map((seconds) => ({ lakejoin: usage(seconds), limit: usage(1) }));

  const report = formatResult({ title: 'Load', limitName: 'psql', count: 8000, unit: 'rows', pairs });

  expect(report).toMatch(/lakejoin +4\.00 +2,000 +2\.00 +400 +9\.00 2\.00 4\.00/);
  expect(report).toContain('0.25× the rate of psql');
});
