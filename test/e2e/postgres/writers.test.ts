import { expect, test } from 'vitest';
import { TestPipeline } from '../../support/pipeline.js';
import { createDatabase, startPostgres } from '../../support/postgres.js';
import {
  asOrdinaryRole,
  commit,
  copyOfT,
  exited,
  expectSnapshot,
  expectStop,
  leftovers,
  loaded,
  loadedOn,
  logged,
  streaming,
  until,
} from './steps.js';

const NO_IDENTITY = 'no primary key that can serve as its replica identity';

test('a table that cannot be followed is refused before anything is published', async () => {
  const pipeline = await TestPipeline.create({ sql: 'select', tables: copyOfT() });
  const keyed = 'create table t (id int primary key)';
  const tables = [
    ['create table t (id int)', NO_IDENTITY, 'primary key'],
    [`${keyed}; alter table t replica identity nothing`, NO_IDENTITY, 'default or full'],
    ['create table t (id int primary key deferrable)', NO_IDENTITY, 'not deferrable'],
    [
      'create table t (id int primary key deferrable); alter table t replica identity full',
      NO_IDENTITY,
      'not deferrable',
    ],
    ['create unlogged table t (id int primary key)', 'is unlogged', 'set logged'],
    [`${keyed}; create table child () inherits (t)`, 'has inheritance children', 'UNION ALL'],
  ] as const;
  for (const [sql, cause, remedy] of tables) {
    await pipeline.sql(`drop table if exists t cascade; ${sql}`);
    await expectStop(pipeline, cause, remedy);
    expect(await leftovers(pipeline)).toEqual([]);
  }
});

test('a role that lacks a right, or from which rows are hidden, is refused and leaves nothing behind', async () => {
  const pipeline = await TestPipeline.create();
  const role = await asOrdinaryRole(pipeline, ['customers']);
  await pipeline.sql(`grant select on orders to ${role}`);
  await expectStop(pipeline, 'must be owner of table orders', 'to own the tables');
  expect(await leftovers(pipeline)).toEqual([]);

  await pipeline.sql(`
    alter table orders owner to ${role}, enable row level security, force row level security;
    create policy few on orders using (order_id = 1)`);
  await expectStop(pipeline, 'row-level security', 'BYPASSRLS');
  await expectSnapshot(pipeline, 'first load', `alter role ${role} bypassrls`);
});

test('writes to a table that loses its key work again long before the next checkpoint', async () => {
  const pipeline = await loaded({ config: { checkpoint: '1h' } });
  await pipeline.sql('update orders set order_value = 1');
  const service = await streaming(pipeline);
  await logged(service, 'Checkpoint');
  // The lock of an index that is being built for the new key must not hold us up.
  const builder = await pipeline.database.connect();
  await builder.query(
    'alter table orders drop constraint orders_pkey; commit; begin; lock orders in share update exclusive mode',
  );
  await logged(service, 'lost its replica identity');
  await pipeline.sql('delete from orders where order_id = 1');
  await builder.query('commit');
  await service.stop('SIGKILL');

  await expectStop(pipeline, NO_IDENTITY, 'primary key');
  await expectSnapshot(pipeline, 'has another key', 'alter table orders add primary key (order_id)');
});

test('lakejoin will not be a synchronous standby', async () => {
  const pipeline = await loadedOn(await startPostgres(), { config: { checkpoint: '1h' } });
  const standbys = (names: string) =>
    commit(pipeline, `alter system set synchronous_standby_names = '${names}'`, 'select pg_reload_conf()');
  const service = await streaming(pipeline);
  await standbys('any 1 (*)');
  expect(await exited(service)).toBe(1);
  expect(service.output).toContain('commits in Postgres could wait for lakejoin');
  await standbys('replica, "LakeJoin"');
  await expectStop(pipeline, 'could wait for lakejoin', 'real standbys by name');
  await standbys('replica');
  await pipeline.sync();
});

test('a copy gives way to a TRUNCATE, behind which every write would wait, and starts again', async () => {
  const database = await createDatabase(await startPostgres());
  const pipeline = await TestPipeline.create({
    database,
    sql: `create table t (id int primary key) partition by list (id);
          create table t1 partition of t for values in (1); create table t2 partition of t for values in (2);
          insert into t values (1), (2)`,
    tables: copyOfT(),
  });
  // The copy takes its lock on t, and is then held up at a partition for as long as the test likes.
  const [opener, holder] = [await database.connect(), await database.connect()];
  await opener.query('begin; select pg_current_xact_id()');
  const service = pipeline.start();
  await until(pipeline, 'select from pg_replication_slots');
  await until(pipeline, `select from pg_locks where not granted and locktype = 'transactionid'`);
  void service.stop('SIGSTOP');
  await opener.query('commit');
  await until(pipeline, 'select from pg_replication_slots where confirmed_flush_lsn is not null');
  await holder.query('begin; lock t2');
  void service.stop('SIGCONT');
  await until(pipeline, `select from pg_locks where not granted and relation = 't2'::regclass`);

  const truncated = pipeline.sql('truncate t; insert into t values (2)');
  await logged(service, 'The copy of t gave way');
  await holder.query('commit');
  await truncated;
  await pipeline.caughtUp(service);
  expect(await pipeline.expectEqual()).toBe(1);
});

test('a table that is rewritten between the snapshot and its copy does not read as empty', async () => {
  const pipeline = await TestPipeline.create({ database: await createDatabase(await startPostgres()) });
  const opener = await pipeline.database.connect();
  await opener.query('begin; insert into orders values (4, 4, 1)');
  const service = pipeline.start();
  await logged(service, 'The snapshot waits for open transactions');
  void service.stop('SIGSTOP');
  await opener.query('commit');
  await until(pipeline, 'select from pg_replication_slots where confirmed_flush_lsn is not null');
  await pipeline.sql('alter table orders add unused float8 default random()');
  void service.stop('SIGCONT');
  await logged(service, 'Streaming');
  expect(service.output).toContain('orders was rewritten before it was copied');
  expect(await pipeline.expectEqual()).toBe(4);
});
