import { request } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { headKey } from '../../src/commit/head.js';
import { loadConfig } from '../../src/config/load.js';
import { SHOP_TABLE } from '../../src/demo/shop.js';
import { createContext } from '../../src/pipeline/context.js';
import type { CopyProgress } from '../../src/pipeline/events.js';
import { perform } from '../../src/pipeline/requests.js';
import type { Survey } from '../../src/status/survey.js';
import { TestPipeline } from '../support/pipeline.js';
import { createDatabase, startPostgres } from '../support/postgres.js';
import { PATIENT, Watch } from '../support/watch.js';
import { RAISE_PRICES, Rig, STAGED } from './faults/rig.js';
import { exited, leftovers, logged } from './postgres/steps.js';

/** It is in every key, value and partition, and in the password. */
const MARK = 'Zq7marked';

async function statusOf(pipeline: TestPipeline): Promise<Survey> {
  return JSON.parse((await pipeline.run('status', '--json')).stdout);
}

async function headText({ store, config }: TestPipeline): Promise<string> {
  return (await store.get(headKey(config.name)))!.body.toString();
}

test('status agrees with Postgres and the files, changes nothing, and says what it can when a part is gone', async () => {
  const server = await startPostgres({ settings: { max_slot_wal_keep_size: '1GB' } });
  const pipeline = await TestPipeline.create({ database: await createDatabase(server) });
  const { store, config } = pipeline;
  expect(await statusOf(pipeline)).toMatchObject({
    state: 'new',
    lease: 'free',
    lag: { seconds: null, bytes: null },
    slot: { health: 'missing' },
    tables: [{ name: SHOP_TABLE, rows: null, storage: null }],
  });
  expect([await store.list(''), await leftovers(pipeline)]).toEqual([[], []]);

  const service = pipeline.start();
  await logged(service, 'Streaming');
  await pipeline.sql(`
    insert into orders (order_id, customer_id, order_value) select n, 1, n from generate_series(100, 199) n;
    delete from orders where order_id = 1; update customers set state = 'ZZ' where customer_id = 2`);
  await pipeline.caughtUp(service);
  const rows = await pipeline.expectEqual();
  await expect.poll(() => statusOf(pipeline), PATIENT).toMatchObject({ state: 'streaming', lease: 'held' });

  await service.stop('SIGKILL');
  await pipeline.sql('create table noise as select generate_series(1, 50000)');
  await expect.poll(async () => (await statusOf(pipeline)).lease, { ...PATIENT, interval: 4000 }).toBe('expired');
  await pipeline.sync();
  await pipeline.sql('insert into noise select * from noise');

  const measure = async (): Promise<Record<string, number>> =>
    (
      await pipeline.sql(
        `select (pg_current_wal_flush_lsn() - $1)::float8 as bytes, (pg_current_wal_lsn() - restart_lsn)::float8 as retained,
                (extract(epoch from now()) - $2::float8 / 1e6)::float8 as seconds from pg_replication_slots`,
        [progress.position, progress.watermark],
      )
    )[0];
  const progress = (await pipeline.progress())!;
  const objects = await store.list('');
  const [before, status, after] = [await measure(), await statusOf(pipeline), await measure()];
  expect(await store.list('')).toEqual(objects);
  expect(before.bytes).toBeGreaterThan(1e6);
  for (const [name, value] of Object.entries({ ...status.lag, retained: status.slot!.retainedBytes })) {
    expect(value, name).toBeGreaterThanOrEqual(before[name]! - 0.1);
    expect(value, name).toBeLessThanOrEqual(after[name]! + 0.1);
  }
  const files = objects.filter(({ key }) => /\.parquet$|\.log\./.test(key));
  const logs = files.filter(({ key }) => key.includes('.log.'));
  const bytesOf = (some: typeof files) => some.reduce((sum, { size }) => sum + size, 0);
  const storage = { files: files.length, bytes: bytesOf(files), logs: logs.length, logBytes: bytesOf(logs) };
  expect(logs).not.toEqual([]);
  expect(status).toMatchObject({
    state: 'stopped',
    problem: null,
    slot: { health: 'ok', active: false, safeBytes: expect.any(Number) },
    tables: [{ rows, storage, instant: (await pipeline.instants()).at(-1) }],
  });

  // As version 0.1 leaves a head: it carries the counts of an earlier checkpoint along, or has none.
  const { report, ...head } = JSON.parse(await headText(pipeline));
  expect(report).toBeDefined();
  head.progress.rows = { checkpoint: 'earlier', counts: { [SHOP_TABLE]: 7 } };
  await store.put(headKey(config.name), Buffer.from(JSON.stringify(head)));
  expect(await statusOf(pipeline)).toMatchObject({ state: 'stopped', tables: [{ rows: null, storage }] });
  expect(await pipeline.sync()).not.toMatch(/snapshot/);

  await server.configure({ max_slot_wal_keep_size: '1MB' });
  await pipeline.sql('select pg_reload_conf()');
  const loseSlot = async () => {
    for (const sql of ['insert into noise values (1)', 'select pg_switch_wal()', 'checkpoint']) await pipeline.sql(sql);
    return (await pipeline.sql('select wal_status from pg_replication_slots'))[0].wal_status;
  };
  await expect.poll(loseSlot, PATIENT).toBe('lost');
  expect((await statusOf(pipeline)).slot).toMatchObject({ health: 'lost' });

  await server.stop();
  const { stdout } = await pipeline.run('status');
  expect(stdout).toMatch(new RegExp(`: stopped\\n.*Watermark.*\\n${SHOP_TABLE} +${rows} .*cannot be reached`, 's'));
});

