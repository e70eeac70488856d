import { expect, test } from 'vitest';
import { TestPipeline } from '../../support/pipeline.js';
import { copyOfT, expectSnapshot, expectStop, expectStreamed, leftovers, loaded, streaming } from './steps.js';

const partition = (name: string, from: number) =>
  `create table ${name} partition of t for values from (${from}) to (${from + 100})`;

/** One partition has its columns in another order, and one is partitioned itself. */
const PARTITIONED = `
  create table t (id int primary key, code int not null, body text) partition by range (id);
  ${partition('t0', 0)};
  create table t1 (body text, code int not null, id int not null);
  alter table t attach partition t1 for values from (100) to (200);
  ${partition('t2', 200)} partition by hash (id);
  create table t2a partition of t2 for values with (modulus 2, remainder 0);
  create table t2b partition of t2 for values with (modulus 2, remainder 1);
  insert into t select g, g, 'row ' || g from generate_series(0, 299, 10) g`;

test('rows are followed within and between partitions, whichever of them have identity full', async () => {
  const pipeline = await loaded({ sql: PARTITIONED, tables: copyOfT() });
  const churn = [
    `update t set body = (select string_agg(md5(g::text), '') from generate_series(1, 400) g) where code % 30 = 0`,
    'update t set id = (id + 101) % 300',
    'update t set code = code + 30',
    'delete from t where id in (select min(id) from t group by id / 100)',
  ];
  await expectStreamed(pipeline, ...churn);
  await expectStreamed(pipeline, 'alter table t replica identity full', ...churn);
  await expectStreamed(
    pipeline,
    'alter table t replica identity default; alter table t1 replica identity full',
    ...churn,
  );

  await expectSnapshot(
    pipeline,
    'replica identity of t',
    'create unique index by_code on t0 (code); alter table t0 replica identity using index by_code',
    'update t set id = id + 5 where id < 90',
    'alter table t0 replica identity default',
  );
  await pipeline.sql('alter table t0 replica identity using index by_code');
  await expectStop(pipeline, 'a partition, t0, that has another replica identity', 'the same replica identity');
});

test('a new empty partition needs no snapshot, nor does a command that comes after it', async () => {
  const pipeline = await loaded({ sql: PARTITIONED, tables: copyOfT() });
  const service = await streaming(pipeline);
  await pipeline.sql(`${partition('t3', 300)}; insert into t values (300, 0, 'new')`);
  await pipeline.caughtUp(service);
  await expectStreamed(pipeline, 'update t set code = 1');
  expect(service.output).not.toMatch(/snapshot/i);
});

test('rows that come or go with a partition, unseen by the stream, lead to a snapshot', async () => {
  const pipeline = await loaded({ sql: PARTITIONED, tables: copyOfT() });
  const gone = 'had a partition detached, truncated or rewritten';
  const attach = (name: string, from: number) =>
    `alter table t attach partition ${name} for values from (${from}) to (${from + 100})`;
  const filled = `create table t3 (like t); insert into t3 values (300, 0, 'attached')`;
  await expectSnapshot(pipeline, 'had a partition attached', `${filled}; ${attach('t3', 300)}`);
  await expectSnapshot(
    pipeline,
    gone,
    'alter table t detach partition t0',
    'delete from t0 where id > 0',
    attach('t0', 0),
  );
  await expectSnapshot(pipeline, gone, 'truncate t2a');
  await expectSnapshot(pipeline, gone, 'alter table t detach partition t1');
  await expectSnapshot(
    pipeline,
    'a partition was dropped or detached',
    partition('t4', 400),
    `insert into t values (400, 0, 'passing')`,
    'drop table t4',
  );
  await expectSnapshot(pipeline, gone, `truncate t; insert into t values (1, 1, 'left')`);
});

test('a partition can be read alone, but not beside its table, whose changes would hide its own', async () => {
  const alone = { alone: { query: 'select * from t0', key: ['id'] } };
  const pipeline = await TestPipeline.create({ sql: PARTITIONED, tables: { ...alone, ...copyOfT() } });
  await expectStop(pipeline, 'both the table t and its partition t0', 'WHERE clause');
  expect(await leftovers(pipeline)).toEqual([]);
  await pipeline.configure({ tables: alone });
  await pipeline.sync();
  await expectStreamed(pipeline, `truncate t0`, 'update t set id = id - 100 where id between 100 and 199');
});
