import { expect, test } from 'vitest';
import { withEmbedded } from '../support/embedded.js';
import { createDatabase } from '../support/postgres.js';

const SCHEMA = `
  create schema "Süd";
  create table orders (id int primary key, v text, "Ärger" text, password text);
  create table "Orders" (id int primary key, v text);
  create table "Süd".orders (id int primary key, v text);
  create table "Süd"."注文 ""x"".y" ("番号" int primary key, "Mixed Case" text, "from" text, c text, m text, rowid int)`;
const insert = (id: number) => `
  insert into orders values (${id}, 'lower', 'a', 'secret');
  insert into "Orders" values (${id}, 'mixed');
  insert into "Süd".orders values (${id}, 'south');
  insert into "Süd"."注文 ""x"".y" values (${id}, 'odd', 'keyword', 'c', 'm', 7)`;

const QUERIES = [
  'select id, v from ORDERS',
  'select id, v from "Orders"',
  `with a as (select id + 1 as v from orders), b as (select * from a)
   select id, (with a as (select o.id + v as v from b) select max(v) from a) as v from orders o`,
  `select 'é' as e, "Orders".id, a.v || "Orders".v as v from Orders a join "Orders" using (id)`,
  'select id, v as "Orders" from Orders as "Orders"',
  'select a.id, a.v || b.v as v from public.orders a join "Süd" . Orders b using (id)',
  'select "Süd".orders.id, "Süd".orders.v from "Süd".orders',
  `select "番号" as id, "É"."Mixed Case" || "from" || c || m || rowid || "é".v as v
   from "Süd"."注文 ""x"".y" "É" join orders "é" on "é".id = "É"."番号"`,
];

test('a name means the table that it means to Postgres', async () => {
  const database = await createDatabase();
  await database.query(`${SCHEMA}; ${insert(1)}`);
  const tables = Object.fromEntries(QUERIES.map((query, at) => [`q${at}`, { query, key: 'id' }]));
  await withEmbedded(database, { tables }, async ({ sync, read }) => {
    await database.query(`${insert(2)}; update "Süd"."注文 ""x"".y" set c = 'd'`).then(sync);
    for (const [at, query] of QUERIES.entries()) {
      const rows = (await read(`q${at}`)).sort((a, b) => a.id - b.id);
      expect(rows, query).toEqual(await database.query(`select * from (${query}) r order by id`));
    }
  });
});

test('an excluded column stays out of the lake, and a misspelt exclusion is refused', async () => {
  const database = await createDatabase();
  await database.query(`${SCHEMA}; ${insert(1)}`);
  const excluding = (names: string) => {
    const tables = { safe: { query: `select * exclude (${names}) from orders`, key: 'id' } };
    return withEmbedded(database, { tables }, ({ read }) => read('safe'));
  };
  expect(await excluding('"Ärger", PASSWORD')).toEqual([{ id: 1, v: 'lower' }]);
  await expect(excluding('"Ärger", pasword')).rejects.toThrow(/The query of safe is refused.*pasword/);
  await expect(excluding('password')).rejects.toThrow('Hudi cannot store a column named "Ärger"');
});

test('a name inside a CTE does not bind to a table beside the use of that CTE', async () => {
  const database = await createDatabase();
  await database.query(`${SCHEMA}; ${insert(1)}; ${insert(2)}`);
  const query = `
    with newest as (select id as latest, row_number() over (order by id desc) as n from orders qualify n = 1)
    select id, latest from (select id, id as n from orders) o, newest`;
  const rows = await withEmbedded(database, { tables: { t: { query, key: 'id' } } }, ({ read }) => read('t'));
  expect(rows.sort((a, b) => a.id - b.id)).toEqual([1, 2].map((id) => ({ id, latest: 2 })));
});
