import { expect, test } from 'vitest';
import { SHOP_TABLE, shopSql, shopTables } from '../../src/demo/shop.js';
import { TestPipeline } from '../support/pipeline.js';
import { keepWriting, seededRandom, shopTransactions } from '../support/workload.js';

const tables = {
  ...shopTables(),
  every_order: {
    query: 'select o.order_id, o.order_value, c.name, c.state from orders o left join customers c using (customer_id)',
    key: ['order_id'],
    partition_by: ['state'],
  },
};

test.each([
  ['default', 'minio', 1],
  ['full', 'folder', 2],
] as const)(
  'with replica identity %s on %s, random changes leave the tables equal to Postgres',
  async (identity, storage, seed) => {
    const sql = `${shopSql('schema')}
    alter table orders replica identity ${identity}; alter table customers replica identity ${identity};
    insert into customers select id, 'Bulk', 'City', 'S' || id % 5 from generate_series(1001, 2000) id;
    insert into orders select id, id / 8.0, 1001 + id % 1000 from generate_series(1001, 60000) id`;
    const pipeline = await TestPipeline.create({ sql, tables, storage });
    const next = shopTransactions(seed);
    const client = await pipeline.database.connect();

    // The first round runs through the first load.
    let stopWriting = keepWriting(client, next);
    const service = pipeline.start();
    for (const commits of [3, 7]) {
      await service.waitFor('more commits', async () => (await pipeline.instants()).length >= commits);
      expect(await stopWriting()).toBeGreaterThan(10);
      await pipeline.caughtUp(service);
      for (const table of Object.keys(tables)) await pipeline.expectEqual(table);
      stopWriting = keepWriting(client, next);
    }
    await stopWriting();
    expect(await pipeline.files()).toEqual(
      expect.arrayContaining(
        ['a%2Fb%3Dc', '__HIVE_DEFAULT_PARTITION__'].map(
          (value) => `customer_state=${value}/.hoodie_partition_metadata`,
        ),
      ),
    );
    expect(service.output.match(/Taking a snapshot/g)).toHaveLength(1);
  },
);

test('every commit has whole transactions: moving money between orders never changes the total', async () => {
  const sql = `${shopSql('schema')}
    insert into customers select id, 'Name', 'City', 'S' || id % 7 from generate_series(1, 20) id;
    insert into orders select id, 1000, 1 + id % 20 from generate_series(1, 200) id`;
  const pipeline = await TestPipeline.create({ sql });
  const below = seededRandom(3);
  const transfer = () => {
    const amount = 1 + below(500);
    return `begin;
      update orders set order_value = order_value - ${amount} where order_id = ${1 + below(200)};
      update customers set state = 'S${below(7)}' where customer_id = ${1 + below(20)};
      update orders set order_value = order_value + ${amount} where order_id = ${1 + below(200)};
      commit`;
  };
  const stopWriting = keepWriting(await pipeline.database.connect(), transfer, 1);
  const service = pipeline.start();
  await service.waitFor('eight commits', async () => (await pipeline.instants()).length >= 8);
  await stopWriting();
  expect(await service.stop()).toBe(0);

  const spreads = new Set();
  for (const instant of await pipeline.instants()) {
    const sums = `select sum(price) as total, count(*) as orders, sum(price * order_id) as spread from ${SHOP_TABLE}`;
    const [row] = await pipeline.query(sums, `--as-of=${instant}`);
    expect(row).toMatchObject({ total: 200_000, orders: 200 });
    spreads.add(row.spread);
  }
  expect(spreads.size).toBeGreaterThanOrEqual(8);
});

test("the ordering column rises with each change that reaches a row, a customer's too", async () => {
  const pipeline = await TestPipeline.create();
  const orderings = async () =>
    (await pipeline.query(`select operation_ts from ${SHOP_TABLE} order by order_id`)).map((row) => row.operation_ts);
  const clock = async () =>
    Number((await pipeline.sql('select (extract(epoch from now()) * 1e6)::bigint as now'))[0].now);
  await pipeline.sync();
  const loaded = await orderings();

  const times = [await clock()];
  for (const sql of [
    'update orders set order_value = 1 where order_id = 1',
    "update customers set name = 'Rob' where customer_id = 2",
  ]) {
    await pipeline.sql(sql);
    times.push(await clock());
  }
  await pipeline.sync();
  const [first, second, third] = await orderings();
  const sequence = [loaded[0], times[0], first, times[1], second, times[2]];
  expect(sequence).toEqual(sequence.toSorted((a, b) => a - b));
  expect(third).toBe(loaded[2]);
});

test('changes that alter no result make no commit', async () => {
  const pipeline = await TestPipeline.create();
  await pipeline.sync();
  await pipeline.sync(`
    update orders set order_value = order_value; insert into customers values (9, 'No orders', 'City', 'TX');
    insert into orders values (7, 1, 1); delete from orders where order_id = 7`);
  expect(await pipeline.instants()).toHaveLength(1);
  await pipeline.sync('insert into orders values (7, 1, 9)');
  expect(await pipeline.expectEqual()).toBe(4);
});

test('a row that the query filters out before a join casts it does not block the pipeline', async () => {
  const join = "select o.order_id, n.note from orders o join notes n on n.code <> 'one' and n.code = o.order_id";
  const sql = `${shopSql('schema')} ${shopSql('seed')}
    create table notes (code text primary key, note text); insert into notes values ('one', 'fragile')`;
  const pipeline = await TestPipeline.create({ sql, tables: { noted: { query: join, key: ['order_id'] } } });
  await pipeline.sync();
  await pipeline.sync("update notes set code = '1'; insert into notes values ('one', 'again')");
  expect(await pipeline.expectEqual('noted', `${join}::text`)).toBe(1);
});
