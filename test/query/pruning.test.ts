import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { FolderStore } from '../../src/storage/folder-store.js';
import { createLake } from './lake.js';

afterEach(() => void vi.restoreAllMocks());

const DEFAULT = '__HIVE_DEFAULT_PARTITION__';
const ALL = ['10', DEFAULT, 'a', 'b', 'c%2Fd'];

async function createShop() {
  const lake = await createLake(['t', 'u']);
  const rows = (count: number) => `
    select i::int as id, ['a', 'b', 'c/d', '10', '', null, '${DEFAULT}'][i % 7 + 1] as p, (i % 5)::int as v
    from range(${count}) r(i)`;
  await lake.writer.create('t', ['p'], rows(20));
  await lake.writer.commit('t', `select * replace (if(id = 0, 'b', p) as p) from (${rows(22)}) where id <> 8`);
  await lake.writer.create('u', [], rows(9));
  const download = vi.spyOn(FolderStore.prototype, 'download');

  /** Checks the result against DuckDB's over whole tables, and gives the partitions that were downloaded. */
  async function partitionsRead(sql: string): Promise<string[]> {
    download.mockClear();
    const asText = `select r::varchar as line from (${sql}) r order by line`;
    expect(await lake.rows(asText), sql).toEqual(await lake.writer.db.rows(asText));
    const folders = download.mock.calls.map(([key]) => key.split('/').slice(1, -1).join('/'));
    return [...new Set(folders.filter(Boolean).map((folder) => folder.replace(/\w+=/g, '')))].sort();
  }
  return { ...lake, partitionsRead };
}

async function expectPartitions(
  cases: [sql: string, partitions: string[]][],
  shop?: Awaited<ReturnType<typeof createShop>>,
) {
  const { partitionsRead } = shop ?? (await createShop());
  for (const [sql, partitions] of cases) expect.soft(await partitionsRead(sql), sql).toEqual(partitions);
}

test('a filter on a partition column downloads only the partitions that can pass it', () =>
  expectPartitions([
    [`from t where p = 'a'`, ['a']],
    [`from T where T.P = 'c/d' and v > 0`, ['c%2Fd']],
    [`from t x where x.p in ('a', 'b')`, ['a', 'b']],
    [`from t where p between 'a' and 'b'`, ['a', 'b']],
    [`from t where p > 'a' and p not like 'c%'`, ['b']],
    [`from t where upper(p) || '!' = 'A!'`, ['a']],
    [`from t where try_cast(p as int) = 10`, ['10']],
    [`from t where (p = 'a' and v = 2) or (p = 'b' and v = 1)`, ['a', 'b']],
    [`from t where p = 'a' and random() < 2 and id in (select id from u)`, ['a']],
    [`select count(*) from t where p = 'none'`, []],
    [`select upper(p) as q from t where q = 'B'`, ['b']],
    [`from t, range(2) where p = 'a'`, ['a']],
  ]));

test('the default partition holds null, the empty string and its own name', () =>
  expectPartitions([
    [`from t where p is null`, [DEFAULT]],
    [`from t where p = ''`, [DEFAULT]],
    [`from t where p = '${DEFAULT}'`, [DEFAULT]],
    [`from t where p is not null`, ALL],
    [`from t where p is null and p = ''`, []],
  ]));

test('a filter reaches its table through joins, subqueries and WITH', () =>
  expectPartitions([
    [`from t join u on t.id = u.id and t.p = 'a'`, ['a']],
    [`from t join u using (p) where p = 'a'`, ['a']],
    [`from u right join t using (p) where p = 'a'`, ['a']],
    [`from t left join u using (id) where t.p = 'a'`, ['a']],
    [`from u left join t on t.id = u.id and t.p = 'a'`, ['a']],
    [`from u full join t using (id) where t.p = 'a'`, ['a']],
    [`from u anti join t on t.id = u.id and t.p = 'a'`, ['a']],
    [`from t x join t y using (v) where x.p = 'a' and y.p = 'b'`, ['a', 'b']],
    [`from u where exists (from t where t.id = u.id and p = 'a')`, ['a']],
    [`from (select * exclude (v) from t order by id) where p = 'a'`, ['a']],
    [`from (select upper(p) as q, count(*) as n from t group by all) where q = 'A' and n > 1`, ['a']],
    [`from (select p, length(p) + count(*) as n from t group by p) where n > 1 and p = 'a'`, ['a']],
    [`with c as (select p as q, id from t) from c x, c y where x.q = 'a' and y.q = 'b'`, ['a', 'b']],
    [`with unused as (from t) from t where p = 'a' union all from t where p = 'b'`, ['a', 'b']],
    [`with t as (select id, 'z' as p from t where p = 'a') from t where p = 'z'`, ['a']],
    [`select column_name from (describe t)`, []],
    [`select column_name, count from (summarize from t where p = 'a')`, ['a']],
  ]));

