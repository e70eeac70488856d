import { expect, test } from 'vitest';
import {
  commit,
  copyOfT,
  expectSnapshot,
  expectStop,
  expectStreamed,
  loaded,
  logged,
  majorVersion,
  streaming,
} from './steps.js';

const TABLE = `create table t (id int primary key, unused int, n int, m int);
               insert into t select g, g, g, -g from generate_series(1, 5) g`;

test('DDL that changes no value that we use needs no snapshot', async () => {
  const pipeline = await loaded({ sql: TABLE, tables: copyOfT('id, n, m') });
  const change = 'update t set n = n + 1';
  await expectStreamed(
    pipeline,
    ...[change, 'alter table t add tier int default 7', change, 'alter table t drop unused', change],
    ...['alter table t alter tier type bigint', 'vacuum full t', 'reindex table concurrently t', 'analyze t', change],
    ...['alter table t rename to u', 'update u set m = 0', 'alter table u rename to t'],
  );
});

test('DDL that changes values without events leads to a snapshot', async () => {
  const pipeline = await loaded({ sql: TABLE, tables: copyOfT() });
  const rename = (from: string, to: string) => `alter table t rename ${from} to ${to}`;
  const swap = [rename('n', 'x'), rename('m', 'n'), rename('x', 'm')].join(';');
  await expectSnapshot(pipeline, 'the column t.m was altered', swap, 'update t set n = 0', swap);
  await expectSnapshot(pipeline, 'column n altered', 'alter table t alter n type int using n * 100');
  await expectSnapshot(pipeline, 'column m altered', 'alter table t drop m; alter table t add m int');
  await expectSnapshot(pipeline, 'gained the column tier', 'alter table t add tier int default 7');
});

test('a running service follows a name to another table, though the stream goes quiet', async () => {
  const pipeline = await loaded({ sql: TABLE, tables: copyOfT() });
  const service = await streaming(pipeline);
  await pipeline.sql(`
    create table next (like t including all); insert into next values (1, 0, 0, 0), (9, 9, 9, 9);
    alter table t rename to old; alter table next rename to t`);
  await logged(service, 'Streaming', 2);
  expect(service.output).toContain('the table t was replaced');
  await commit(pipeline, 'delete from old', 'alter table old drop constraint t_pkey', 'update old set n = 0');
  await pipeline.sql('update t set n = 1');
  await pipeline.caughtUp(service);
  expect(await pipeline.expectEqual()).toBe(2);
});

test('a renamed enum label leads to a snapshot, wherever it is, and a new one does not', async () => {
  const pipeline = await loaded({
    sql: `create type mood as enum ('sad'); create type size as enum ('small'); create type parcel as (size size);
          create table t (id int primary key, mood mood, box parcel); insert into t values (1, 'sad', row('small'))`,
    tables: copyOfT('id, mood, box::text as box'),
  });
  const add = (label: string) => `alter type mood add value '${label}'`;
  const rename = (from: string, to: string, type = 'mood') => `alter type ${type} rename value '${from}' to '${to}'`;
  const insert = (id: number, label: string) => `insert into t values (${id}, '${label}')`;
  const altered = 'had the type of its column mood altered';
  await expectStreamed(pipeline, add('quite glad'), insert(2, 'quite glad'));
  await expectSnapshot(pipeline, altered, rename('sad', 'blue'));
  await expectSnapshot(pipeline, altered, rename('blue', 'sad'), insert(3, 'sad'), rename('sad', 'blue'));
  await expectSnapshot(pipeline, altered, add('clam'), insert(4, 'clam'), rename('clam', 'calm'));
  await expectSnapshot(pipeline, 'type of its column box', rename('small', 'tiny', 'size'));
});

test('a generated column is followed from Postgres 18, and refused before', async () => {
  const pipeline = await loaded({
    sql: `${TABLE}; alter table t add twice int generated always as (2 * n) stored, replica identity full`,
    tables: copyOfT('id, n'),
  });
  await expectStreamed(pipeline, 'update t set n = n + 1');
  await pipeline.configure({ tables: copyOfT('id, n, twice') });
  if ((await majorVersion(pipeline)) < 18) return expectStop(pipeline, 'twice, that is generated', 'in the query');
  await pipeline.sync();
  await expectStreamed(pipeline, 'update t set n = n + 1');
  await pipeline.sql('alter table t add thrice int generated always as (3 * n) virtual');
  await expectStop(pipeline, 'virtual generated column and replica identity full', 'identity to default');
  await pipeline.sql('update t set n = 0');
});
