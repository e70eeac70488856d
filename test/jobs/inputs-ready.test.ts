import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { headKey, readHead } from '../../src/commit/head.js';
import { loadConfig } from '../../src/config/load.js';
import { CLI_FILE } from '../../src/demo/cli.js';
import { whatIsMissing } from '../../src/jobs/inputs/ready.js';
import { runInterval } from '../../src/jobs/run.js';
import type { LakeProgress } from '../../src/pipeline/lake-progress.js';
import { type Outcome, TestPipeline } from '../support/pipeline.js';
import { between, createSite, HOURS, MAY_8 } from './inputs-support.js';

function wait(file: string, ...args: string[]): Promise<Outcome> {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [CLI_FILE, '-c', file, 'wait', ...args], (_, stdout, stderr) =>
      resolve({ code: child.exitCode ?? -1, stdout, stderr }),
    );
    onTestFinished(() => void child.kill('SIGKILL'));
  });
}

test('`wait` wants the whole day before --until, says what is missing, and outlasts an outage', async () => {
  const { file, write, proxy } = await createSite('s3', { partitioning: '@hourly' });
  const day = 'year=2026/month=5/day=8';
  await Promise.all(HOURS.slice(1).map((hour) => write(`${day}/hour=${hour}`)));
  const until = ['hits', '--until', '2026-05-09'];
  const [late, partly, backwards, unknown] = await Promise.all([
    wait(file, ...until, '--timeout', '0s', '--json'),
    wait(file, ...until, '--from', '2026-05-08T01:00', '--timeout', '0s'),
    wait(file, ...until, '--from', '2026-05-09'),
    wait(file, 'hitz', '--until', '2026-05-09'),
  ]);
  expect([late.code, partly.code, backwards.code, unknown.code]).toEqual([1, 0, 2, 2]);
  expect(JSON.parse(late.stdout)).toEqual({
    ...{ input: 'hits', from: '2026-05-08T00:00:00Z', until: '2026-05-09T00:00:00Z', complete: false },
    missing: `The dataset hits has no _SUCCESS in ${day}/hour=0.`,
  });

  // One more than the store tries by itself.
  const outage = { operation: 'list', key: /month=5\/day=8\//, times: 6 } as const;
  const { reached } = proxy.fail(outage, 503, 'SlowDown');
  const waiting = wait(file, ...until, '--timeout', '1m');
  await reached;
  await write(`${day}/hour=0`);
  expect(await waiting).toMatchObject({ code: 0, stderr: expect.stringContaining('Waiting. Cannot list') });
});

test('a table is complete once its watermark has passed and readers see that commit', async () => {
  const sql = 'create table notes (id int primary key); insert into notes values (1)';
  const pipeline = await TestPipeline.create({ sql, tables: { notes: {} } });
  const { store } = pipeline;
  const config = await loadConfig(join(pipeline.folder, 'lakejoin.yaml'));
  const missing = (end: number) => whatIsMissing({ config }, store, 'notes', { start: 0, end });
  const before = Date.now();
  expect(await missing(before)).toBe('The table notes is not loaded yet.');
  await pipeline.sync();
  const after = Date.now() + 1;
  expect(await missing(before)).toBeUndefined();
  expect(await missing(after)).toContain('and not yet up to');

  // The head as a writer leaves it that dies between deciding a commit and placing it.
  const { head } = (await readHead<LakeProgress>(store, config.name))!;
  const commit = 'notes/.hoodie/29990101000000.deltacommit';
  const decided = {
    ...head,
    pending: { staging: 'staging/', data: [], last: [commit] },
    progress: { ...head.progress, watermark: after * 1000 },
  };
  await store.put(headKey(config.name), Buffer.from(JSON.stringify(decided)));
  expect(await missing(before)).toBeUndefined();
  expect(await missing(after)).toContain('readers do not see yet');
  await store.put(commit, Buffer.from('{}'));
  expect(await missing(after)).toBeUndefined();

  // Each table of a topic has a watermark of its own.
  const topics = { ...config, tables: [], topicTables: [{ name: 'notes' }] } as unknown as typeof config;
  const progress = { ...head.progress, format: 1, watermark: 1, tables: { notes: { watermark: before * 1000 } } };
  await store.put(headKey(`${config.name}.topics`), Buffer.from(JSON.stringify({ ...head, progress })));
  expect(await whatIsMissing({ config: topics }, store, 'notes', { start: 0, end: before })).toBeUndefined();
  expect(await whatIsMissing({ config: topics }, store, 'notes', { start: 0, end: after })).toContain('not yet up to');
});

test('a job is complete when its intervals cover one of another schedule, and a job can read its table', async () => {
  const halves = { schedule: '0 6,18 * * *', start: '2026-05-07T18:00', into: 'parts', query: 'select 7 as n' };
  const jobs = { halves: { ...halves, partition_by: ['year', 'month', 'day', 'hour'] } };
  const { config, store, rows } = await createSite('folder', { partitioning: '@daily' }, { jobs });
  const ignore = () => undefined;
  const host = {
    config,
    stop: new AbortController().signal,
    log: { debug: ignore, info: ignore, warn: ignore, error: ignore },
  };
  const run = (start: string, end: string) =>
    runInterval(host, store, { job: config.jobs[0]!, interval: between(start, end), memoryBytes: 1e9 });
  await run('2026-05-07T18:00Z', '2026-05-08T06:00Z');
  await run('2026-05-08T18:00Z', '2026-05-09T06:00Z');
  expect(await whatIsMissing(host, store, 'halves', MAY_8)).toBe(
    'The job halves has not done the interval 2026-05-08T06:00Z.',
  );
  await run('2026-05-08T06:00Z', '2026-05-08T18:00Z');
  expect(await whatIsMissing(host, store, 'parts', MAY_8)).toBeUndefined();
  expect(await whatIsMissing(host, store, 'parts', between('2026-05-07', '2026-05-08'))).toContain('before its first');
  expect(await rows('select hour, n from parts where day = $day')).toEqual([
    [6, 7],
    [18, 7],
  ]);
});