test('nothing is left out where that could change the result', () =>
  expectPartitions(
    [
      `from t where p = 'a' or v = 1`,
      `from t where not (p = 'a' and v = 1)`,
      `from t where p = 'a' or random() < 2`,
      `from t where length(p) + random() < 99 or p is null`,
      `from t where p collate nocase = 'A'`,
      `from t left join u on t.id = u.id and t.p = 'a'`,
      `from t anti join u on t.id = u.id and t.p = 'a'`,
      `from t full join u on t.id = u.id and t.p = 'a'`,
      `from u left join t using (id) where t.p is null`,
      `from u left join t using (id) where coalesce(t.p, 'a') = 'a'`,
      `from u left join (select id, coalesce(p, '?') as q from t) using (id) where q is null`,
      `from u left join t using (p) where p = 'a'`,
      `from t full join u using (p) where p = 'a'`,
      `from u natural left join t where p = 'a'`,
      `from t x join t y using (v) where x.p = 'a'`,
      `from u asof join t on u.id >= t.id where t.p = 'a'`,
      `from (from t order by id) x positional join (from range(9)) where x.p = 'a'`,
      `from t where p = 'a' and v < (select avg(v) from t)`,
      `from u where exists (from t where u.p = 'a' and t.id = u.id + 1)`,
      `from (from t order by id limit 9) where p = 'a'`,
      `from (select *, rank() over (order by id) from t) where p = 'a'`,
      `from (from t qualify rank() over (order by id) < 9) where p = 'a'`,
      `from (select distinct on (v) * from t order by v, id) where p = 'a'`,
      `from (select p, count(*) from t group by rollup (p)) where p is null`,
      `from (select max(p) as p from t) where p = 'a'`,
      `from (select nullif(first(p order by id), '') as p from t) where p = 'a'`,
      `from (select * replace ('a' as p) from t) where p = 'a'`,
      `from (select 'a' as p, p from t) where p = 'a'`,
      `from (select v, v::varchar as v, p as v_1 from t) where v_1 = '1'`,
      `from (select unnest({p: 'a'}), p from t) where p = 'a'`,
      `from (select p as q, 'a' as p from t) where p.concat(q) = 'ab'`,
      `from (select p as q from t) where to_json(struct_pack(q)) = '{"q":"a"}'`,
      `from t x(p, id) where p = 10`,
      `select p as v from t where v = '1'`,
      `with c as (from t) from c where p = 'a' union all from c`,
      `with x as (from t where p = 'b'),
            y as (with recursive t as (select id, p from t union select id + 50, 'z' from t where p = 'a') from t)
       select id, p from x union all from y`,
    ].map((sql) => [sql, ALL]),
  ));

test('a filter that fails on a partition value is left to the query', async () => {
  const shop = await createShop();
  await expect(shop.rows('from t where p::int = 10')).rejects.toThrow('Conversion Error');
  expect(await shop.partitionsRead(`from t where p = '10' and case when p = '10' then p::int end = 10`)).toEqual([
    '10',
  ]);
});

