import { expect, test } from 'vitest';
import { TestPipeline } from '../../support/pipeline.js';
import { startPostgres } from '../../support/postgres.js';
import { asOrdinaryRole, copyOfT, expectSnapshot, expectStreamed, loaded, loadedOn } from './steps.js';

/** Text that does not compress, and so is stored out of line. */
const long = (seed: string, hashes = 400) =>
  `(select string_agg(md5(g || '${seed}'), '') from generate_series(1, ${hashes}) g)`;

test.each(['default', 'full'])('unchanged TOAST values follow their rows under identity %s', async (identity) => {
  const pipeline = await loaded({
    sql: `create table t (id int primary key, n int, a text, b text); alter table t replica identity ${identity};
          insert into t values (1, 0, ${long('1a')}, ${long('1b')}), (2, 0, ${long('2a')}, null), (3, 0, ${long('3a')}, '')`,
    tables: copyOfT(),
  });
  const move = (from: number, to: number) => `update t set id = ${to} where id = ${from}`;
  await expectStreamed(pipeline, 'update t set n = 1', move(1, 10));
  await expectStreamed(
    pipeline,
    // A swap, a chain that changes one value on the way, and a key that is used again.
    [move(10, 0), move(2, 10), move(0, 2)].join(';'),
    ...[move(3, 4), move(4, 5), `update t set b = ${long('5b')} where id = 5`, move(5, 6), move(6, 3), move(3, 7)],
    `insert into t values (3, 0, ${long('new')}, ${long('newer')})`,
    ...[move(3, 8), 'update t set a = null where id = 2', 'update t set n = 2'],
  );
});

test('a key that is itself out of line is followed', async () => {
  const pipeline = await loaded({
    sql: `create table t (code text primary key, id int, body text); alter table t alter code set storage external;
          insert into t values (${long('1', 75)}, 1, ${long('a')}), (${long('2', 75)}, 2, ${long('b')})`,
    tables: copyOfT(),
  });
  await expectStreamed(pipeline, 'update t set id = id + 10');
  await expectStreamed(
    pipeline,
    `update t set code = ${long('3', 75)} where id = 11`,
    'update t set id = id + 10',
    'delete from t where id = 22',
  );
});

test('every usable replica identity is followed, and so is a change from one to another', async () => {
  const pipeline = await loaded({
    sql: `create table t (id int primary key, code int not null, n int); create unique index by_code on t (code);
          insert into t select g, g, g from generate_series(1, 20) g`,
    tables: copyOfT(),
  });
  const identity = (kind: string) => `alter table t replica identity ${kind}`;
  const churn = `update t set id = id + 100; update t set code = code + 100; delete from t where n = (select min(n) from t)`;
  await expectStreamed(pipeline, churn, identity('full'), churn, identity('default'), churn);
  await expectSnapshot(pipeline, 'replica identity of t', identity('using index by_code'), churn, identity('default'));
  await expectSnapshot(pipeline, 'has another key', identity('using index by_code'), churn);
  await expectStreamed(pipeline, churn);

  // For a while, two rows have one key. Deleting either must not delete both.
  await expectSnapshot(pipeline, 'has another key', identity('full'));
  await expectSnapshot(
    pipeline,
    'has another key',
    'alter table t drop constraint t_pkey',
    'insert into t select id, -1, -1 from t limit 1',
    'delete from t where n = -1',
    'alter table t add primary key (id)',
  );
});

test('TRUNCATE is applied in its place in the transaction, and a left join keeps its rows', async () => {
  const query = 'select o.order_id, o.order_value, c.name from orders o left join customers c using (customer_id)';
  const pipeline = await loaded({ tables: { joined: { query, key: ['order_id'] } } });
  await expectStreamed(pipeline, `truncate customers; insert into customers values (2, 'Bea')`);
  await expectStreamed(
    pipeline,
    `insert into orders values (4, 4, 2); truncate orders, customers; insert into orders values (1, 9, 2), (5, 5, 1)`,
    `insert into customers values (1, 'Al')`,
    'begin; truncate orders; rollback',
  );
});

