import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { getPriority } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../src/demo/free-port.js';
import { openPipeline } from '../../src/index.js';
import { TestPipeline } from '../support/pipeline.js';
import { PATIENT } from '../support/watch.js';
import { BY_DAY, daysAgo, JobsRig, startHook } from './scheduler-rig.js';

const MARK = 'Zq7marked';
const SUM = 'select sum(amount::int)::int as total from visits';
const ENDLESS = 'select max(hash(n)) % 2 = 0 as is_even from range(1000000000000) r(n)';

const commitsOf = (rig: JobsRig, table: string): number =>
  readdirSync(join(rig.folder, 'lake', table, '.hoodie')).filter((name) => /^\d+\.\w*commit$/.test(name)).length;

/** The processes of this rig's attempts, which are told by the scratch folder that they were given. */
function attemptsOf({ folder }: JobsRig): number[] {
  const isOurs = (id: string): boolean => {
    try {
      return readFileSync(`/proc/${id}/environ`, 'utf8').includes(`TMPDIR=${folder}/`);
    } catch {
      return false;
    }
  };
  return readdirSync('/proc').filter(isOurs).map(Number);
}

test('a chain catches up past a gap and a failure, each of which alerts once, through a kill and a takeover', async () => {
  const [bad, missing, good] = [daysAgo(3), daysAgo(2), daysAgo(1)];
  const hook = await startHook([500]);
  const http = `127.0.0.1:${await freePort()}`;
  const rig = await JobsRig.create({
    alerts: { webhook: `http://${hook.address}/${MARK}` },
    jobs: {
      totals: {
        ...BY_DAY,
        doc: '<b>Sums</b>',
        start: bad,
        query: SUM,
        wait_for: 'visits',
        sla: '1h',
        retries: 1,
        retry_delay: '0s',
      },
      doubled: {
        ...{ ...BY_DAY, start: bad, wait_for: 'totals' },
        query: 'select 2 * total as twice from totals where year = $year and month = $month and day = $day',
      },
    },
  });
  await rig.deliver(bad, MARK);
  await rig.deliver(good, '5');
  const first = rig.start();
  await first.waitFor(
    'both alerts',
    async () => hook.received.length === 2 && !(await rig.record('totals'))!.outbox[0],
  );
  expect(await rig.query('select twice from doubled')).toEqual([{ twice: 10 }]);
  const alerts = hook.received.map(({ body }) => `${body.kind} ${body.intervals} ${body.from.slice(0, 10)}`);
  expect(alerts.sort()).toEqual([`failed 1 ${bad}`, `late 1 ${missing}`]);

  const second = (await rig.elsewhere({ http })).start();
  const get = async (path: string) => (await fetch(`http://${http}${path}`)).text();
  await expect.poll(() => get('/healthz'), PATIENT).toBe('standby\n');
  const [page, metrics, status] = await Promise.all([
    get('/?table=totals'),
    get('/metrics'),
    rig.attempt('status', '--json'),
  ]);
  expect(page).toContain('&#60;b&#62;Sums');
  expect(metrics).toMatch(/lakejoin_job_failed_intervals\{name="totals".*\} 1\n/);
  expect(JSON.parse(status.stdout)).toMatchObject({
    state: 'failing',
    tables: [{ name: 'totals', storage: { partitions: 1 } }, { name: 'doubled' }],
    jobs: [
      { state: 'failed', due: 1, late: 1, firstFailed: bad, waiting: expect.stringContaining('visits') },
      { state: 'waiting', due: 2, runs: [{ interval: good, outcome: 'done', rows: 1 }] },
    ],
  });
  const told = [
    page,
    status.stdout,
    JSON.stringify([hook.received.map(({ body }) => body), await rig.record('totals')]),
  ];
  expect(told.join()).not.toContain(MARK);
  expect(first.output).not.toContain(`/${MARK}`);

  await first.stop('SIGKILL');
  await rig.deliver(missing, '7');
  await rig.deliver(bad, '1');
  expect((await rig.attempt('backfill', 'totals', '--from', bad)).code).toBe(0);
  await expect.poll(() => get('/healthz'), PATIENT).toBe('streaming\n');
  // With a scheduler at work, it waits for that one.
  expect(await rig.attempt('run', '--once')).toMatchObject({ code: 0 });
  expect(await rig.query('select twice from doubled order by 1')).toEqual([{ twice: 2 }, { twice: 10 }, { twice: 14 }]);
  expect([commitsOf(rig, 'totals'), commitsOf(rig, 'doubled'), hook.received.length]).toEqual([3, 3, 2]);
  expect(await second.stop()).toBe(0);
});