test('dates, numbers, times and several partition columns prune by value, not by text', async () => {
  const shop = await createShop();
  await shop.writer.create(
    'w',
    ['day', 'n'],
    `select i as id, [date '2023-12-31', date '2024-02-29', null][i % 3 + 1] as day, [9, 10][i % 2 + 1] as n
     from range(12) r(i)`,
  );
  await shop.writer.create(
    'x',
    ['ts'],
    `select i as id, timestamp '2024-01-01' + to_hours(i) as ts from range(2) r(i)`,
  );
  await expectPartitions(
    [
      [`from w where n > 9 and year(day) = 2024`, ['2024-02-29/10']],
      [`from w where day is null and n < 10`, [`${DEFAULT}/9`]],
      [`from w where day + n = '2024-01-09'`, ['2023-12-31/9']],
      [`from w where day > current_date - 7 or day > now() - interval 7 day`, []],
      [`from x where ts > '2024-01-01 01:30:00+01'`, ['2024-01-01 01%3A00%3A00+00']],
    ],
    shop,
  );
});

test("another writer's folders prune only where their names are plainly the values", async () => {
  const shop = await createShop();
  const foreign = { 'lakejoin.owner': undefined };
  await shop.writer.create('plain', ['p'], 'from t', foreign);
  const byPattern = { 'hoodie.table.keygenerator.class': 'org.apache.hudi.keygen.TimestampBasedKeyGenerator' };
  await shop.writer.create('patterned', ['p'], 'from t', { ...foreign, ...byPattern });
  await expectPartitions(
    [
      [`from plain where p = 'a'`, ['a', 'c%2Fd']],
      [`from patterned where p = 'a'`, ALL],
    ],
    shop,
  );
});

test('WITH queries that double at each step do not hold up planning', async () => {
  const steps = Array.from({ length: 12 }, (_, n) => `c${n + 1} as materialized (from c${n} union from c${n})`);
  await expectPartitions([[`with c0 as (from t where p = 'a'), ${steps.join(', ')} from c12`, ALL]]);
});

/** Every relation has the columns id, p and v. */
const { query } = fc.letrec<{ query: string; source: string }>((tie) => {
  const atom = (alias: string) =>
    fc
      .constantFrom(`@p = 'a'`, `@p in ('b', '')`, `@p is null`, `@p > 'a'`, `coalesce(@p, 'a') = 'a'`, `@v < 2`)
      .map((text) => text.replace('@', alias));
  const condition = (...aliases: string[]) => {
    const one = fc.oneof(...aliases.map(atom));
    const two = fc.tuple(one, fc.constantFrom('and', 'or', 'and not'), one).map((parts) => `(${parts.join(' ')})`);
    return fc.oneof(one, one, two, fc.constant('true'));
  };
  const shape = fc.constantFrom(
    'select * from @',
    `select id, coalesce(p, 'a') as p, v from @`,
    'select min(id) as id, p, count(*)::int as v from @ group by p',
    'select id, p, (count(*) over ())::int as v from @',
    'select distinct v as id, p, v from @',
    'select * from @ order by all limit 9',
  );
  const single = fc
    .tuple(shape, tie('source'), condition(''))
    .map(([shape, source, where]) => shape.replace('@', `${source} where ${where}`));
  const joined = fc
    .tuple(
      fc.constantFrom('x.p', 'y.p', 'coalesce(x.p, y.p)'),
      fc.tuple(tie('source'), fc.constantFrom('inner', 'left', 'right', 'full'), tie('source')),
      fc.oneof(
        condition('x.', 'y.').map((on) => `on x.v = y.id and ${on}`),
        fc.constant('using (p)'),
      ),
      condition('x.', 'y.'),
    )
    .map(
      ([p, [left, kind, right], on, where]) =>
        `select x.id, ${p} as p, y.v from ${left} x ${kind} join ${right} y ${on} where ${where}`,
    );
  const subquery = tie('query').map((sql) => `(${sql})`);
  return {
    query: fc.oneof(single, joined),
    source: fc.oneof({ maxDepth: 2, depthIdentifier: 'source' }, fc.constant('t'), fc.constant('u'), subquery),
  };
});

test('generated queries give the same rows as over whole tables', async () => {
  const { partitionsRead } = await createShop();
  let pruned = 0;
  const numRuns = Number(process.env.PRUNING_RUNS ?? 100);
  await fc.assert(
    fc.asyncProperty(query, async (sql) => {
      const { length } = await partitionsRead(sql);
      if (length > 0 && length < ALL.length) pruned++;
    }),
    { numRuns },
  );
  expect(pruned).toBeGreaterThan(0);
});
