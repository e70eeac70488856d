import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../src/config/load.js';
import { checkSparkJob } from '../../src/jobs/spark/check.js';
import { submissionOf } from '../../src/jobs/spark/command.js';
import { temporaryFolder } from '../support/folder.js';

async function configOf(query: string, params: object = {}, rest: object = {}) {
  const file = join(await temporaryFolder(), 'lakejoin.yaml');
  const job = { engine: 'spark', schedule: '@daily', start: '2026-05-28', query, params };
  const datasets = { visits: { url: './visits', partitioning: '@daily' } };
  await writeFile(file, stringify({ name: 'p', storage: { url: './lake' }, datasets, jobs: { job }, ...rest }));
  return loadConfig(file);
}

async function planOf(...args: Parameters<typeof configOf>) {
  const config = await configOf(...args);
  return checkSparkJob(config, config.jobs[0]!);
}

test.each([
  [
    'select * from a, `b` x left join $t on a.k = x.k, VISITS where k in (select k from d order by 1, e)',
    'a b c d visits',
  ],
  ['with a as (select * from a), b (k) as (from a select 1) select * from b, (a join d)', 'a d'],
  ['select * from (with a as (select 1) select * from a) x, a', 'a'],
  ['select extract(day from x), trim(from y), substring(s from $t), x is distinct from y from a', 'a'],
  ['select * from a join b on a.x is not distinct from y, range(3), hive.db.z group by k, l', 'a b'],
  ['select * from a lateral view explode(m) e as k, v', 'a'],
  ['select * from values (1), (x) union all table a', 'a'],
  ["select /*+ broadcast(a) */ 'from x' /* from /* y */ from z */ from a -- , w\n;", 'a'],
])('the tables of %s are found', async (query, names) => {
  const { tables, datasets } = await planOf(query, { t: 'c' });
  expect([...tables, ...datasets.map(({ name }) => name)].join(' ')).toBe(names);
});

test.each([
  ['select 1; select 2', 'more than one statement'],
  ["select r'\\'; drop table a --'", 'more than one statement'],
  ['drop table a', 'not a SELECT'],
  ['! ls', 'not a SELECT'],
  ['with x as (select 1) insert into a select * from x', 'not a SELECT'],
  ["select 'a", 'never closed'],
  ['select 1 /* /* */', 'never closed'],
  ['select $nope', '$nope, which is no parameter'],
  ['select * from $t', 'not the name of a table'],
  ['select 1 as `a;b`', 'in a quoted name'],
])('%s is refused', async (query, words) => {
  await expect(planOf(query, { t: 'a` union select 1 --' })).rejects.toMatchObject({
    kind: 'config',
    message: expect.stringContaining(words),
  });
});

test.each([
  [{ args: ['--conf', 'spark.hadoop.fs.s3a.secret.key=hunter22'] }, 'holds a secret'],
  [{ args: ['--repositories=https://me:hunter22@127.0.0.1/maven'] }, 'holds a secret'],
  [{ conf: { 'spark.driver.extraJavaOptions': '-Dstore.password=hunter22' } }, 'holds a secret'],
  [{ conf: { 'spark.sql.variable.substitute': 'true' } }, 'must be false'],
  [{ conf: { 'fs.s3a.endpoint': 'x' } }, 'would ignore'],
  [{ args: ['--deploy-mode=cluster'] }, '--deploy-mode cluster'],
  [{ master: 'yarn' }, 'cannot reach'],
  [{ args: ['--master', 'yarn'] }, 'cannot reach'],
])('the options %j are refused, and no secret is repeated', async (spark, words) => {
  const error = await planOf('select 1', {}, { spark }).catch((error) => error);
  expect(error.message).toContain(words);
  expect(error.message + error.remedy).not.toContain('hunter22');
});

test("spark-submit gets the user's master, settings and options, and the store's address", async () => {
  const spark = { master: 'yarn', conf: { 'spark.executor.cores': '4' }, args: ['--executor-memory', '8g'] };
  const storage = { url: 's3://lake/silver', endpoint: 'http://127.0.0.1:9000', region: 'eu-west-1' };
  const { args } = submissionOf(await configOf('select 1', {}, { spark, storage }), 'job', '/scratch', '/script.sql');
  for (const words of [
    '--master yarn',
    '--conf spark.executor.cores=4',
    '--executor-memory 8g',
    'fs.s3a.endpoint=http://127.0.0.1:9000',
    'fs.s3a.endpoint.region=eu-west-1',
  ]) {
    expect(args.join(' ')).toContain(words);
  }
});
