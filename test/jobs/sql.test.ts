import { mkdtemp, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from '../../src/duckdb/database.js';
import { planJob, refuseUnknownTables } from '../../src/jobs/sql/plan.js';
import { LakeWriter } from '../query/lake-writer.js';
import { createSite } from './inputs-support.js';

const PAGES = `from (values ('a', 3, '200', date '2026-05-07'), ('b', 4, '-', date '2026-05-08'),
                            ('it''s $name', 50, '0200', date '2026-05-09')) t(page, views, status, seen)`;

async function withPages() {
  const site = await createSite('folder', { partitioning: '@daily' });
  await site.write('year=2026/month=5/day=8', { 'part-0.parquet': PAGES });
  return site;
}

async function planner(dataset: object) {
  const { config, folder } = await createSite('folder', dataset);
  const db = await Database.open({ scratch: join(folder, 'plan'), memoryBytes: 1e9 });
  onTestFinished(() => db.close());
  const plan = (query: string, params = {}, schedule = '@daily') =>
    planJob(db, config, { ...config.jobs[0]!, query, schedule }, params);
  return { config, plan };
}

test('a parameter is a value of the type that its place calls for', async () => {
  const { rows, types } = await withPages();
  const params = {
    least: '3.5',
    n: '1',
    status: '200',
    since: '2026-05-08',
    on: 'true',
    code: '007',
    big: '5000000000',
  };
  const pages = async (rest: string) => (await rows(`select page from hits ${rest}`, { params })).flat();
  expect(await pages('where views > $least and views<$big and $on order by views limit $n')).toEqual(['b']);
  expect(await pages('where status = $status')).toEqual(['a']);
  expect(await pages("where status in ($status, '-') and views>=$n+$n*3")).toEqual(['b']);
  expect(await pages('where left(status, $n * 4) = $status')).toEqual(['a']);
  expect(await pages('where seen < $since and seen = $since - $n and views < $code')).toEqual(['a']);
  expect(await pages('where seen >= $interval_start and seen < $interval_end')).toEqual(['b']);
  expect(await pages('where seen + interval $n day = make_date($year, $month, $day)')).toEqual(['a']);
  // A bare 1 would be the position of a column.
  expect(await rows('select count(*) as pages from hits group by $n', { params })).toEqual([[3]]);
  const all = 'select $year, $interval_end, $least, $since, $on, $code, $big, sum(views) as total from hits';
  expect(await types(all, { params })).toEqual({
    ...{ year: 'INTEGER', interval_end: 'TIMESTAMP WITH TIME ZONE', least: 'DECIMAL(2,1)', since: 'DATE' },
    ...{ on: 'BOOLEAN', code: 'VARCHAR', big: 'BIGINT', total: 'DECIMAL(38,0)' },
  });
});

test('a value never becomes SQL, and $name in a string, a quoted name or a comment is text', async () => {
  const { rows, folder } = await withPages();
  const name = `x' or 1=1 --\n"; \\ é $$ $table`;
  const query = `
    -- é $absent
    select $name as a, e'\\'$absent' as "$absent", $q$ $absent $q$ as c, $table.views /* $absent */
    from $table where page = 'it''s $name' or page = $name; -- the end`;
  expect(await rows(query, { params: { name, table: 'HITS' } })).toEqual([[name, "'$absent", ' $absent ', 50]]);

  const secret = join(folder, 'secret.csv');
  await writeFile(secret, 'a\n1\n');
  for (const table of ['hits where false', '(select 1)', secret, '../hits', 'duckdb_settings', '']) {
    await expect(rows('from $table', { params: { table } }), table).rejects.toMatchObject({
      kind: 'config',
      message: expect.stringContaining('There is no table'),
    });
  }
  await expect(rows(`from read_csv('${secret}')`)).rejects.toThrow('read_csv is not available');
  await expect(rows('from hitz')).rejects.toMatchObject({ remedy: 'Did you mean hits?' });
  await expect(rows('select page, views as PAGE from hits')).rejects.toThrow('two columns named page');
  await expect(rows('select user from hits')).rejects.toThrow('uses user');
  await expect(rows('select nope from hits')).rejects.toMatchObject({ kind: 'config', message: /nope/ });
});

test('a plan names the inputs, and refuses a wrong query without storage', async () => {
  const { config, plan } = await planner({ partitioning: '@daily' });
  const found = await plan('with w as (from $t) from w, DAILY, other', { t: 'hits' });
  expect(found).toMatchObject({ tables: ['daily', 'other'], unknown: ['other'], datasets: [{ name: 'hits' }] });
  expect(() => refuseUnknownTables(config, found)).toThrow('There is no table "other"');
  const refusals: [string, string, object?][] = [
    ['select $absent', 'There is no parameter $absent'],
    ['select ${year}', 'The SQL has ${'],
    ['select $1, ?', 'without a name'],
    ['select 1', '$year cannot be set', { year: '1' }],
    ['select 1; select 2', '2 statements'],
    ['delete from hits', 'not a SELECT'],
    ["select 'open", 'not valid'],
    ['select 1 as $t', 'neither a value nor a table', { t: 'a' }],
    ['select h.$t from hits h', 'neither a value nor a table', { t: 'a' }],
    ['with w as (select 1) from $t', 'name of a WITH query', { t: 'w' }],
    ['select now()', 'uses now()'],
    ['from hits where random() < 0.5', 'uses random()'],
    ['select current_date', 'uses current_date'],
    ['from hits limit $day', 'LIMIT without an order'],
  ];
  for (const [query, message, params] of refusals) {
    await expect(plan(query, params), query).rejects.toMatchObject({
      kind: 'config',
      message: expect.stringContaining(message),
    });
  }
});

test("a query that asks for partitions outside its interval is refused, and one within it isn't", async () => {
  const { plan } = await planner({ partitioning: '@hourly', where: { site: 'text' } });
  const today = 'year = $year and month = $month and day = $day';
  for (const condition of [
    today,
    'day = $day',
    'hour < 12',
    `${today} and site = 'text'`,
    "site like 't%' and n > 1",
  ]) {
    await plan(`from hits where ${condition}`);
  }
  await plan(`from hits where ${today} and hour = $hour`, {}, '@hourly');
  await plan(
    'from hits where make_date(year, month, day) between $interval_start and $interval_end - interval 1 day',
    {},
    '@weekly',
  );
  const refused = {
    'from hits where make_date(year, month, day) > $interval_start - interval 7 day': 'month=4/day=30',
    'from (select max(hour) as last from hits where day = $day + 2) where last > 3': 'day=3',
    'from hits where year = $year and month = $month': 'month=5/day=2',
    [`with h as (from hits) from h a join h b using (n) where a.day = $day and b.day = $day + 1`]: 'day=2',
    [`from hits where ${today} and site in ('text', 'upload')`]: 'site=upload',
  };
  for (const [query, partition] of Object.entries(refused)) await expect(plan(query), query).rejects.toThrow(partition);
  await expect(plan(`from hits where ${today}`, {}, '@hourly')).rejects.toThrow('day=1/hour=1');

  const monthly = await planner({ partitioning: '@monthly' });
  await monthly.plan("from hits where snapshot = strftime($interval_start, '%Y-%m')");
  await expect(monthly.plan('from hits where snapshot = $s', { s: '2026-04' })).rejects.toThrow('snapshot=2026-04');
});

test('parameters prune the partitions of a lake table, which joins with a dataset', async () => {
  const { rows, store, folder } = await withPages();
  const writer = await LakeWriter.open(store.url, await mkdtemp(join(folder, 'writer-')));
  onTestFinished(() => writer.close());
  const orders = `select id::integer as id, date '2026-05-07' + (id % 3)::integer as day, (id % 2)::varchar as shop
                  from range(12) t(id)`;
  await writer.create('orders', ['day', 'shop'], orders);
  await writer.commit('orders', 'from orders where id <> 7');
  // Only a query that prunes does without them.
  for (const { key } of await store.list('orders/')) {
    if (/day=2026-05-0[79]|shop=0/.test(key) && !key.includes('.hoodie')) await store.put(key, Buffer.from('damaged'));
  }
  const query = `select id, page from $t o join hits on seen = o.day
                 where o.day >= $interval_start and o.day < $interval_end and shop = $shop`;
  expect(await rows(query, { params: { t: 'orders', shop: '1' } })).toEqual([[1, 'b']]);
  await expect(rows(query, { params: { t: 'orders', shop: '0' } })).rejects.toThrow('The lake file');
});

test('a query larger than memory spills, a stopped one ends, and neither leaves its scratch files', async () => {
  const { rows, folder } = await createSite('folder', { partitioning: '@daily' });
  const large = "select count(*) as n from (select distinct repeat('x', 100) || range from range(1500000))";
  expect(await rows(large, { memoryBytes: 200e6 })).toEqual([[1_500_000]]);
  const endless = rows('select sum(hash(range)) as n from range(10000000000000)', {
    stop: AbortSignal.timeout(400),
  });
  await expect(endless).rejects.toMatchObject({ name: 'TimeoutError' });
  expect((await readdir(folder, { recursive: true })).filter((path) => path.includes('engine-'))).toEqual([]);
});
