import { expect, test } from 'vitest';
import { TestPipeline } from '../../support/pipeline.js';
import { openDatabase, startPostgres } from '../../support/postgres.js';
import {
  commit,
  copyOfT,
  exited,
  expectSnapshot,
  expectStop,
  expectStreamed,
  leftovers,
  loaded,
  logged,
  readiness,
  streaming,
} from './steps.js';

test('a value that cannot be stored blocks and is named, until it is corrected: in the load and in the stream', async () => {
  const pipeline = await TestPipeline.create({
    sql: `create table t (id int primary key, amount numeric(5, 2)); insert into t values (1, 1), (2, 'NaN')`,
    tables: copyOfT('id, amount::float8 as amount'),
  });
  const readyz = await readiness(pipeline);
  const service = pipeline.start();
  await logged(service, 't.amount cannot be stored in the row with id = 2');
  expect(await readyz()).toMatch(/^503 blocked/);
  await pipeline.sql('update t set amount = 2 where id = 2');
  await logged(service, 'Streaming');
  expect(await readyz()).toMatch(/^200 streaming/);
  const snapshots = service.output.match(/Taking a snapshot/g);

  await pipeline.sql(`insert into t values (3, 'NaN'); delete from t where id = 1`);
  await logged(service, 't.amount cannot be stored in the row with id = 3', 2);
  expect(await readyz()).toMatch(/^503 blocked/);
  expect(await pipeline.query('select id from copied order by id')).toEqual([{ id: 1 }, { id: 2 }]);
  await pipeline.sql('update t set amount = 3 where id = 3');
  await pipeline.caughtUp(service);
  expect(await pipeline.expectEqual()).toBe(2);
  await expect.poll(readyz, { timeout: 60_000 }).toMatch(/^200 streaming/);
  expect(service.output.match(/Taking a snapshot/g)).toEqual(snapshots);
});

test('a bad value that fills its batch is passed over if a later transaction corrects it', async () => {
  const pipeline = await loaded({
    sql: 'create table t (id int primary key, amount numeric(5, 2), unused text)',
    tables: copyOfT('id, amount::float8 as amount'),
    config: { memory: '256MB' },
  });
  await expectStreamed(pipeline, `insert into t values (1, 'NaN', repeat('x', 20e6::int))`, 'update t set amount = 1');
});

test('a duplicate or a null key stops the pipeline and is named, and a corrected one does not', async () => {
  const pipeline = await TestPipeline.create({
    sql: `create table t (id int primary key, code text); insert into t values (1, 'a'), (2, 'a')`,
    tables: { coded: { query: 'select code, id from t', key: ['code'] } },
  });
  const remedy = 'A key must be unique and not null';
  await expectStop(pipeline, 'more than one row with the key code = a', remedy);
  expect(await leftovers(pipeline)).toEqual([]);
  await pipeline.sql(`update t set code = 'b' where id = 2`);

  const service = await streaming(pipeline);
  await pipeline.sql(`insert into t values (3, 'b')`);
  expect(await exited(service)).toBe(1);
  expect(service.output).toContain('code = b');
  await pipeline.sql('update t set code = null where id = 3');
  await expectStop(pipeline, 'a row with the key code = null', remedy);
  await expectStreamed(pipeline, `update t set code = 'c' where id = 3`);
});

test('text that is not UTF-8 blocks with its table named, until it is corrected', async () => {
  const server = await startPostgres();
  await openDatabase(server.url()).query(`create database ascii encoding 'SQL_ASCII' template template0`);
  const pipeline = await loaded({
    database: openDatabase(server.url('ascii')),
    sql: `create table t (id int primary key, s text); insert into t values (1, 'é')`,
    tables: copyOfT(),
  });
  await commit(pipeline, `insert into t values (2, convert_from('\\xe9', 'SQL_ASCII'))`);
  await expectStop(pipeline, 'The table t cannot be read', 'not valid UTF-8');
  await expectSnapshot(pipeline, 'replication slot', `update t set s = 'é' where id = 2`);
});