test('a transaction larger than a batch and than the decoder lands whole, without its undone savepoints', async () => {
  const server = await startPostgres({ settings: { logical_decoding_work_mem: '64kB' } });
  const pipeline = await loadedOn(server, {
    sql: 'create table t (id int primary key, unused text)',
    tables: {
      counted: { query: 'select id % 7 as id, count(*)::int as n, max(id) as top from t group by 1', key: ['id'] },
    },
    config: { memory: '256MB' },
  });
  const insert = (from: number, rows: number) =>
    `insert into t select g, repeat('x', 200) from generate_series(${from}, ${from + rows - 1}) g`;
  const [huge, undone] = [await pipeline.database.connect(), await pipeline.database.connect()];
  await huge.query(
    `begin; ${insert(1, 100_000)}; savepoint a; ${insert(200_000, 5000)}; savepoint b; delete from t where id < 5000`,
  );
  await undone.query(`begin; ${insert(300_000, 5000)}`);
  await huge.query(`release b; rollback to a; savepoint c; ${insert(400_000, 5)}; release c; commit`);
  await undone.query('rollback');
  const log = await pipeline.sync();
  expect(log.match(/"changes":\d+/g)).toEqual(['"changes":100005']);
  await pipeline.expectEqual();
});

test('a commit that starts where the checkpoint ends is not lost in a restart', async () => {
  const pipeline = await loadedOn(await startPostgres({ settings: { autovacuum: 'off' } }));
  const [a, b] = [await pipeline.database.connect(), await pipeline.database.connect()];
  const wal = async () => (await pipeline.sql('select pg_current_wal_insert_lsn() as position'))[0].position;
  // The server writes records of its own now and then, which may come between the two commits.
  for (let id = 10, wereAdjacent = false; !wereAdjacent; id += 2) {
    await a.query(`begin; insert into orders values (${id}, 1, 1)`);
    await b.query(`begin; insert into orders values (${id + 1}, 2, 2)`);
    await b.query('commit');
    await pipeline.sync();
    wereAdjacent = (await pipeline.progress())!.position === (await wal());
    await a.query('commit');
    await expectStreamed(pipeline);
  }
});

test("the role's defaults change no value, in the copy or in the stream", async () => {
  const row = (id: number) => `insert into t values (${id}, '2027-02-03', '2027-02-03 04:05:06.789012+00',
    '1 year 2 days 03:04:05', '\\x00ff5c', 0.1::float8 + 0.2, e'é\\\\😀')`;
  const pipeline = await TestPipeline.create({
    sql: `create table t (id int primary key, day date, moment timestamptz, span interval, bytes bytea, x float8, s text); ${row(1)}`,
    tables: copyOfT(
      `id, day::varchar as day, epoch_us(moment) as moment, span::varchar as span, hex(bytes) as bytes, x, s`,
    ),
  });
  const control = await pipeline.elsewhere({ name: `${pipeline.config.name}_control` });
  const role = await asOrdinaryRole(pipeline, ['t']);
  const defaults = {
    DateStyle: 'SQL, DMY',
    TimeZone: 'Asia/Kathmandu',
    IntervalStyle: 'sql_standard',
    bytea_output: 'escape',
    extra_float_digits: '-5',
    client_encoding: 'LATIN1',
    standard_conforming_strings: 'off',
    default_transaction_read_only: 'on',
    default_transaction_isolation: 'serializable',
    idle_in_transaction_session_timeout: '1ms',
    lock_timeout: '1ms',
  };
  for (const [name, value] of Object.entries(defaults))
    await pipeline.sql(`alter role ${role} set ${name} = '${value}'`);
  await control.configure({ storage: { url: `${control.folder}/lake` } });
  await Promise.all([pipeline.sync(), control.sync()]);
  expect(await pipeline.sync(row(2))).not.toMatch(/snapshot/i);

  const [{ span }] = await control.query('select span from copied');
  await pipeline.expectEqual(
    'copied',
    `select id, day, (extract(epoch from moment) * 1e6)::bigint as moment, '${span}' as span,
            upper(encode(bytes, 'hex')) as bytes, x, s from t`,
  );
});
