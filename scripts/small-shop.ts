/** The shop under test: a join and an aggregate over a few hundred rows, and transactions that keep it that small. */
import { SHOP_TABLE, shopSql, shopTables } from '../src/demo/shop.js';
import type { Database } from '../src/duckdb/database.js';
import type { Instant } from '../src/hudi/instant.js';
import { readSlices } from '../src/hudi/reader.js';
import type { HudiTable } from '../src/hudi/table.js';
import type { Random } from './random.js';

const CUSTOMERS = 20;
const ORDERS = 300;
const STATES = ['WA', 'OR', 'CA'];

const REVENUE_QUERY = `
  select c.city, count(*) as orders, sum(o.order_value) as revenue
  from orders o join customers c using (customer_id) group by c.city`;

export const TABLES = { ...shopTables(), revenue: { query: REVENUE_QUERY, key: ['city'] } };

/** Prices are whole quarters, so sums are exact and both engines spell them alike. */
const DIGESTED = {
  [SHOP_TABLE]: {
    query: shopSql(SHOP_TABLE),
    values: ['order_id', 'customer_name', 'customer_city', 'customer_state', '(price * 4)::bigint'],
  },
  revenue: { query: REVENUE_QUERY, values: ['city', 'orders', '(revenue * 4)::bigint'] },
};

export type TableName = keyof typeof DIGESTED;
export const TABLE_NAMES = Object.keys(DIGESTED) as TableName[];

/** A digest of every value of some rows, by default those of the table's query. Postgres and DuckDB both run it. */
export function digestSql(table: TableName, rows = DIGESTED[table].query): string {
  const line = DIGESTED[table].values.map((value) => `coalesce((${value})::text, 'null')`).join(` || '|' || `);
  return `
    select count(*) || ' rows, md5 ' || md5(coalesce(string_agg(line, ';' order by line), '')) as digest
    from (select ${line} as line from (${rows}) result) lines`;
}

/** The digest of a table's rows at an instant, from its files alone. */
export async function digestInLake(db: Database, table: HudiTable, asOf: Instant): Promise<string> {
  const rows = await readSlices(db, table, table.slices(asOf), { asOf });
  const sql = digestSql(table.name as TableName, rows.sql);
  return (await db.row<{ digest: string }>(sql).finally(() => rows.release())).digest;
}

export const FILL_SQL = `
  insert into customers select n, 'Customer ' || n, 'City ' || n % 5, (array['${STATES.join("', '")}'])[n % ${STATES.length} + 1]
  from generate_series(1, ${CUSTOMERS}) n on conflict do nothing;
  insert into orders select n, n / 4.0, n % ${CUSTOMERS} + 1 from generate_series(1, ${ORDERS}, 2) n on conflict do nothing`;

/** The statements of one transaction. It always writes a row. */
export function randomChanges(random: Random): string {
  const customer = (): number => random.between(1, CUSTOMERS);
  const order = (): number => random.between(1, ORDERS);
  const price = (): string => (random.chance(0.05) ? 'null' : `${random.between(1, 40_000) / 4}`);
  const putOrder = (): string => `
    insert into orders values (${order()}, ${price()}, ${customer()}) on conflict (order_id)
    do update set order_value = excluded.order_value, customer_id = excluded.customer_id`;
  const putCustomer = (): string => `
    insert into customers
    values (${customer()}, 'Customer ${random.between(1, 1e6)}', 'City ${random.between(0, 6)}', '${random.pick(STATES)}')
    on conflict (customer_id) do update set name = excluded.name, city = excluded.city, state = excluded.state`;
  const changeKey = (from = order(), to = order()): string =>
    `update orders set order_id = ${to} where order_id = ${from} and not exists (select from orders where order_id = ${to})`;
  const statements = [
    putOrder,
    putCustomer,
    changeKey,
    () => `delete from orders where order_id = ${order()}`,
    () => `update orders set order_value = order_value + 0.25 where customer_id = ${customer()}`,
    () => (random.chance(0.2) ? `delete from customers where customer_id = ${customer()}` : putOrder()),
    () => 'savepoint undone; delete from orders; rollback to undone',
  ];
  return [putOrder(), ...Array.from({ length: random.between(0, 4) }, () => random.pick(statements)())].join(';\n');
}
