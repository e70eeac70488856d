import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Lakejoin } from '../../bench/lakejoin.js';
import { Rig } from '../../bench/rig.js';
import { execute } from '../../src/demo/programs.js';
import { temporaryFolder } from '../support/folder.js';

test('the benchmark judges a catch-up, checks its table, and saves what MinIO counted', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'lakejoin-bench-test-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const file = join(folder, 'bench.json');
  const options = ['--quick', '--orders=200', '--rows=catch-up', '--peers=postgres', `--json=${file}`];

  const { stdout } = await execute(process.execPath, ['--import=tsx', 'bench/main.ts', ...options]);

  expect(stdout).toMatch(/Catch-up: rate +shop 200 +pg_recvlogical +[\d.]+× +≥ 1× +(met|MISSED)/);
  expect(stdout).toContain('the table equalled');
  const { load, 'catch-up': catchUp } = JSON.parse(await readFile(file, 'utf8')).trials[0].runs[0];
  for (const sample of [load, catchUp]) {
    for (const figure of ['cpuSeconds', 'peakBytes', 'requests', 'bytesWritten']) {
      expect(sample[figure], figure).toBeGreaterThan(0);
    }
  }
});

test("the benchmark checks a job's result, and counts its reads of other days", async () => {
  const file = join(await temporaryFolder(), 'bench.json');
  const options = ['--rows=job', '--requests=10k', '--runs=1', '--peers=none', `--json=${file}`];

  const { stdout } = await execute(process.execPath, ['--import=tsx', 'bench/main.ts', ...options]);

  expect(stdout).toMatch(/reads of other days' files +preview-stats 10K +0 +≤ 0 +met/);
  expect(JSON.parse(await readFile(file, 'utf8')).trials[0].runs[0].job.bytesRead).toBeGreaterThan(0);
});

test('one stale value in any table of a workload fails the check', async () => {
  const shape = { key: 'composite', tables: 2, partitions: 2, commitsEachRow: true } as const;
  const scenario = {
    workload: 'shop',
    orders: 200,
    transactions: 2,
    seed: 1,
    memoryMb: 1000,
    shape,
    delayMs: 1,
  } as const;
  await Rig.use(scenario, new AbortController().signal, async (rig) => {
    const lakejoin = new Lakejoin(rig);
    expect((await rig.writeChanges()).rows).toBe(200);
    await lakejoin.load();

    await rig.client.query('update orders_1 set order_value = -1 where ctid = (select min(ctid) from orders_1)');

    await expect(lakejoin.check()).rejects.toThrow('1 rows missing, 1 extra');
  });
});
