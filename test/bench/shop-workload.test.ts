import { expect, test } from 'vitest';
import { ShopWorkload } from '../../bench/shop-workload.js';
import { rowsInPostgres } from '../../src/demo/shop.js';
import { createDatabase } from '../support/postgres.js';

async function play(seed: number) {
  const database = await createDatabase();
  const client = await database.connect();
  const workload = new ShopWorkload(10_000, seed);
  await workload.load(client);
  await client.query(`
    create table changes (kind text, transaction bigint default txid_current());
    create function note() returns trigger language plpgsql as $$ begin
      insert into changes values (case
        when tg_op = 'UPDATE' and old = new then 'no change'
        when tg_op = 'UPDATE' and to_jsonb(old)->'state' <> to_jsonb(new)->'state' then 'move'
        else tg_op || ' ' || tg_table_name end);
      return null;
    end $$;
    create trigger note after insert or update or delete on orders for each row execute function note();
    create trigger note after insert or update or delete on customers for each row execute function note()`);
  return { database, changed: await workload.change(client, 60), rows: await rowsInPostgres(client) };
}

test('every transaction changes exactly the stated mix of rows', async () => {
  const { database, changed, rows } = await play(1);

  const mixes = await database.query(`
    select distinct jsonb_object_agg(kind, count) as mix
    from (select transaction, kind, count(*) from changes group by 1, 2) counts group by transaction`);

  expect(mixes).toEqual([
    { mix: { 'INSERT orders': 50, 'UPDATE orders': 40, 'DELETE orders': 5, 'UPDATE customers': 4, move: 1 } },
  ]);
  expect(changed).toBe(6000);
  expect(rows).toHaveLength(10_000 + 60 * 45);
  expect(new Set(rows.map((row: any) => row.customer_state)).size).toBe(50);
});

test('the seed decides every row', async () => {
  const { rows } = await play(7);
  expect((await play(7)).rows).toEqual(rows);
  expect((await play(8)).rows).not.toEqual(rows);
});
