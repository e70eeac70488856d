import { expect, test } from 'vitest';
import { withInputs } from '../../src/sql/plan.js';
import { db, plan } from './planner.js';

const selecting = (item: string) => `select order_id as id, ${item} as value from orders`;
const aggregating = (item: string) => `select customer_id as id, ${item} as value from orders group by 1`;

test.each([
  ...['now()', 'random()', 'uuid()', 'today()', 'version()', 'current_date', 'current_timestamp', 'localtimestamp']
    .concat('current_user', 'current_localtimestamp()')
    .map((item) => [selecting(item), `uses ${item}`]),
  [selecting('age(placed)'), 'uses age()'],
  [selecting("ago(interval '1 day')"), 'uses ago()'],
  [selecting("current_setting('threads')"), 'uses current_setting()'],
  ['with t as (from orders where placed < NOW()) select order_id as id from t', 'uses now()'],
  ...['first', 'last', 'any_value', 'list', 'array_agg', 'string_agg', 'mode'].map((name) => [
    aggregating(`${name}(total)`),
    `uses ${name}() without an order`,
  ]),
  [aggregating('json_group_array(total)'), 'takes no order'],
  [aggregating('approx_quantile(total, 0.5)'), 'uses approx_quantile()'],
  [selecting('array(select line from items)'), 'without an order'],
  [selecting('row_number() over (partition by customer_id)'), 'uses row_number() without an order'],
  [selecting('lag(total) over ()'), 'uses lag() without an order'],
  [selecting('sum(total) over (rows 1 preceding)'), 'uses sum() without an order'],
  ['select order_id as id from orders limit 1', 'has LIMIT without an order'],
  ['select distinct on (customer_id) order_id as id from orders', 'has DISTINCT ON without an order'],
  ['select order_id as id from orders using sample 10', 'samples its rows'],
  ['select order_id as id from orders tablesample 10%', 'samples its rows'],
  ['select order_id as id from orders positional join products', 'has a positional join'],
  ["select * from read_csv('orders.csv')", 'reads from read_csv()'],
  ['select 1 as id; select 2', 'has 2 statements'],
  ['delete from orders', 'not valid'],
  ['with t as (delete from orders returning order_id as id) from t', 'changes data'],
])('%s is refused', async (sql, reason) => {
  await expect(plan(sql)).rejects.toMatchObject({ kind: 'config', message: expect.stringContaining(reason) });
});

test.each([
  selecting("age(placed, timestamp '2020-01-01')"),
  selecting('exists (select 1 from items limit 1)'),
  selecting('sum(total) over (rows between unbounded preceding and unbounded following)'),
  selecting('unnest(range(2))'),
  aggregating('sum(total::double)'),
  aggregating("string_agg(distinct total::text, ',' order by total::text)"),
  aggregating('mode() within group (order by total)'),
  'select order_id as id, total as value from orders order by all limit 1',
])('%s is accepted', async (sql) => {
  expect((await plan(sql)).columns.map(({ name }) => name)).toEqual(['id', 'value']);
});

const BY_PLACED = 'partition by customer_id order by placed';

test.each([
  selecting(`row_number() over (${BY_PLACED})`),
  selecting(`lag(total) over (${BY_PLACED})`),
  selecting(`last_value(total) over (${BY_PLACED})`),
  selecting(`list(total) over (${BY_PLACED})`),
  selecting(`sum(total) over (${BY_PLACED} rows 1 preceding)`),
  aggregating('list(total order by placed)'),
  aggregating('first(total order by placed)'),
  aggregating('arg_max(total, placed)'),
  'select total + 1 as id, row_number() over (order by max(placed)) as value from orders group by id',
  'select total as id, row_number() over (order by max(placed)) as value from orders group by 1',
  `select order_id as id from (from orders) t qualify row_number() over (${BY_PLACED}) = 1`,
  `select order_id as id from (from orders) qualify row_number() over (${BY_PLACED}) = 1`,
  'select distinct on (customer_id) order_id as id from orders order by customer_id, placed',
  'select order_id as id from orders order by placed limit 2',
  'select order_id as id, placed from orders union all select -order_id, placed from orders order by placed limit 2',
])('rows that tie give one answer in whatever order they are stored: %s', async (sql) => {
  const [ascending, descending] = [await answer(sql, 'range(1, 7)'), await answer(sql, 'range(6, 0, -1)')];
  expect(ascending).not.toEqual([]);
  expect(descending).toEqual(ascending);
});

test.each([
  [`rank() over (${BY_PLACED})`, 1],
  [`sum(total) over (${BY_PLACED})`, 210],
  [`len(list(total) over (${BY_PLACED}))`, 6],
])('rows that tie still share %s', async (item, value) => {
  const rows = await answer(selecting(`(${item})::int`), 'range(1, 7)');
  expect(rows.map((row) => row.value)).toEqual(Array(6).fill(value));
});

/** Over orders of one customer and one time. */
async function answer(query: string, ids: string): Promise<any[]> {
  const { sql, branches } = await plan(query);
  const orders = `select n as order_id, 1 as customer_id, 10 * n as total, date '2020-01-01' as placed from ${ids} t (n)`;
  const inputs = branches.flatMap((branch) => branch.inputs);
  return db.rows(`${withInputs(inputs, () => orders)} from (${sql}) order by id`);
}
