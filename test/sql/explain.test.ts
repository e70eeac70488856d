import { expect, test } from 'vitest';
import { explainPlan } from '../../src/sql/explain.js';
import { plan } from './planner.js';

async function explain(sql: string, key?: string): Promise<string[]> {
  const [, ...lines] = explainPlan('table', await plan(sql, key)).split('\n');
  return lines.map((line) => line.trim());
}

const rowsOf = (table: string, by: string) => `Anchor: each row of ${table}, by ${by}`;
const groupsOf = (table: string, by: string) => `Anchor: each group of rows of ${table}, by ${by}`;
const own = (table: string) => `A change to ${table} recomputes its own anchor.`;
const via = (table: string, ...hops: string[]) =>
  `A change to ${table} recomputes the anchors found by ${hops.join(', then ')}.`;

const EACH_ORDER = [rowsOf('orders (o)', 'o.order_id'), own('orders (o)')];
const EACH_CUSTOMER = [rowsOf('customers (c)', 'c.customer_id'), own('customers (c)')];
const CUSTOMER_TO_ORDER = via('customers (c)', 'c.customer_id = o.customer_id');
const ORDER_TO_CUSTOMER = via('orders (o)', 'o.customer_id = c.customer_id');
const ITEM_TO_ORDER = via('items (i)', 'i.order_id = o.order_id');
const ORDERS_BY_CUSTOMER = [groupsOf('orders (o)', 'o.customer_id'), own('orders (o)')];
const ITS_ITEMS = 'from items i where i.order_id = o.order_id';

const INCREMENTAL: [shape: string, sql: string, lines: string[], key?: string][] = [
  ['one table with a filter', 'select order_id as id, total * 2 as twice from orders o where total > 5', EACH_ORDER],
  ['a star with renames', 'select * rename (order_id as id) from orders o', EACH_ORDER],
  [
    'a many-to-one join, whichever table comes first',
    'select order_id as id, name from customers c join orders o using (customer_id)',
    [...EACH_ORDER, CUSTOMER_TO_ORDER],
  ],
  [
    'a join in WHERE',
    'select order_id as id, name from orders o, customers c where c.customer_id = o.customer_id',
    [...EACH_ORDER, CUSTOMER_TO_ORDER],
  ],
  [
    'a one-to-many left join',
    'select c.customer_id, coalesce(o.order_id, 0) as id from customers c left join orders o using (customer_id)',
    [...EACH_CUSTOMER, ORDER_TO_CUSTOMER],
    'customer_id id',
  ],
  [
    'a right join',
    'select order_id as id, name from customers c right join orders o on c.customer_id = o.customer_id',
    [...EACH_ORDER, CUSTOMER_TO_ORDER],
  ],
  [
    'a join of four tables',
    `select order_id, line, name, title from items i join orders o using (order_id)
     left join customers c using (customer_id) left join products p using (sku)`,
    [
      rowsOf('items (i)', '(i.order_id, i.line)'),
      own('items (i)'),
      via('orders (o)', 'o.order_id = i.order_id'),
      via('customers (c)', 'c.customer_id = o.customer_id', 'o.order_id = i.order_id'),
      via('products (p)', 'p.sku = i.sku'),
    ],
    'order_id line',
  ],
  [
    'a self join',
    'select c.customer_id as id, r.name from customers c left join customers r on r.customer_id = c.referrer_id',
    [...EACH_CUSTOMER, via('customers (r)', 'r.customer_id = c.referrer_id')],
  ],
  [
    'a join on a composite key',
    'select shipment_id as id, sku from shipments s join items i using (order_id, line)',
    [
      rowsOf('shipments (s)', 's.shipment_id'),
      own('shipments (s)'),
      via('items (i)', '(i.order_id, i.line) = (s.order_id, s.line)'),
    ],
  ],
  [
    'a join on an expression',
    'select order_id as id, name from orders o left join customers c on c.customer_id = abs(o.customer_id)',
    [...EACH_ORDER, via('customers (c)', 'c.customer_id = abs(customer_id)')],
  ],
  [
    'a key that is an expression',
    "select 'o-' || order_id::text as id, name from orders o join customers c using (customer_id)",
    [...EACH_ORDER, CUSTOMER_TO_ORDER],
  ],
  [
    'DISTINCT around a join',
    'select distinct order_id as id, name from orders o join customers c using (customer_id)',
    [...EACH_ORDER, CUSTOMER_TO_ORDER],
  ],
  [
    'DISTINCT around a join whose key is a cast',
    'select distinct cast(o.order_id as varchar) as id, name from orders o join customers c using (customer_id)',
    [groupsOf('orders (o)', 'CAST(order_id AS VARCHAR)'), own('orders (o)'), CUSTOMER_TO_ORDER],
  ],
  [
    'GROUP BY with HAVING',
    'select customer_id as id, sum(total) as total from orders o group by 1 having count(*) > 1',
    ORDERS_BY_CUSTOMER,
  ],
  [
    'GROUP BY ALL over a join',
    'select state as id, sum(total) as total from orders o join customers c using (customer_id) group by all',
    [groupsOf('customers (c)', 'c.state'), own('customers (c)'), ORDER_TO_CUSTOMER],
  ],
  [
    'GROUP BY the alias of an expression',
    'select year(placed) as id, count(*) as n from orders o group by id',
    [groupsOf('orders (o)', '"year"(placed)'), own('orders (o)')],
  ],
  [
    'a joined subquery that aggregates',
    `select order_id as id, units from orders o
     left join (select order_id, sum(quantity) as units from items i group by order_id) t using (order_id)`,
    [...EACH_ORDER, ITEM_TO_ORDER],
  ],
  [
    'a joined CTE that makes lists',
    `with t as (select order_id, list(title order by line) as titles from items i join products p using (sku) group by 1)
     select order_id as id, titles from orders o left join t using (order_id)`,
    [...EACH_ORDER, ITEM_TO_ORDER, via('products (p)', 'p.sku = i.sku', 'i.order_id = o.order_id')],
  ],
  ...Object.entries({
    EXISTS: `from orders o where exists (select * ${ITS_ITEMS})`,
    'NOT EXISTS': `from orders o where not exists (select 1 ${ITS_ITEMS})`,
    IN: 'from orders o where order_id in (select order_id from items i)',
    'a scalar subquery': `, (select count(*) ${ITS_ITEMS}) as n from orders o`,
    'an array subquery': `, array(select sku ${ITS_ITEMS} order by line) as skus from orders o`,
    LATERAL: `, sku from orders o left join lateral (select sku ${ITS_ITEMS} order by line limit 1) t on true`,
  }).map(([shape, rest]): [string, string, string[]] => [
    shape,
    `select order_id as id ${rest}`,
    [...EACH_ORDER, ITEM_TO_ORDER],
  ]),
  [
    'a window',
    'select order_id as id, sum(total) over (partition by customer_id order by placed) as running from orders o',
    ORDERS_BY_CUSTOMER,
  ],
  [
    'QUALIFY',
    `select c.customer_id as id, name, total from orders o join customers c on c.customer_id = o.customer_id
     qualify row_number() over (partition by c.customer_id order by placed desc) = 1`,
    [...EACH_CUSTOMER, ORDER_TO_CUSTOMER],
  ],
  [
    'a window in a subquery',
    `select customer_id as id, total
     from (select *, row_number() over (partition by customer_id order by placed desc) as n from orders o) where n = 1`,
    ORDERS_BY_CUSTOMER,
  ],
  [
    'DISTINCT ON',
    'select distinct on (customer_id) customer_id as id, total from orders o order by customer_id, placed desc',
    ORDERS_BY_CUSTOMER,
  ],
  [
    'UNION ALL',
    'select order_id as id from orders o union all select -customer_id from customers c',
    ['SELECT 1 of the UNION ALL', ...EACH_ORDER, 'SELECT 2 of the UNION ALL', ...EACH_CUSTOMER],
  ],
];

