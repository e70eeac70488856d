/** The command, and both examples as their READMEs run them. */
import { execFile } from 'node:child_process';
import { cp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { shopSql } from '../../src/demo/shop.js';
import { openPipeline } from '../../src/index.js';
import { chooseIntervals, spell } from '../../src/jobs/backfill.js';
import { DuckDBInstance } from '../../src/packages/duckdb.js';
import { temporaryFolder } from '../support/folder.js';
import { readWithHudiRs } from '../support/hudi-rs.js';
import { expectSameRows } from '../support/pipeline.js';
import { createDatabase } from '../support/postgres.js';
import { DAILY, OutputRig, refused, runCli } from './output-rig.js';

const exampleFolder = (name: string) => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));

async function copyExample(name: string, env: object = {}) {
  const folder = await temporaryFolder();
  await cp(exampleFolder(name), folder, { recursive: true, filter: (path) => !/\/(lake|raw|\.lakejoin)$/.test(path) });
  const attempt = (line: string) => runCli(folder, line.split(' '), { ...process.env, ...env });
  const run = async (line: string) => {
    const outcome = await attempt(line);
    expect(outcome.code, outcome.stderr).toBe(0);
    return outcome.stdout;
  };
  return { folder, attempt, run };
}

/** The job's sums, worked out row by row. */
async function previewStats(raw: string): Promise<object[]> {
  const db = await (await DuckDBInstance.create()).connect();
  const requests = await db.runAndReadAll(
    `select to_json(r)::varchar from read_parquet($1, hive_partitioning = true) r`,
    [join(raw, '**/*.parquet')],
  );
  const sums = new Map<string, number>();
  for (const [json] of requests.getRows()) {
    const { analytics, geo, referer_host, year, month, day, ...request } = JSON.parse(json as string);
    const [, version, touch] = /^pv(\d+)(t?)$/.exec(analytics.via ?? '') ?? [];
    const isView = request.is_page_view && request.agent_type === 'user' && [200, 304].includes(request.http_status);
    if (!version || !isView) continue;
    const group = { preview_version: Number(version), device: touch ? 'touch' : 'pointer', country: geo.country };
    const key = JSON.stringify({ ...group, referer_host, year, month, day });
    sums.set(key, (sums.get(key) ?? 0) + request.view_count);
  }
  db.closeSync();
  return Array.from(sums, ([key, sum]) => ({ ...JSON.parse(key), page_views: String(sum) }));
}

test('the example of preview stats sums each day once its 24 hours are complete', async () => {
  const { folder, attempt, run } = await copyExample('preview-stats');
  const generator = join(exampleFolder('preview-stats'), 'generate.mjs');
  await promisify(execFile)(process.execPath, [generator, '4800', '2026-05-28', '2'], { cwd: folder });
  const expected = await previewStats(join(folder, 'raw'));
  expect(expected.length).toBeGreaterThan(50);

  const report = JSON.parse(await run('backfill preview_stats_daily --from 2026-05-28 --to 2026-05-29 --json'));
  expect(report).toMatchObject({
    table: 'preview_stats',
    intervals: [{ start: '2026-05-28T00:00:00.000Z' }, { end: '2026-05-30T00:00:00.000Z' }],
  });
  expect(report.intervals[0].rows + report.intervals[1].rows).toBe(expected.length);
  expectSameRows(await readWithHudiRs(join(folder, 'lake/preview_stats')), expected);
  const trial = await run('backfill preview_stats_daily --from 2026-05-28 --set destination_table=scratch');
  expect(trial).toContain(`2026-05-28: ${report.intervals[0].rows} rows in scratch`);

  await rm(join(folder, 'raw/webrequest/webrequest_source=text/year=2026/month=5/day=29/hour=7/_SUCCESS'));
  const range = 'backfill preview_stats_daily --from 2026-05-28 --to 2026-05-29';
  const [incomplete, dryRun] = await Promise.all([attempt(range), attempt(`${range} --dry-run`)]);
  expect(incomplete).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(/2026-05-29.*hour=7/) });
  expect(dryRun).toMatchObject({ code: 1, stdout: expect.stringMatching(/28: would replace.*\n.*29: cannot.*hour=7/) });
  const [first] = report.intervals;
  expect(await readWithHudiRs(join(folder, 'lake/preview_stats'), { since: report.intervals[1].instant })).toEqual([]);
  expect(await readWithHudiRs(join(folder, 'lake/preview_stats'), { asOf: first.instant })).toHaveLength(first.rows);
});

