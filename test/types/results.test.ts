import { expect, test } from 'vitest';
import { withEmbedded } from '../support/embedded.js';
import { createDatabase } from '../support/postgres.js';

test('results hold lists, structs and maps, and a change deep inside one is committed', async () => {
  const database = await createDatabase();
  await database.query(`
    create table items (id int primary key, basket int, sku text, price numeric(5,2), day date);
    insert into items values (1, 1, 'a', 1.5, '2024-02-29'), (2, 1, 'NULL', null, null), (3, 2, 'c, d', 0, null)`);
  const detail = `json_build_object('price', price, 'days', array[day])`;
  const answer = `
    select basket, json_agg(json_build_object('sku', sku, 'detail', ${detail}) order by id) as lines,
           json_object_agg(id, sku order by id) as skus, json_build_object('count', count(*), 'sum', sum(id)) as totals
    from items group by basket`;
  const query = `
    select basket, list({'sku': sku, 'detail': {'price': price, 'days': [day]}} order by id) as lines,
           map(list(id order by id), list(sku order by id)) as skus, {'count': count(*), 'sum': sum(id)} as totals
    from items group by basket`;
  await withEmbedded(database, { tables: { baskets: { query, key: 'basket' } } }, async ({ sync, read }) => {
    for (const change of ['sku = null where id = 2', "day = '2025-01-01' where id = 3", 'basket = 3 where id = 1']) {
      await database.query(`update items set ${change}`).then(sync);
      const rows = (await read('baskets', 'to_json(r)::varchar as json')).map(({ json }) => JSON.parse(json));
      expect(rows.sort((a, b) => a.basket - b.basket)).toEqual(await database.query(`${answer} order by basket`));
    }
  });
});

test('a change to a value that is equal to the old one, or looks like it, is committed', async () => {
  const database = await createDatabase();
  await database.query(`
    create table t (id int primary key, f float8, i interval, s text, a text[]);
    insert into t select n, 0, '1 day', 'NULL', '{a,b}' from generate_series(1, 4) n`);
  await withEmbedded(database, { tables: { t: {} } }, async ({ sync, read }) => {
    const changes = ["f = '-0'", "i = '24 hours'", 's = null', `a = '{"a, b"}'`];
    await database.query(changes.map((change, at) => `update t set ${change} where id = ${at + 1}`).join(';'));
    await sync();
    const rows = (await read('t')).sort((a, b) => a.id - b.id);
    expect([rows[0].f, rows[1].i, rows[2].s, rows[3].a]).toEqual([-0, '24:00:00', null, ['a, b']]);
  });
});

test('the longest intervals keep every microsecond', async () => {
  const database = await createDatabase();
  const longest = "interval '2147483647 hours' + interval '414564141 hours 54.775807 seconds'";
  await database.query(`
    create table t (id int primary key, span interval);
    insert into t values (1, ${longest}), (2, -(${longest}) - interval '1 microsecond')`);
  const rows = await withEmbedded(database, { tables: { t: {} } }, ({ read }) => read('t'));
  expect(rows.sort((a, b) => a.id - b.id)).toEqual(await database.query('select id, span::text from t order by id'));
});

test('a table of one narrow column is stored', async () => {
  const database = await createDatabase();
  await database.query('create table t (id int primary key); insert into t values (1)');
  expect(await withEmbedded(database, { tables: { t: {} } }, ({ read }) => read('t'))).toEqual([{ id: 1 }]);
});
