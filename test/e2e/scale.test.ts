import { expect, test } from 'vitest';
import { TestPipeline } from '../support/pipeline.js';

test('100 tables share one slot and one checkpoint', async () => {
  const names = Array.from({ length: 100 }, (_, index) => `t${index}`);
  const each = (sql: (name: string) => string) => names.map(sql).join(';\n');
  const pipeline = await TestPipeline.create({
    sql: each(
      (name) =>
        `create table ${name} (id int primary key, label text); insert into ${name} values (1, '${name}'), (2, 'b')`,
    ),
    tables: Object.fromEntries(names.map((name) => [name, { query: `select * from ${name}`, key: ['id'] }])),
  });
  await pipeline.sync();
  const log = await pipeline.sync(
    `begin; ${each((name) => `update ${name} set id = 3, label = label || '!' where id = 1`)}; commit`,
  );
  expect(log.match(/Checkpoint/g)).toHaveLength(1);
  expect(await pipeline.sql('select from pg_replication_slots where database = current_database()')).toHaveLength(1);
  const all = `select * from (${names.map((name) => `select '${name}' as source, id, label from ${name}`).join(' union all ')}) t order by 1, 2`;
  const byKey = (rows: any[]) => rows.map((row) => JSON.stringify(row)).sort();
  expect(byKey(await pipeline.query(all))).toEqual(byKey(await pipeline.sql(all)));
});

test('a table of 2,000 partitions is loaded, changed and compacted', async () => {
  const pipeline = await TestPipeline.create({
    sql: `create table events (id int primary key, day int, value int);
          insert into events select id, id % 2000, id from generate_series(1, 300000) id`,
    tables: { events: { query: 'select * from events', key: ['id'], partition_by: ['day'] } },
  });
  const totals = 'select count(*)::int as rows, sum(id::bigint * value + day)::text as sum from events';
  await pipeline.sync();
  await pipeline.sync('update events set value = 0, day = (day + id % 2) % 2000 where id % 71 = 0');
  expect(await pipeline.query(totals)).toEqual(await pipeline.sql(totals));
  await pipeline.run('compact');
  expect(await pipeline.query(totals, '--read-optimized')).toEqual(await pipeline.sql(totals));
});

test('tables that are compacted together each get their own rows and commits', async () => {
  const names = ['changed', 'emptied', 'half_emptied', 'quiet'];
  const create = (name: string) => `
    create table ${name} (id int primary key, part int, label text);
    insert into ${name} values (1, 1, '${name}'), (2, 2, '${name}');`;
  const pipeline = await TestPipeline.create({
    sql: names.map(create).join(''),
    tables: Object.fromEntries(
      names.map((name) => [name, { query: `select * from ${name}`, key: ['id'], partition_by: ['part'] }]),
    ),
  });
  await pipeline.sync();
  await pipeline.sync(`
    update changed set label = 'new'; delete from emptied;
    delete from half_emptied where id = 1; update half_emptied set label = 'newer'`);

  await pipeline.run('compact', '--purge');

  const filesOf = async (name: string) =>
    (await pipeline.files(name)).flatMap((path) => /\.(parquet|log|\w*commit)(?=$|\.\d)/.exec(path)?.[1] ?? []);
  expect(await Promise.all(names.map(filesOf))).toEqual([
    ['commit', 'parquet', 'parquet'],
    ['replacecommit'],
    ['replacecommit', 'parquet'],
    ['deltacommit', 'parquet', 'parquet'],
  ]);
  for (const name of names) await pipeline.expectEqual(name);
});

test('rows of which 2,048 fill a third of the memory are loaded, changed and deleted', async () => {
  const body = (seed: string) => `repeat(md5(${seed}), 1000)`;
  const pipeline = await TestPipeline.create({
    sql: `create table documents (id int primary key, title text, body text);
          alter table documents alter body set storage external;
          insert into documents select id, 'Title', ${body('id::text')} from generate_series(1, 4500) id;
          create table links (id int primary key, document int);
          insert into links select id, id from generate_series(1, 4500) id`,
    tables: {
      linked: { query: 'select l.id, title, body from links l join documents d on d.id = document', key: ['id'] },
    },
    config: { memory: '450MB' },
  });
  const digests = (rows: string) => `select id, title, md5(body) as body from ${rows} order by id`;
  const expectEqual = async () =>
    expect(await pipeline.query(digests('linked'))).toEqual(
      await pipeline.sql(digests('(select l.id, title, body from links l join documents d on d.id = document) t')),
    );
  await pipeline.sync();
  await pipeline.sync(`begin;
    update documents set body = ${body('body')} where id % 2 = 0;
    update documents set title = 'Renamed' where id % 2 = 1 or id % 100 = 0;
    delete from documents where id % 50 = 1;
    commit`);
  await expectEqual();

  await pipeline.run('compact', '--purge');
  await pipeline.sync(`update documents set id = id - 1, title = 'Moved' where id % 50 = 2`);
  await expectEqual();
});
