import { expect, test } from 'vitest';
import { TestPipeline } from '../support/pipeline.js';

const ITEMS = `
  create table items (id int primary key, name text, stock int, price numeric(6,2), note text);
  insert into items select id, 'Item ' || id, id, id * 1.5, 'note' from generate_series(1, 20) id`;
const items = (query: string, rest: object = {}) => ({ items: { query, key: ['id'], ...rest } });

function createPipeline(query: string, rest?: object) {
  return TestPipeline.create({ sql: ITEMS, tables: items(query, rest) });
}

test('a column that no query uses can change freely', async () => {
  const pipeline = await createPipeline('select id, stock from items');
  await pipeline.sync();
  const log = await pipeline.sync(`
    alter table items drop name; update items set stock = 0 where id = 1;
    alter table items add extra int default 7, alter price type text; update items set stock = 0 where id = 2;
    alter table items rename note to remark; update items set stock = 0 where id = 3`);
  expect(log).not.toContain('snapshot');
  await pipeline.expectEqual();
});

test('a running service takes up added columns and widened types', async () => {
  const pipeline = await createPipeline('select * from items');
  const service = pipeline.start();
  await pipeline.caughtUp(service);
  for (const sql of [
    'alter table items add tier int default 7',
    'alter table items add unset text',
    "update items set unset = 'set', tier = 8 where id < 4",
    'alter table items alter stock type bigint, alter price type numeric(30,4)',
    'update items set stock = 5000000000, price = 1.2345 where id = 5',
  ]) {
    await pipeline.sql(sql);
    await pipeline.caughtUp(service);
    await pipeline.expectEqual();
  }
  expect(await pipeline.query('select distinct typeof(stock) as stock, typeof(price) as price from items')).toEqual([
    { stock: 'BIGINT', price: 'DECIMAL(30,4)' },
  ]);
});

test('a renamed column that a query names stops the service, and editing the query resumes it', async () => {
  const pipeline = await createPipeline('select id, stock from items');
  const service = pipeline.start();
  await pipeline.caughtUp(service);
  await pipeline.sql('alter table items rename stock to quantity; update items set quantity = 0 where id = 1');
  await expect(service.waitFor('never', async () => false)).rejects.toThrow(
    /ended[^]*query of items is refused.*"stock"/,
  );

  await pipeline.configure({ tables: items('select id, quantity as stock from items') });
  expect(await pipeline.sync()).toContain('"items":{"inserts":0,"updates":1,"deletes":0}');
  await pipeline.expectEqual();
});

test('an edited query, an added column and a new table commit only the difference, as check foretells', async () => {
  const pipeline = await createPipeline('select id, stock from items where id <= 10');
  expect((await pipeline.run('check')).stdout).toContain('items: will be created');
  await pipeline.sync();
  expect((await pipeline.run('check')).stdout).toContain('will resume');

  const query =
    'select id, nullif(name, case when id > 3 then name end) as name, stock from items where id between 2 and 12';
  await pipeline.configure({ tables: { ...items(query), names: { query: 'select name from items', key: ['name'] } } });
  const { stdout } = await pipeline.run('check');
  expect(stdout).toContain('items: gains the column name');
  expect(stdout).toContain('names: will be created');
  expect(stdout).toContain('will take a snapshot');
  expect(await pipeline.sync()).toContain('"items":{"inserts":2,"updates":2,"deletes":1}');
  await pipeline.sync("update items set name = name || '!' where id in (2, 5)");
  await pipeline.expectEqual('items');
  await pipeline.expectEqual('names');
});

test('what Hudi cannot evolve is refused, and leaves the table alone until a rebuild', async () => {
  const original = items('select id, name, stock::bigint as stock from items', { partition_by: ['stock'] });
  const pipeline = await TestPipeline.create({ sql: ITEMS, tables: original });
  await pipeline.sync();
  const edits: [object, string][] = [
    [items('select id, stock::bigint as stock from items', { partition_by: ['stock'] }), 'the column name is dropped'],
    [items('select id, name, stock from items', { partition_by: ['stock'] }), 'stock changes from BIGINT to INTEGER'],
    [items(original.items.query, { partition_by: ['stock'], key: ['name'] }), 'key changes from [id] to [name]'],
    [items(original.items.query), 'partition_by changes from [stock] to []'],
  ];
  for (const [tables, reason] of edits) {
    await pipeline.configure({ tables });
    const { code, stderr } = await pipeline.attempt('run', '--once');
    expect(code).toBe(2);
    expect(stderr).toContain(reason);
    expect(stderr).toContain('run --rebuild items');
  }
  expect(await pipeline.attempt('check')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('run --rebuild items'),
  });
  await pipeline.configure({ tables: original });
  expect(await pipeline.sync('delete from items where id = 1')).not.toContain('snapshot');
  await pipeline.expectEqual();
});

test('a rebuild swaps the contents in one commit, under another key and partitioning too', async () => {
  const pipeline = await createPipeline('select id, name, stock from items');
  await pipeline.sync();
  await pipeline.configure({ tables: items('select id, name from items') });
  await pipeline.run('run', '--once', '--rebuild', 'items');
  expect((await pipeline.files('items')).filter((path) => /^\.hoodie\/\d/.test(path))).toEqual([
    expect.stringMatching(/deltacommit$/),
    expect.stringMatching(/replacecommit$/),
  ]);
  await pipeline.expectEqual();

  await pipeline.configure({
    tables: items('select name, id % 2 as odd from items', { key: ['name'], partition_by: ['odd'] }),
  });
  await pipeline.run('run', '--once', '--rebuild', 'items');
  await pipeline.sync('update items set id = 101 where id = 2');
  await pipeline.expectEqual();
  expect((await pipeline.files('items')).filter((path) => !/^(\.hoodie|odd=\d)\//.test(path))).toEqual([]);
  expect((await pipeline.store.get('items/.hoodie/hoodie.properties'))!.body.toString()).toContain(
    'recordkey.fields=name\n',
  );
});
