import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Finding } from '../../src/setup/findings.js';
import { BY_DAY, daysAgo, JobsRig, startHook } from './scheduler-rig.js';

const JOB = { ...BY_DAY, start: daysAgo(2), wait_for: 'visits', query: 'select count(*) as n from visits' };

function linesOf(stdout: string, wanted: Finding['status']): string[] {
  const findings: Finding[] = JSON.parse(stdout).findings;
  return findings.filter(({ status }) => status === wanted).map(({ subject, message }) => `${subject}: ${message}`);
}

test('check --offline needs no server and no secret, and finds the mistakes of every kind of query at once', async () => {
  const rig = await JobsRig.create({
    source: { postgres: '${UNSET_DATABASE_URL}' },
    kafka: { brokers: '127.0.0.1:1', sasl: { mechanism: 'plain', username: 'me', password: '${UNSET_PASSWORD}' } },
    alerts: { webhook: '${UNSET_WEBHOOK}' },
    topics: { edits: { columns: { id: 'BIGINT' } }, copies: null },
    streams: { copies: { query: 'select id from edits' } },
    tables: { orders: null, pages: { from: 'edits', key: 'id', order_by: 'id' } },
    jobs: { counts: JOB },
  });
  expect(await rig.attempt('check', '--offline')).toMatchObject({ code: 0, stderr: '' });

  await rig.configure({
    streams: { copies: { query: 'select nope from edits' } },
    tables: { orders: { query: 'selec 1', key: 'id' }, pages: { from: 'edits', key: 'nokey', order_by: 'id' } },
    jobs: {
      hasty: { ...JOB, query: 'select count(*) as n from visits, orders' },
      unbound: { ...JOB, query: 'select $nothing as n from visits' },
      lost: { ...JOB, query: 'select count(*) as n from visit' },
      crowded: { ...JOB, schedule: '@hourly' },
      early: { ...JOB, start: daysAgo(9), wait_for: ['visits', 'hasty'] },
    },
  });
  const { code, stdout } = await rig.attempt('check', '--offline', '--json');
  const problems = [/^queries.*orders/, /^queries.*nokey/, /^streams.*nope/s, /hasty reads orders but does not wait/];
  problems.push(/unbound.*\$nothing/, /lost.*visit/, /crowded would replace each other/);
  expect([code, linesOf(stdout, 'problem')]).toEqual([2, problems.map((it) => expect.stringMatching(it))]);
  expect(linesOf(stdout, 'warning')).toEqual([expect.stringContaining('early starts at')]);
  expect(['lake', '.lakejoin'].filter((name) => existsSync(join(rig.folder, name)))).toEqual([]);
});

test("check looks at datasets, jobs' folders and alerts' settings, and sends nothing", async () => {
  const hook = await startHook();
  const rig = await JobsRig.create({ alerts: { webhook: `http://${hook.address}` }, jobs: { counts: JOB } });
  await rig.deliver(daysAgo(1), '1');
  const sound = await rig.attempt('check', '--json');
  const subjects = linesOf(sound.stdout, 'ok').map((line) => line.split(':')[0]);
  expect([sound.code, subjects, hook.received]).toEqual([
    0,
    ['storage', 'lake', 'datasets', 'jobs', 'alerts', 'state'],
    [],
  ]);

  await mkdir(join(rig.folder, 'lake/counts/.hoodie'), { recursive: true });
  await writeFile(join(rig.folder, 'lake/counts/.hoodie/hoodie.properties'), 'hoodie.table.version=99');
  await rig.configure({
    alerts: { webhook: '${UNSET_WEBHOOK}' },
    datasets: { visits: { url: './void', partitioning: '@daily' } },
  });
  const { code, stdout } = await rig.attempt('check', '--json');
  const problems = [/^lake.*counts/, /^alerts.*UNSET_WEBHOOK/].map((it) => expect.stringMatching(it));
  expect([code, linesOf(stdout, 'problem')]).toEqual([2, problems]);
  expect(linesOf(stdout, 'warning')).toEqual([expect.stringMatching(/^datasets.*visits/)]);
});
