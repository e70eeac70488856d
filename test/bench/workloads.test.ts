import { expect, test } from 'vitest';
import { Shop } from '../../bench/workloads/shop.js';
import { Wide } from '../../bench/workloads/wide.js';
import { commitTransactions, type Workload } from '../../bench/workloads/workload.js';
import { createDatabase } from '../support/postgres.js';

const ORDERS = 5000;
const TRANSACTIONS = 20;

/** Commits the transactions while triggers note what each does. */
async function play(workload: Workload) {
  const database = await createDatabase();
  const client = await database.connect();
  await workload.load(client);
  const { rows: tables } = await client.query("select tablename from pg_tables where schemaname = 'public'");
  await client.query(`
    create table changes (kind text, transaction bigint default txid_current());
    create function note() returns trigger language plpgsql as $$ begin
      insert into changes values (case
        when tg_op = 'UPDATE' and old = new then 'no change'
        when to_jsonb(old)->'state' <> to_jsonb(new)->'state' then 'move'
        when to_jsonb(old)->'country' <> to_jsonb(new)->'country' then 'move'
        else tg_op || ' ' || tg_table_name end);
      return null;
    end $$`);
  for (const { tablename } of tables) {
    await client.query(`
      create trigger note after insert or update or delete on ${tablename} for each row execute function note()`);
  }
  const changes = await commitTransactions(client, workload, TRANSACTIONS);
  const mixes = await database.query(`
    select distinct jsonb_object_agg(kind, count) as mix
    from (select transaction, kind, count(*) from changes group by 1, 2) counts group by transaction`);
  const { rows } = await client.query(`${workload.table.query} order by 1`);
  return { changes, mixes, rows };
}

test.each([
  [Shop, { 'INSERT orders': 50, 'UPDATE orders': 40, 'DELETE orders': 5, 'UPDATE customers': 4, move: 1 }],
  [
    Wide,
    {
      'INSERT purchases': 50,
      'UPDATE purchases': 40,
      'DELETE purchases': 5,
      'UPDATE accounts': 3,
      move: 1,
      'UPDATE products': 1,
    },
  ],
])('every transaction changes exactly the stated mix of rows (%#)', async (Class, mix) => {
  const workload = new Class(ORDERS, 1);
  const { changes, mixes, rows } = await play(workload);

  expect(mixes).toEqual([{ mix }]);
  expect(changes).toEqual({ rows: TRANSACTIONS * 100, updates: TRANSACTIONS * 45 });
  expect(rows).toHaveLength(ORDERS + TRANSACTIONS * 45);
  expect(new Set(rows.map((row) => row[workload.table.partitionBy[0]!])).size).toBe(50);
});

test('Wide has 25 columns, left joins that miss, and updates mostly on recent rows', async () => {
  const { rows } = await play(new Wide(ORDERS, 1));

  const byAge = rows.toSorted((a, b) => b.created_at - a.created_at);
  const shipped = (some: typeof rows) => some.filter((row) => row.shipped_at).length;
  expect(Object.keys(rows[0])).toHaveLength(25);
  expect(rows.some((row) => row.product_name === null) && rows.some((row) => row.team === null)).toBe(true);
  expect(shipped(byAge.slice(0, rows.length / 4))).toBeGreaterThan(shipped(rows) / 2);
});

test.each([Shop, Wide])('the seed decides every row (%#)', async (Class) => {
  const rowsOf = async (seed: number) => (await play(new Class(200, seed))).rows;
  const rows = await rowsOf(7);
  expect(await rowsOf(7)).toEqual(rows);
  expect(await rowsOf(8)).not.toEqual(rows);
});
