import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { temporaryFolder } from '../support/folder.js';
import { command, failure, FOLDER, isRunning, MODULE, open, OVERLAPPING, SIMPLE } from './support.js';

const numbers = (length: number) => Array.from({ length }, (_, index) => index);

test('calls start in order, as many at once as allowed, and each gets its own answer', async () => {
  const { call, fn } = open(MODULE, { concurrency: 5 });

  expect(await Promise.all(numbers(40).map((it) => call('wait', 100 - 2 * it, it)))).toEqual(numbers(40));

  expect(fn.totals).toMatchObject({ calls: 40, retries: 0, failures: 0, running: 0 });
  expect(await call('report')).toMatchObject({ started: numbers(40), peak: 5 });
});

test('a call is retried with a backoff that doubles, and then fails with its cause', async () => {
  const { call, fn } = open(MODULE, { retries: 2, backoffMs: 40 });

  const [[first, second, third], failed] = await Promise.all([call('flaky', 2), call('flaky', 3)]);

  expect(second - first).toBeGreaterThan(35);
  expect(third - second).toBeGreaterThan(75);
  expect(failed).toEqual(failure('fetch failed: refused'));
  expect(fn.totals).toMatchObject({ calls: 2, retries: 4, failures: 1, running: 0 });
});

test('a module keeps its places filled while our thread is busy', async () => {
  const file = join(await temporaryFolder(), 'notes');
  const { call } = open(MODULE, { concurrency: 2 });
  await call('note', file);
  const calls = Promise.all(numbers(20).map(() => call('note', file)));
  await new Promise(setImmediate);

  for (const end = Date.now() + 60_000; statSync(file).size < 21 && Date.now() < end;);

  expect(statSync(file).size).toBe(21);
  await calls;
});

test('a module is told of its timeout', async () => {
  const { call } = open(MODULE, { timeoutMs: 500 });

  expect(await call('heed')).toEqual(failure('it timed out after 500 ms'));
  expect(await call('report')).toMatchObject({ aborts: 1 });
});

test('an abort rejects running and waiting calls, and spares those of other callers', async () => {
  const { fn, call } = open(MODULE, { concurrency: 2 });
  const controller = new AbortController();
  await call('pid');
  const aborted = Promise.allSettled(numbers(50).map(() => fn.call('["heed"]', controller.signal)));
  const other = call('wait', 50, 'spared');

  controller.abort('why');

  expect(await aborted).toEqual(numbers(50).map(() => ({ status: 'rejected', reason: 'why' })));
  expect(await other).toBe('spared');
  await expect(fn.call('["pid"]', controller.signal)).rejects.toBe('why');
  expect(await call('report')).toMatchObject({ aborts: 2 });
  expect(fn.totals).toMatchObject({ failures: 0, running: 0 });
});

test('promises that never settle do not pile up: no process holds more than `concurrency`', async () => {
  const file = join(await temporaryFolder(), 'pids');
  const { call } = open(MODULE, { concurrency: 4, timeoutMs: 100 });

  const outcomes = await Promise.all(numbers(12).map(() => call('ignore', file)));

  expect(outcomes).toEqual(numbers(12).map(() => failure('it timed out after 100 ms')));
  const pids = (await readFile(file, 'utf8')).trim().split('\n').map(Number);
  for (const pid of pids) expect(pids.filter((it) => it === pid).length).toBeLessThanOrEqual(4);
  expect(isRunning(pids[0]!)).toBe(false);
});

test('a program may answer out of order, and one slow call does not restart it', async () => {
  const { call } = open(OVERLAPPING, { timeoutMs: 1500 });
  const pid = await call('wait', 0);
  let outcome: unknown;

  void call('wait', 1e6).then((it) => (outcome = it));
  while (!outcome) expect(await Promise.all([call('wait', 40, 'a'), call('wait', 0, 'b')])).toEqual(['a', 'b']);

  expect(outcome).toEqual(failure('it timed out after 1500 ms'));
  expect(await call('wait', 0)).toBe(pid);
});

test('calls that queue in a one-line-at-a-time program do not time out', async () => {
  const { call, logged } = open(SIMPLE, { concurrency: 20, timeoutMs: 1000 });

  expect(await Promise.all(numbers(20).map((it) => call('wait', 150, it)))).toEqual(numbers(20));
  expect(logged).toEqual([]);
});

test('stray prints and stderr go to the log, at a bounded rate', async () => {
  const { call, logged, close } = open(SIMPLE);

  expect(await call('print', 'hello', 1)).toBe(1);
  await expect.poll(() => logged).toContain('hello {"function":"f"}');
  expect(logged.filter((it) => it.includes('answers no call'))).toHaveLength(2);

  expect(await call('print', 'more\n'.repeat(20_000), 2)).toBe(2);
  await close();
  expect(logged.length).toBeLessThan(10_000);
  expect(logged.join()).toContain('Some lines are left out');
});

test("a program runs without a shell, in the config's folder, with our environment", async () => {
  vi.stubEnv('WIKI_TOKEN', 'given');
  const { call } = open(command('python3', 'simple.py', '$HOME; *'));

  expect(await call('surroundings').finally(vi.unstubAllEnvs)).toEqual([['$HOME; *'], FOLDER, '8', 'given']);
});
