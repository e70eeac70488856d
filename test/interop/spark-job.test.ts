/** `engine: spark`, with a local Spark. Each start of its JVM is costly, so one query asks everything. */
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { ListObjectsV2Command, PutObjectCommand } from '@aws-sdk/client-s3';
import { expect, onTestFinished, test, vi } from 'vitest';
import { s3Client } from '../../scripts/private-minio.js';
import { execute } from '../../src/demo/programs.js';
import { Database } from '../../src/duckdb/database.js';
import { literal } from '../../src/duckdb/quote.js';
import { openStore } from '../../src/storage/open.js';
import { mavenJar, pythonPackage } from '../support/engines/install.js';
import { FaultyS3 } from '../support/faulty-s3.js';
import { temporaryFolder } from '../support/folder.js';
import { createBucket } from '../support/minio.js';
import { expectSameRows, TestPipeline } from '../support/pipeline.js';

const DAY = ['--from', '2026-05-28'];
const NOTE = "it's \\'; drop table x; -- ${env:HOME} $year `é😀`\n--";

const SITES = `
  create table sites (host text primary key, owner text, fee numeric(8, 2), joined timestamptz);
  insert into sites select 'site-' || n || '.example.com', 'owner ' || n % 3, n * 1.25,
                           timestamptz '1500-01-01 12:00:00.123456Z' + n * interval '20 years'
  from generate_series(0, 49) n`;

/** The two dialects differ only in how a string and a name are quoted. */
const queryWith = (string: string, name: string) => `
  -- Not a $parameter; nor's this \${one}
  with hits as (
    select referer_host, hour, view_count, requested_at from $source_table
    where webrequest_source = 'text' and day = $day and hour >= $first_hour and analytics['https'] = '1' and http_status = 200
      and requested_at >= $interval_start and requested_at < $interval_end
  )
  select host, owner, fee, joined, views, first_hour, ${name} as one,
         $note as note, ${string} as words, $interval_end as ended, /* $no; */ $rate * fee as charged,
         (select max(snapshot || '/' || cast(price as string)) from prices) as price,
         (select count(*) from refunds) as refunds
  from sites s
  join (select referer_host, cast(sum(view_count) as bigint) as views, min(hour) as first_hour
        from hits group by referer_host) h on h.referer_host = s.host
  join (select 1 as ${name}) o on true;`;

const QUERIES = {
  duckdb: queryWith(`'$year \${env:HOME}; é\n-- \\d''s'`, `"it's é $year"`),
  spark: queryWith(`'$year \${env:HOME}; é\n-- ' r"\\d's"`, "`it's é $year`"),
};

async function localSpark(...jars: string[]) {
  const home = join(await pythonPackage('pyspark', '3.5.10'), 'pyspark');
  const paths = await Promise.all(jars.map((jar) => mavenJar(...(jar.split(':') as [string, string, string]))));
  vi.stubEnv('SPARK_HOME', home).stubEnv('SPARK_LOCAL_IP', '127.0.0.1');
  vi.stubEnv('TZ', 'America/Los_Angeles').stubEnv('LC_ALL', 'C');
  onTestFinished(() => void vi.unstubAllEnvs());
  // These only shorten a brief run.
  const java = '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djol.skipHotspotSAAttach=true -Djol.skipDynamicAttach=true';
  return {
    submit: join(home, 'bin/spark-submit'),
    master: 'local[2]',
    args: ['--driver-java-options', java, ...(paths.length > 0 ? ['--jars', paths.join()] : [])],
    conf: { 'spark.ui.enabled': 'false', 'spark.driver.host': '127.0.0.1', 'spark.sql.shuffle.partitions': '2' },
  };
}

/** Three days of requests, a monthly snapshot in files with awkward names, and a day without a file. */
async function writeDatasets(): Promise<string> {
  const folder = await temporaryFolder();
  const generator = resolve('examples/preview-stats/generate.mjs');
  await execute(process.execPath, [generator, '7200', '2026-05-27', '3', join(folder, 'webrequest')]);
  const db = await Database.open({ scratch: folder, memoryBytes: 2e8 });
  const partition = async (path: string, files: Record<string, string>) => {
    await mkdir(join(folder, path), { recursive: true });
    for (const [name, sql] of Object.entries(files))
      await db.run(`copy (${sql}) to ${literal(join(folder, path, name))} (format parquet)`);
    for (const name of ['_SUCCESS', '000001_0']) await writeFile(join(folder, path, name), '');
  };
  await partition('prices/snapshot=2026-5', {
    'a.parquet': 'select 1 as price',
    "b, {it's} [1];.parquet": 'select 2 as price',
  });
  await partition('prices/snapshot=2026-06', { 'a.parquet': 'select 3 as price' });
  await partition('refunds/year=2026/month=05/day=27', { 'a.parquet': 'select 1 as amount' });
  await partition('refunds/year=2026/month=05/day=28', {});
  db.close();
  return folder;
}

