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