test("the example of daily revenue gives Postgres's sums, also after a late correction", async () => {
  const database = await createDatabase();
  const { folder, run } = await copyExample('daily-revenue', { DATABASE_URL: database.url });
  const config = await readFile(join(folder, 'lakejoin.yaml'), 'utf8');
  // The name is that of a slot, which the whole server shares.
  await writeFile(join(folder, 'lakejoin.yaml'), config.replace('name: revenue', `name: ${database.name}`));
  const times = await readFile(join(folder, 'sql/order_times.sql'), 'utf8');
  await database.query(`${shopSql('schema')}${shopSql('seed')}${times}`);
  const expectEqual = async () => {
    const expected = await database.query(`
      select 2026 as year, 5 as month, extract(day from ordered_at at time zone 'UTC')::int as day,
             state as customer_state, count(*)::int as orders, sum(order_value::numeric(18, 2))::text as revenue
      from orders join customers using (customer_id) where order_id >= 100 group by 3, 4`);
    expectSameRows(await readWithHudiRs(join(folder, 'lake/daily_revenue')), expected);
    return expected.length;
  };

  await run('resync');
  await run('backfill daily_revenue --from 2026-05-28 --to 2026-05-30');
  expect(await expectEqual()).toBe(9);
  await database.query(`delete from orders where customer_id = 1 and ordered_at < '2026-05-29 00:00Z'`);
  await run('resync');
  await run('backfill daily_revenue --from 2026-05-28');
  expect(await expectEqual()).toBe(8);
});

test('days and times choose the intervals that start in them, both ends included', async () => {
  const job = (await OutputRig.create({ t: { ...DAILY, query: 'select 1' } })).config.jobs[0]!;
  const bound = (text: string) => ({ at: Date.parse(text), isTime: text.includes('T') });
  const choose = (schedule: string, from: string, to = from) => {
    try {
      return chooseIntervals({ ...job, schedule }, bound(from), bound(to), Date.parse('2026-06-10T12:00Z')).map(spell);
    } catch (error) {
      return error;
    }
  };
  expect(choose('@daily', '2026-05-27', '2026-05-29')).toEqual(['2026-05-27', '2026-05-28', '2026-05-29']);
  expect(choose('@hourly', '2026-05-28')).toHaveLength(24);
  expect(choose('@hourly', '2026-05-28T00:00Z')).toEqual(['2026-05-28T00:00Z']);
  expect(choose('@hourly', '2026-06-10T10:00Z', '2026-06-10T11:00Z')).toHaveLength(2);
  expect(choose('@daily', '2026-06-09', '2999-01-01')).toMatchObject(refused(/06-10 of t has not ended/, /06-09/));
  expect(choose('@monthly', '2026-05-28')).toMatchObject(refused(/No interval/, /--from 2026-05-01/));
  expect(choose('@daily', '2026-05-29', '2026-05-28')).toMatchObject(refused(/--to is before/));
});

test('with only jobs in the config, each command covers their tables or says why not', async () => {
  const query = `select if($day = 29, error('no such day'), $n) as n`;
  const rig = await OutputRig.create({ t: { ...DAILY, query, params: { n: '1' } } });
  const cli = (line: string) => rig.cli(...line.split(' '));
  await rig.run('2026-05-28');
  const failed = await cli('backfill t --from 2026-05-28 --to 2026-05-30');
  expect(failed.stdout).toMatch(/^2026-05-28: 1 row in t, at \d{14}\.\n$/);
  expect(failed.stderr).toMatch(/no such day[^]*go on with --from 2026-05-29/);
  expect(failed.code).not.toBe(0);

  const pipeline = await openPipeline(join(rig.folder, 'lakejoin.yaml'));
  expect([pipeline.tables, await pipeline.compact()]).toMatchObject([['t'], [{ table: 't', deletedFiles: 0 }]]);
  expect((await cli('compact --purge')).stdout).toBe('t: no logs to merge; deleted 1 old file.\n');
  expect((await cli('ddl --engine hive')).stdout).toContain(`PARTITION (\`year\` = '2026', \`month\` = '5'`);
  for (const [line, message] of [
    ['backfill t --from 2026-05-28 --set m=1', /no parameter named m/],
    ['backfill t --from 2026-02-30', /--from is not a day/],
    ['verify', /does not apply to t/],
    ['run --once --rebuild t', /lakejoin backfill t/],
  ] as const) {
    expect(await cli(line)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  }
});