test('what blocks the pipeline is shown with its remedy, and no key, value, partition or password ever is', async () => {
  const server = await startPostgres({ password: `${MARK}password` });
  const pipeline = await TestPipeline.create({
    database: await createDatabase(server),
    sql: `create table t (id text primary key, code text, part text, amount numeric(5, 2), digits text);
          insert into t values ('${MARK}1', '${MARK}a', '${MARK}p', 1, '1'), ('${MARK}2', '${MARK}b', '${MARK}q', 2, '2')`,
    tables: {
      copied: { query: 'select code, part, amount, digits::int as n from t', key: ['code'], partition_by: ['part'] },
    },
  });
  const watch = await Watch.of(pipeline);
  const service = pipeline.start();
  await watch.reaches('streaming');
  const shown = async () => [
    ...(await Promise.all(['/', '/?table=copied', '/metrics'].map((path) => watch.text(path)))),
    // The list of files that are being published has always been in the head.
    JSON.stringify({ ...JSON.parse(await headText(pipeline)), pending: null }),
  ];

  const blocks = [
    [`amount = 'NaN'`, 't.amount cannot be stored in a row', 'Correct the row in Postgres, or give t.amount'],
    [`amount = 1, digits = '${MARK}'`, 'The query of copied fails on a row.', 'try_cast'],
    [`digits = '1', part = repeat('${MARK}', 40)`, 'partition folder whose name is too long', 'shorten the partition'],
  ] as const;
  for (const [change, summary, remedy] of blocks) {
    const logLength = service.output.length;
    await pipeline.sql(`update t set ${change} where id = '${MARK}1'`);
    await expect.poll(() => headText(pipeline), PATIENT).toContain(summary);
    await expect.poll(() => watch.text('/'), PATIENT).toContain(summary);
    await expect.poll(() => service.output.slice(logLength), PATIENT).toContain(MARK);
    const texts = [...(await shown()), (await pipeline.run('status')).stdout];
    expect(texts.join()).not.toContain(MARK);
    for (const text of [texts[0], texts.at(-1)]) expect(text).toContain(remedy);
    expect(texts.at(-1)).toContain(': blocked\n');
    expect(await watch.metrics()).toMatchObject({ lakejoin_blocked: 1, lakejoin_source_up: 1 });

    await pipeline.sql(`update t set amount = 1, digits = '1', part = '${MARK}p' where id = '${MARK}1'`);
    await watch.reaches('streaming');
    expect((await watch.metrics()).lakejoin_blocked).toBe(0);
    expect(await watch.text('/')).not.toContain('role="alert"');
  }
  expect((await shown()).join()).not.toContain(MARK);

  await pipeline.sql(`update t set code = '${MARK}a'`);
  expect(await exited(service)).toBe(1);
  const failed = await statusOf(pipeline);
  expect(failed).toMatchObject({
    state: 'failing',
    problem: { kind: 'fatal', summary: 'The query of copied gives two rows with one key.' },
  });
  expect(JSON.stringify(failed)).not.toContain(MARK);
  await pipeline.run('compact');
  expect((await statusOf(pipeline)).problem).toEqual(failed.problem);
  await pipeline.sync('update t set code = id');
  expect(await statusOf(pipeline)).toMatchObject({ state: 'stopped', problem: null });
});

