import { expect, test } from 'vitest';
import { columnUsage } from '../../src/sql/inputs.js';
import { parseQuery, tableRefsOf } from '../../src/sql/syntax.js';
import { db, TABLES } from './planner.js';

const ALL = 'order_id customer_id total placed';

test.each([
  ['select total from orders', 'total'],
  ['select count(*) from orders', ''],
  ['select "TOTAL" from orders where placed is null', 'total placed'],
  ['select c.customer_id, o.total from orders o, customers c', 'total'],
  ['select public.orders.total from public.orders', 'total'],
  ['select name from orders join customers using (customer_id)', 'customer_id'],
  ['select rank() over w from orders window w as (partition by total order by placed)', 'total placed'],
  ['select (select 1 from items where quantity = o.total) from orders o', 'total'],
  ['select * from customers where exists (select * from orders where total > 0)', 'total'],
  ['select * from (select total from orders)', 'total'],
  ['select array(select total from orders order by placed)', 'total placed'],
  ['select c.* from orders o, customers c', ''],
  ['select * exclude (total, Placed) from orders', 'order_id customer_id'],
  ['select * exclude (total) from orders where total > 0', ALL],
  ['select o.* from orders o', ALL],
  ['from orders', ALL],
  ['select to_json(o) from orders o', ALL],
  ["select columns('.*_id') from orders", ALL],
  ['select #2 from orders', ALL],
  ['select a from orders o (a, b)', ALL],
  ['select name from orders natural join customers', ALL],
])('%s reads these columns of orders: %s', async (sql, expected) => {
  const query = await parseQuery(db, sql);
  const uses = columnUsage(
    query,
    tableRefsOf(query).find((ref) => ref.table_name === 'orders')!,
  );
  const names = TABLES.find(({ name }) => name === 'orders')!.columns.map(({ name }) => name);
  expect(names.filter(uses).join(' ')).toBe(expected);
});

test.each([
  ['with orders as (from items) from orders', ['items']],
  ['with orders as (from orders) from orders', ['orders']],
  ['with orders as (from items) from public.orders', ['items', 'orders']],
  ['from (with t as (from items) from t), t', ['items', 't']],
])('%s reads the tables %j', async (sql, names) => {
  expect(tableRefsOf(await parseQuery(db, sql)).map((ref) => ref.table_name)).toEqual(names);
});
