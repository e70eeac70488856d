import { symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { freePort } from '../../src/demo/free-port.js';
import { execute } from '../../src/demo/programs.js';
import { SHOP_TABLE, shopSql } from '../../src/demo/shop.js';
import { type Commit, openPipeline } from '../../src/index.js';
import { expectSameRows, TestPipeline } from '../support/pipeline.js';
import { failureOf, openLibrary, Recorder, rowsOf } from './support.js';

const SOON = { timeout: 60_000 };
const COLUMNS = ['customer_name', 'customer_state'];
const ANSWER = `select ${COLUMNS} from (${shopSql(SHOP_TABLE)}) shop`;

test('each commit is announced when it can be read, whatever other listeners and the logger throw', async () => {
  const rig = await TestPipeline.create();
  const log = new Recorder();
  const fail = () => {
    throw new Error('a fault of the caller');
  };
  const pipeline = await openLibrary(rig, {}, { log: Object.assign(log, { info: fail }) });
  const commits: Commit[] = [];
  const reads: Promise<any[]>[] = [];
  pipeline.onCommit(fail);
  pipeline.onCommit(async () => fail());
  pipeline.onCommit((commit) => Object.assign(commit, { table: 'changed' }) && new Promise(() => undefined));
  const unsubscribe = pipeline.onCommit((commit) => {
    commits.push(commit);
    reads.push(rowsOf(pipeline.read(commit.table, { columns: COLUMNS, asOf: commit.instant })));
  });

  expect(await pipeline.start()).toEqual({ phase: 'streaming' });
  const answers = [await rig.sql(ANSWER)];
  await rig.sql("update customers set name = 'Alicia' where customer_id = 1; delete from orders where order_id = 2");
  answers.push(await rig.sql(ANSWER));
  await expect.poll(() => commits.length, SOON).toBe(2);

  expect(commits).toMatchObject([
    { table: SHOP_TABLE, kind: 'changes', inserts: 3, updates: 0, deletes: 0, watermark: expect.any(Date) },
    { table: SHOP_TABLE, kind: 'changes', inserts: 0, updates: 1, deletes: 1 },
  ]);
  expect(commits.map(({ instant }) => instant)).toEqual((await rig.instants()).slice(0, 2));
  for (const [index, answer] of answers.entries()) expectSameRows(await reads[index]!, answer);
  expect(log.messages.filter((message) => message === 'A commit listener failed').length).toBeGreaterThanOrEqual(4);

  await pipeline.compact();
  expect(commits.at(-1)).toMatchObject({ kind: 'compaction', updates: 0 });
  expectSameRows(await rowsOf(pipeline.read(SHOP_TABLE, { columns: COLUMNS, readOptimized: true })), answers[1]!);

  unsubscribe();
  const heard = commits.length;
  await Promise.all([pipeline.finished(), pipeline.stop(), ...reads]);
  expect(pipeline.status).toEqual({ phase: 'stopped' });
  await rig.sql('update orders set order_value = 7');
  await pipeline.sync();
  await rig.expectEqual();
  expect(commits).toHaveLength(heard);
  expect(await pipeline.compact({ tables: [SHOP_TABLE] })).toMatchObject([{ table: SHOP_TABLE, groups: 2, logs: 2 }]);
});

test('pipelines share a process, and a second one on the same state folder waits and takes over without a snapshot', async () => {
  const [rig, otherRig] = [await TestPipeline.create(), await TestPipeline.create()];
  const log = new Recorder();
  const [first, other] = [await openLibrary(rig), await openLibrary(otherRig)];
  await Promise.all([first.start(), other.start()]);
  await symlink(join(rig.folder, '.lakejoin'), join(rig.folder, 'link'));
  const second = await openLibrary(rig, { state: join(rig.folder, 'link') }, { log });

  expect(await second.start()).toEqual({ phase: 'standby' });

  await rig.sql('insert into orders values (4, 42, 1)');
  await otherRig.sql('delete from orders where order_id = 1');
  await Promise.all([first.sync(), other.sync()]);
  expect([await rig.expectEqual(), await otherRig.expectEqual()]).toEqual([4, 2]);
  expect([first, second, other].map(({ status }) => status.phase)).toEqual(['streaming', 'standby', 'streaming']);

  await first.stop();
  await rig.sql('insert into orders values (5, 43, 2)');
  await expect.poll(() => rig.expectEqual(), SOON).toBe(5);
  expect(log.messages).toContain('Streaming');
  expect(log.messages).not.toContain('Taking a snapshot');
  expect(await first.start()).toEqual({ phase: 'standby' });
});

test('a failure at the start rejects start, and a later one finished and stop', async () => {
  const rig = await TestPipeline.create();
  const nowhere = await openLibrary(rig, {
    source: { postgres: `postgres://u:secret@127.0.0.1:${await freePort()}/x` },
  });
  const refusal = await failureOf(nowhere.start());
  expect(refusal).toMatch(/^unavailable: .*127\.0\.0\.1/);
  expect(refusal).not.toContain('secret');
  expect(nowhere.status).toEqual({ phase: 'stopped' });

  const pipeline = await openLibrary(rig);
  const abandoned = pipeline.start();
  await pipeline.stop();
  expect(await abandoned).toEqual({ phase: 'stopped' });
  expect(await failureOf(pipeline.compact({ tables: ['nothing'] }))).toMatch(/^config: .*no table named nothing/);
  await pipeline.start();
  expect(await failureOf(pipeline.start())).toMatch(/^config: .*has been started/);
  expect(await failureOf(pipeline.sync({ rebuild: [SHOP_TABLE] }))).toMatch(/^config: .*while the service runs/);

  await rig.store.put(`${SHOP_TABLE}/.hoodie/29990101000000000.commit`, Buffer.from('{}'));
  await rig.sql('update orders set order_value = 1');

  expect(await failureOf(pipeline.finished())).toMatch(/^fatal: .*written by someone else/);
  expect(pipeline.status).toMatchObject({ phase: 'failed', error: { kind: 'fatal' } });
  expect(await failureOf(pipeline.stop())).toMatch(/^fatal: .*written by someone else/);
  expect(pipeline.status).toEqual({ phase: 'stopped' });
});

test('a row that cannot be stored makes start give the reason, and the service goes on once it is corrected', async () => {
  const rig = await TestPipeline.create({
    sql: "create table t (id int primary key, amount numeric(5, 2)); insert into t values (1, 1), (2, 'NaN')",
    tables: { t: {} },
  });
  const pipeline = await openLibrary(rig);

  expect(await pipeline.start()).toMatchObject({ phase: 'blocked', error: { kind: 'blocked' } });

  await rig.sql('update t set amount = 2 where id = 2');
  await expect.poll(() => pipeline.status, SOON).toEqual({ phase: 'streaming' });
  await rig.expectEqual();
});

test("an object meets a file's checks, and its text is not searched for variables", async () => {
  const config = { name: 'shop', source: { postgres: 'postgres://h/d' }, storage: { url: 'lake' }, tables: { t: {} } };
  const refusal = (changes: object) => failureOf(openPipeline({ ...config, ...changes }));

  expect(await refusal({ chekpoint: '1s' })).toMatch(/^config: In the config: chekpoint .* key is checkpoint/);
  expect(await refusal({ checkpoint: 30 })).toMatch(/checkpoint is not a duration/);
  expect(await refusal({ tables: { t: { query: 'select 1' } } })).toMatch(/tables\.t\.key is missing/);
  expect(await refusal({ memory: 1n })).toMatch(/^config: The config is not plain data/);
  expect(await failureOf(openPipeline(undefined as never))).toMatch(/name is missing/);
  expect(await failureOf(openPipeline(new URL('absent.yaml', import.meta.url)))).toMatch(/absent\.yaml does not exist/);
  const text = '${HOME} $${HOME} ${';
  expect(await refusal({ tables: { t: { file: text } } })).toContain(join(process.cwd(), text));
});

test('the library leaves its process as it found it, and lets it end', async () => {
  const rig = await TestPipeline.create({ storage: 'minio', config: { http: '127.0.0.1:${PORT:-1}' } });
  const host = fileURLToPath(new URL('host.mjs', import.meta.url));

  const { stdout, stderr } = await execute(process.execPath, [host, String(await freePort())], { cwd: rig.folder });

  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toEqual({
    ready: [200, 200],
    rows: 3 * 12,
    signals: [],
    exitListeners: 0,
    hasNewNavigator: false,
    handles: [],
    files: [],
  });
});