test.each(INCREMENTAL)('%s is maintained from its anchor', async (_, sql, lines, key) => {
  expect((await explain(sql, key)).sort()).toEqual([...lines].sort());
});

test.each([
  ['select 1 as id, count(*) as n from orders', 'its aggregate is not divided'],
  ['select order_id as id, rank() over (order by total) as n from orders', 'its window is not divided'],
  ['select order_id as id from orders order by total limit 10', 'its LIMIT is not divided'],
  ['select state as id, count(*) as n from customers group by rollup (state)', 'its GROUP BY is not divided'],
  ['select state as id, count(*) as n from orders left join customers using (customer_id) group by 1', 'its GROUP BY'],
  [
    `select id from (select lower(state) as id from customers group by state, rollup (lower(state)))`,
    'there is no table',
  ],
  ['select order_id as id from orders full join customers using (customer_id)', 'there is no table'],
  ['from (select order_id as id from orders union all select -line from items)', 'there is no table'],
  ['select order_id as id from orders union select order_id from items', 'it combines SELECTs'],
  [
    'with recursive t (id) as (select order_id from orders union select id // 2 from t) from t',
    'its WITH is recursive',
  ],
])('%s is recomputed in full, and explain says why', async (sql, reason) => {
  expect(await explain(sql)).toEqual([expect.stringContaining(`Recomputed in full at any change, because ${reason}`)]);
});

test.each([
  'select order_id as id, name from orders o left join customers c on c.customer_id < o.customer_id',
  'select order_id as id from orders o where customer_id not in (select referrer_id from customers c)',
  'select order_id as id from orders o left join customers c on c.customer_id = o.customer_id or c.referrer_id = 1',
  `select order_id as id from orders o
   left join (select customer_id, rank() over (order by name) as n from customers c) t using (customer_id)`,
])('a table whose rows can bear on any result recomputes everything: %s', async (sql) => {
  expect(await explain(sql)).toEqual([
    ...EACH_ORDER,
    'A change to customers (c) recomputes everything, because no equality ties it to the anchor.',
  ]);
});