test("an attempt gives way and never outlives the service; its death or timeout is a failure, and the service's is not", async () => {
  const job = { ...BY_DAY, start: daysAgo(1), query: ENDLESS, retries: 1, retry_delay: '1h' };
  const rig = await JobsRig.create({ jobs: { heavy: job } });
  const nextAttempt = async (): Promise<number> => {
    await expect.poll(() => attemptsOf(rig).map((id) => getPriority(id)), { ...PATIENT, interval: 50 }).toEqual([10]);
    return attemptsOf(rig)[0]!;
  };
  const first = rig.start();
  await nextAttempt();
  await first.stop('SIGKILL');
  await expect.poll(() => attemptsOf(rig), PATIENT).toEqual([]);

  const second = rig.start();
  process.kill(await nextAttempt(), 'SIGKILL');
  await second.waitFor('the failure', async () => (await rig.record('heavy'))!.runs.length === 2);
  expect((await rig.record('heavy'))!.runs).toMatchObject([
    { outcome: 'failed', attempt: 1, problem: { summary: expect.stringContaining('SIGKILL') } },
    { outcome: 'interrupted', attempt: 1 },
  ]);
  expect(await second.stop()).toBe(0);
  expect(existsSync(join(rig.folder, '.lakejoin/shop.jobs/scratch'))).toBe(false);

  await rig.configure({ jobs: { heavy: { ...job, query: `${ENDLESS} -- edited`, retries: 0, timeout: '1s' } } });
  expect(await rig.attempt('run', '--once')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('heavy has failed for'),
  });
  expect((await rig.record('heavy'))!.runs[0]).toMatchObject({
    problem: { summary: expect.stringContaining('timeout') },
  });
});

test('the library, given an object, runs a job once its table has caught up', async () => {
  const { config, folder } = await TestPipeline.create();
  const count = 'select count(*)::int as orders from enriched_orders';
  const pipeline = await openPipeline({
    ...{ name: config.name, source: config.source, storage: config.storage, tables: config.tables },
    ...{ state: join(folder, 'state'), http: false },
    jobs: { counts: { ...BY_DAY, start: daysAgo(1), wait_for: ['enriched_orders'], query: count } },
  });
  onTestFinished(() => pipeline.stop());
  await pipeline.sync();
  const rows: unknown[] = [];
  for await (const batch of pipeline.query(`select orders > 0 and orders = (${count}) as is_same from counts`)) {
    rows.push(...batch.toArray().map((row) => row.is_same));
  }
  expect([rows, await pipeline.start()]).toEqual([[true], { phase: 'streaming' }]);
});

test('a Spark job that hangs holds up no DuckDB job, and ends with the service', async () => {
  const job = { ...BY_DAY, start: daysAgo(1), query: 'select 1 as n' };
  const rig = await JobsRig.create({
    spark: { submit: './submit' },
    jobs: { slow: { ...job, engine: 'spark' }, quick: { ...job, wait_for: 'visits' } },
  });
  writeFileSync(join(rig.folder, 'submit'), `#!/bin/sh\n: > '${rig.folder}/submitted'\nexec sleep 1000\n`, {
    mode: 0o755,
  });
  const service = rig.start();
  await service.waitFor('Spark started', async () => existsSync(join(rig.folder, 'submitted')));
  await rig.deliver(daysAgo(1), '1');
  await service.waitFor('the other job ran', async () => (await rig.record('quick'))!.done.length > 0);
  expect(await service.stop()).toBe(0);
  expect(await rig.record('slow')).toMatchObject({ runs: [{ outcome: 'interrupted' }], retries: [], running: null });
  await expect.poll(() => attemptsOf(rig), PATIENT).toEqual([]);
});
