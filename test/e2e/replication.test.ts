import { expect, test } from 'vitest';
import { TestPipeline } from '../support/pipeline.js';

test('a table without a query is replicated under its primary key, whatever it and its columns are called', async () => {
  const pipeline = await TestPipeline.create({
    sql: `
      create table "order" (id int primary key, "select" text);
      create table lines (line int, id int, state text, primary key (id, line));
      create schema sales;
      create table sales."Bestellungen ü" ("Nr." int primary key, café text, "名" text, "2fa" bool, _hoodie_x int);
      insert into "order" values (1, 'a'), (2, 'b');
      insert into lines values (1, 1, 'WA'), (2, 1, 'OR');
      insert into sales."Bestellungen ü" values (1, 'a', 'b', true, 1), (2, 'c', 'd', false, 2)`,
    config: {
      tables: { order: null, lines: { partition_by: 'state' }, bestellungen: { from: 'sales."Bestellungen ü"' } },
    },
  });
  await pipeline.sync();
  await pipeline.sync(`
    update "order" set id = 3 where id = 1;
    update lines set state = 'CA' where line = 2;
    update sales."Bestellungen ü" set "Nr." = 3, "名" = 'e' where "Nr." = 2`);

  expect(await pipeline.query('select _hoodie_record_key as key, "select" from "order" order by id')).toEqual([
    { key: '2', select: 'b' },
    { key: '3', select: 'a' },
  ]);
  expect(await pipeline.query('select _hoodie_record_key as key, state from lines order by line')).toEqual([
    { key: 'line:1,id:1', state: 'WA' },
    { key: 'line:2,id:1', state: 'CA' },
  ]);
  await pipeline.expectEqual(
    'bestellungen',
    'select * from sales."Bestellungen ü" t ("Nr_", cafe, _u540d, _2fa, __hoodie_x)',
  );
});