test('the service shows its load and its work, asks storage nothing for it, and still sees the slot in an outage', async () => {
  const rig = await Rig.create();
  const { pipeline, s3 } = rig;
  await pipeline.sql(`update customers set state = '${MARK}'`);
  const [{ sourceRows }] = await pipeline.sql(
    'select ((select count(*) from orders) + (select count(*) from customers))::int as "sourceRows"',
  );
  const watch = await Watch.of(pipeline);
  const upload = s3.hold({ key: STAGED });
  const service = pipeline.start();
  await upload.reached;
  expect(await watch.text('/')).toMatch(new RegExp(`First load.*Copied ${sourceRows} rows`));
  expect(await watch.metrics()).not.toHaveProperty('lakejoin_lag_seconds');
  await expect.poll(() => headText(pipeline), PATIENT).toContain('"table":null');
  expect(await statusOf(pipeline)).toMatchObject({ state: 'loading', copy: { rows: sourceRows } });
  upload.release();
  await watch.reaches('streaming');

  const rows = (await pipeline.sql(`${RAISE_PRICES} returning 1`)).length;
  await expect
    .poll(() => watch.metrics(), PATIENT)
    .toMatchObject({
      lakejoin_source_changes_total: rows,
      [`lakejoin_table_rows{table="${SHOP_TABLE}"}`]: rows,
      [`lakejoin_table_logs{table="${SHOP_TABLE}"}`]: 1,
      [`lakejoin_table_written_rows_total{table="${SHOP_TABLE}",operation="insert"}`]: rows,
      [`lakejoin_table_written_rows_total{table="${SHOP_TABLE}",operation="update"}`]: rows,
    });
  const idleSince = Date.now() / 1000;
  await expect
    .poll(async () => (await watch.metrics()).lakejoin_watermark_timestamp_seconds, PATIENT)
    .toBeGreaterThan(idleSince);

  const earlier = s3.requests.length;
  for (let round = 0; round < 10; round++)
    for (const path of ['/', `/?table=${SHOP_TABLE}`, '/metrics']) await watch.text(path);
  const isUpkeep = ({ operation, key }: (typeof s3.requests)[number]) =>
    operation === 'swap' || (operation === 'list' && /\/(requests|staging)\/$/.test(key));
  expect(s3.requests.slice(earlier).filter((it) => !isUpkeep(it))).toEqual([]);

  const ask = (method: string, path: string, host: string) =>
    new Promise((resolve, reject) => {
      const asking = request(watch.url + path, { method, headers: { host } }, (it) => resolve(it.resume().statusCode));
      asking.on('error', reject).end();
    });
  const answers = [
    ['GET', '/', 'localhost:9464', 200],
    ['HEAD', '/metrics', '[::1]:9464', 200],
    ['POST', '/', 'localhost', 405],
    ['GET', '/', 'rebound.example:9464', 403],
    ['GET', '/metrics', 'localhost.rebound.example', 403],
    ['GET', '/', '127.0.0.1.rebound.example', 403],
    ['OPTIONS', '/healthz', 'balancer.example', 200],
    ['GET', '/?table=constructor', 'localhost', 404],
    ['GET', '/%zz', 'localhost', 404],
  ] as const;
  for (const [method, path, host, code] of answers) expect(await ask(method, path, host), `${host}${path}`).toBe(code);

  // The failure names a file in a partition's folder.
  const copies = s3.fail({ operation: 'copy', key: new RegExp(MARK) }, 503);
  await pipeline.sql(RAISE_PRICES);
  await logged(service, MARK);
  expect(await watch.text('/')).toContain('A request to storage failed.');
  expect(await watch.text('/')).not.toContain(MARK);
  copies.release();

  await s3.goDown();
  await pipeline.sql('create table noise as select generate_series(1, 50000)');
  const { code, stdout } = await pipeline.attempt('status', '--json');
  expect([code, JSON.parse(stdout)]).toMatchObject([
    1,
    { state: 'unknown', slot: { health: 'ok' }, unread: [{ part: 'storage' }] },
  ]);
  await expect.poll(async () => (await watch.metrics()).lakejoin_lag_bytes, PATIENT).toBeGreaterThan(1e6);
  expect((await watch.metrics()).lakejoin_slot_retained_bytes).toBeGreaterThan(1e6);
});

test("a load's progress is its share of the rows of all tables", async () => {
  const pipeline = await TestPipeline.create({
    sql: `create table small (id int primary key); insert into small select generate_series(1, 250);
          create table large (id int primary key); insert into large select generate_series(1, 750); analyze small, large`,
    tables: { large: {}, small: {} },
  });
  const config = await loadConfig(join(pipeline.folder, 'lakejoin.yaml'));
  const log = { debug() {}, info() {}, warn() {}, error() {} };
  const context = createContext(config, pipeline.store, log, new AbortController().signal);
  const steps: CopyProgress[] = [];
  context.events.on('copy', (step) => steps.push(step));
  await perform(context, { kind: 'sync', rebuild: [] }, () => undefined);
  expect(steps[0]).toMatchObject({ table: 'small', rows: 0, percent: 0, secondsLeft: null });
  expect(steps.find(({ table }) => table === 'large')).toMatchObject({ rows: 250, percent: 25 });
  expect(steps.at(-1)).toMatchObject({ table: null, rows: 1000 });
});