test("Spark's result for a table with logs and three datasets on S3 is DuckDB's, and it leaves nothing behind", async () => {
  const [spark, minio, datasets] = await Promise.all([
    localSpark(
      'org.apache.hudi:hudi-spark3.5-bundle_2.12:0.15.0',
      'org.apache.hadoop:hadoop-aws:3.3.4',
      'com.amazonaws:aws-java-sdk-bundle:1.12.262',
    ),
    createBucket(),
    writeDatasets(),
  ]);
  const [proxy, client, Bucket] = [await FaultyS3.start(minio), s3Client(minio), minio.bucket];
  const store = await openStore({ kind: 's3', bucket: Bucket, prefix: 'raw/', endpoint: minio.endpoint });
  onTestFinished(() => void [store.close(), client.destroy()]);
  for (const entry of await readdir(datasets, { recursive: true, withFileTypes: true })) {
    const file = join(entry.parentPath, entry.name);
    if (entry.isFile()) await store.upload(relative(datasets, file), file);
  }
  for (const [engine, query] of Object.entries(QUERIES)) await writeFile(join(datasets, `${engine}.sql`), query);
  const job = (engine: 'duckdb' | 'spark') => ({
    ...{ engine, file: join(datasets, `${engine}.sql`), schedule: '@daily', start: '2026-05-28' },
    params: { source_table: 'webrequest', first_hour: 20, rate: '0.5', note: 'usual', destination: `by_${engine}` },
    into: '$destination',
    partition_by: ['year', 'month', 'day'],
  });
  const pipeline = await TestPipeline.create({
    sql: SITES,
    tables: { sites: { query: 'select * from sites', key: ['host'], partition_by: ['owner'] } },
    config: {
      storage: { url: `s3://${Bucket}/lake`, endpoint: proxy.endpoint },
      datasets: {
        webrequest: {
          url: `s3://${Bucket}/raw/webrequest`,
          partitioning: '@hourly',
          where: { webrequest_source: 'text' },
        },
        prices: { url: `s3://${Bucket}/raw/prices`, partitioning: '@monthly' },
        refunds: { url: join(datasets, 'refunds'), partitioning: '@daily' },
      },
      spark: {
        ...spark,
        conf: {
          ...spark.conf,
          // Only this secret lets Spark in, which proves that it arrives, also beside one with quotes.
          [`spark.hadoop.fs.s3a.bucket.${Bucket}.aws.credentials.provider`]:
            'org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider',
          [`spark.hadoop.fs.s3a.bucket.${Bucket}.secret.key`]: '${AWS_SECRET_ACCESS_KEY}',
          'spark.unused.token': `it's "quoted"`,
        },
      },
    },
  });
  vi.stubEnv('SPARK_SUBMIT_OPTS', '-Dspark.hadoop.fs.s3a.secret.key=wrong');
  await pipeline.sync();
  await pipeline.sync("update sites set fee = 0 where owner = 'owner 1'; delete from sites where host like 'site-1%'");
  expect((await pipeline.files('sites')).some((path) => path.includes('.log.'))).toBe(true);
  // Only now, or those runs would have run the jobs too.
  await pipeline.configure({ jobs: { duckdb_job: job('duckdb'), spark_job: job('spark') } });
  const scratch = `lake/.lakejoin/${pipeline.config.name}.spark/`;
  const [killed, running] = [`${scratch}1000-killed/`, `${scratch}${Date.now() + 1e9}-running/part-0.parquet`];
  for (const Key of [`${killed}_temporary/0/`, `${killed}part-0.parquet`, running]) {
    await client.send(new PutObjectCommand({ Bucket, Key, Body: Buffer.alloc(0) }));
  }
  const backfill = (engine: string) =>
    pipeline.run('backfill', `${engine}_job`, ...DAY, '--set', `note=${NOTE}`, `destination=trial_${engine}`);
  await backfill('duckdb');
  const [filesBefore, requestsBefore] = [await readdir(pipeline.folder), proxy.requests.length];

  const { stderr } = await backfill('spark');

  const requests = proxy.requests.slice(requestsBefore);
  const rows = await pipeline.query('from trial_spark');
  expectSameRows(rows, await pipeline.query('from trial_duckdb'));
  expect(rows.length).toBeGreaterThan(30);
  expect(rows[0]).toMatchObject({
    note: NOTE,
    words: "$year ${env:HOME}; é\n-- \\d's",
    price: '2026-05/2',
    refunds: 0,
    day: 28,
  });

  const reads = (folder: RegExp) => requests.filter(({ method, key }) => method === 'GET' && folder.test(key)).length;
  expect(reads(/day=2[79]|2026-06/)).toBe(0);
  // Of an hour that a parameter rules out, only the footer is read.
  expect(reads(/hour=19\/part/)).toBeLessThan(reads(/hour=20\/part/));
  expect(
    requests.filter(({ method, key }) => !['GET', 'HEAD'].includes(method) && /^(raw|lake\/sites)\//.test(key)),
  ).toEqual([]);
  const left = await client.send(new ListObjectsV2Command({ Bucket, Prefix: scratch }));
  expect(left.Contents!.map(({ Key }) => Key)).toEqual([running]);
  expect(await readdir(pipeline.folder)).toEqual(filesBefore);
  expect(stderr).not.toContain(minio.env.AWS_SECRET_ACCESS_KEY);
});

test("a mistake in the query is told in Spark's words, with the job's line number", async () => {
  const job = {
    engine: 'spark',
    schedule: '@daily',
    start: '2026-05-28',
    query: "-- One\nselect 'a\nb', $year,\nnope",
  };
  const pipeline = await TestPipeline.create({ config: { jobs: { job }, spark: await localSpark() } });

  const { code, stderr } = await pipeline.attempt('backfill', 'job', ...DAY);

  expect(code).toBe(2);
  expect(stderr).toMatch(/Spark refused the job's query.*UNRESOLVED_COLUMN.*`nope`.*line 4 .*\n.*Spark's dialect/);
});
