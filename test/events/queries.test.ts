import { beforeAll, expect, test } from 'vitest';
import { literal } from '../../src/duckdb/quote.js';
import { fakeFunction, messagesOf, NEVER, Rig } from './rig.js';

const rig = new Rig();
const TYPES = {
  n: 'INTEGER',
  s: 'VARCHAR',
  l: 'INTEGER[]',
  ls: 'STRUCT(a INTEGER, b INTEGER[])[]',
  meta: 'STRUCT(d VARCHAR, e INTEGER)',
};
const FEW = [
  {
    n: 1,
    s: '1',
    l: [3, 1, 2],
    ls: [
      { a: 2, b: [9, 8] },
      { a: 1, b: [] },
    ],
    meta: { d: 'x', e: 5 },
  },
  { n: 2, s: 'b', l: [], ls: null, meta: { d: 'canary', e: null } },
  { n: 3, s: null, l: [3, 1, 2], ls: [{ a: 7, b: [6] }], meta: null },
];

beforeAll(async () => {
  const columns = Object.entries(TYPES)
    .map(([name, type]) => `${name} ${type}`)
    .join(', ');
  await rig.db.run(`create table t(${columns}); create macro tenfold(x) as x * 10`);
});

test.each([
  "select * from t where meta.d <> 'canary'",
  'select s as n, n as s, t.l, meta.e from t',
  'select n as m, s from t where m > 1',
  'select * exclude (l) replace (n + 1 as n) rename (s as text) from t',
  'select * replace (struct_update(meta, e := tenfold(n)) as meta) from t',
  'select meta.*, s.upper() as u from t',
  'select x.b, x.a from t x(a, b)',
  'select t from t',
  'select to_json(x) as j from (select n, s from t) x',
  'select columns(*) from t',
  'select meta.e, t.meta.d, meta is null as gone from t',
  'select t.meta.e, meta.d.upper() as d from t',
  'select s, n as m from (select n, s, l from t where len(l) > 0) x where x.n > 1',
  'from (select s as n, n as s from t)',
  'select n from (select 7 as n, * from t)',
  'select e from (select meta.e from t)',
  'from (select * replace (-n as n), s as other from t)',
  'select *, to_json(x) as j from (from t) x',
  'from (from t) where columns(* exclude (l, ls)) is not null',
  'select * rename (n as m) from (from t)',
  'select * exclude (n), meta.e as n from t',
  'with a as (select * from t where n > 1), b(m) as (select n from a) select * from b',
  'select n, unnest(l) as x from t',
  'select n, unnest(ls, recursive := true) from t',
  'with a as (select n, unnest(l) as x from t) select *, unnest([x, -x]) as y from a',
  'select * from t, unnest(l) u',
  'select n, u.a, v from t, unnest(ls) u, unnest(u.b) v',
  'select u from t, unnest(l) u(x)',
  'select n, x from t left join unnest(l) u(x) on x > 1',
  'select n, r from t, range(n) r',
  'select n, key from t, json_each(to_json(meta))',
  'select x from t, (select unnest(l) as x) x',
  'select n, x.* from t, (select unnest(meta)) x',
  'select n, x.* from t, lateral (select unnest(flatten([l, [], [n]])) as y) x',
  'select n, x.* from t, lateral (select unnest(ls, recursive := true)) x',
  'select n, x.* from t, lateral (select sum(y)::int as total from unnest(l) u(y)) x',
  'select n, (select list(tenfold(x) order by x) from unnest(l) u(x)) as sorted from t',
  "select * from t join (values (1, 'a'), (3, 'b')) v(n, name) using (n)",
  "with v(k, name) as (values (1, 'a')) select s, v.* from t left join v on k = n",
  'select * from (values (1), (2)) v(k) right join t on k = n',
  'select * from t anti join (values (1)) v(n) using (n)',
  'select n from t where n in (select * from (values (1), (2))) and exists (from unnest(l))',
  "select n, 'a' as k from t union all select -n, s from t where tenfold(n) > 10",
])('a batch gives what DuckDB gives for each message alone: %s', async (query) => {
  const messages = messagesOf(FEW);
  const transform = await rig.transform(TYPES, query, [fakeFunction('tenfold', 'INTEGER', (x: number) => x * 10)]);
  const { outputs, rejects } = await transform.toMessages(messages, NEVER);
  expect(rejects).toEqual([]);
  const normal = (lines: string[]): string[] => lines.map((line) => JSON.stringify(JSON.parse(line))).sort();
  for (const [index, value] of FEW.entries()) {
    await rig.db.run(
      `truncate t; insert into t select unnest(from_json(${literal(JSON.stringify(value))}, ${literal(JSON.stringify(TYPES))}))`,
    );
    const expected = await rig.db.rows<{ json: string }>(
      `select to_json(result)::varchar as json from (${query}) result`,
    );
    const own = outputs.filter(({ message }) => message === messages[index]).map((it) => it.value.toString());
    expect(normal(own)).toEqual(normal(expected.map(({ json }) => json)));
  }
});

test.each([
  'select n, unnest(l) as x from t',
  'select n, x from t, unnest(l) u(x)',
  'select n, l[i] as x from t, unnest(l) with ordinality u(_, i)',
  'select n, l[i] as x from t, generate_series(1, len(l)) g(i)',
  'select n, x from t, (select unnest(l) as x)',
  'select n, x from t, (select x from unnest(l) u(x))',
  'select n, value::int as x from t, json_each(to_json(l))',
  'select n, l[i] as x from t, (values (1), (2), (3)) v(i)',
  'select n, x from (select n, unnest(l) as x from t) join range(10) r(x) using (x)',
  'select n, l[1] as x from t union all select n, unnest(l[2:]) from t',
])('output is in the order of the messages, and of their lists: %s', async (query) => {
  const values = Array.from({ length: 3000 }, (_, n) => ({ n, l: [(n * 7) % 10, 5, n % 3] }));
  const expected = values.flatMap(({ n, l }) => l.map((x) => `{"n":${n},"x":${x}}`));
  expect((await rig.run(TYPES, query, values)).lines.join()).toBe(expected.join());
});

test('a failure of the query rejects its message whole and alone, however many fail', async () => {
  const isBad = (n: number): boolean => n < 1000 || n % 97 === 0;
  const values = Array.from({ length: 3000 }, (_, n) => ({ n, s: isBad(n) ? `1,bad${n}` : '1,2' }));
  const { rows, reasons } = await rig.run(TYPES, "select n, unnest(s.split(','))::int as x from t", values);
  expect(rows).toEqual(
    values.flatMap(({ n }) =>
      isBad(n)
        ? []
        : [
            { n, x: 1 },
            { n, x: 2 },
          ],
    ),
  );
  expect(Object.entries(reasons).map(([n, reason]) => reason.includes(`'bad${n}'`) && Number(n))).toEqual(
    values.map(({ n }) => n).filter(isBad),
  );
});

test("a query cannot pass its own failure off as the database's", async () => {
  const { reasons } = await rig.run(TYPES, 'select error(s) as e from t', [{ s: 'FATAL Error: No space left' }]);
  expect(reasons).toEqual({ 0: 'The query fails on the message: FATAL Error: No space left.' });
});

test('the key, time, partition and offset are columns that * leaves out', async () => {
  const { lines } = await rig.run(
    { n: 'INTEGER' },
    'select *, _key, _timestamp as at, t._offset from t where _partition = 1',
    [{}, { n: 1 }],
  );
  expect(lines).toEqual(['{"n":1,"_key":"key 1","at":"2023-11-14T22:13:20.123Z","_offset":1152921504606846977}']);
  expect((await rig.run({ _key: 'INTEGER' }, 'select _key + 1 as k from t', [{ _key: 1 }])).rows).toEqual([{ k: 2 }]);
});

test('rows tell where they come from, and a rejected message leaves none', async () => {
  const tenfold = fakeFunction('tenfold', 'INTEGER', (x: number) => (x === 4 ? 'no' : x * 10));
  const transform = await rig.transform(TYPES, 'select s::int as s, tenfold(unnest(l)) as x from t', [tenfold]);
  const values = [{ s: '1', l: [2, 1] }, { s: 'x', l: [1] }, { l: [3, 4] }, 'no', { l: [3] }];
  const { table, rows, rejects } = await transform.toRows(messagesOf(values), NEVER);
  expect([rows, rejects.map(({ message }) => message.key!.toString())]).toEqual([3, ['key 1', 'key 2', 'key 3']]);
  expect(await rig.db.rows(`select * exclude (_lj_position) from ${table} order by _lj_message, _lj_position`)).toEqual(
    [
      { s: 1, x: 20, _lj_message: 0, _lj_partition: 0, _lj_offset: 2n ** 60n },
      { s: 1, x: 10, _lj_message: 0, _lj_partition: 0, _lj_offset: 2n ** 60n },
      { s: null, x: 30, _lj_message: 4, _lj_partition: 1, _lj_offset: 2n ** 60n + 4n },
    ],
  );
  expect(await transform.toRows([], NEVER)).toMatchObject({ rows: 0, rejects: [] });
});

test.each([
  ['select count(*) from t', 'the aggregate count()'],
  ['select n from (select max(n) as n from t)', 'the aggregate max()'],
  ['select (select sum(t.n)) from t', 'cannot run'],
  ['select n from t group by n', 'GROUP BY'],
  ['select n from t group by all', 'GROUP BY'],
  ['select row_number() over (order by n) from t', 'the window function row_number()'],
  ['select distinct n from t', 'DISTINCT'],
  ['with a as (from t limit 1) from a', 'LIMIT'],
  ['from t order by n', 'ORDER BY'],
  ['from t a join t b using (n)', 'a join of the topic with itself'],
  ['from t where n in (select n from t)', 'a subquery that reads the topic'],
  ['from t, unnest((select l from t))', 'a subquery that reads the topic'],
  ['from t full join (values (1)) v(n) using (n)', 'JOIN'],
  ['from (values (1)) v(n) left join t using (n)', 'JOIN'],
  ['from (values (1)) v(n) asof join t using (n)', 'ASOF JOIN'],
  ['from t union from t', 'UNION'],
  ['select n from t union all select 1', 'reads no topic'],
  ['unpivot t on n', 'PIVOT'],
  ['with recursive r as (select n from t union all select n from r) from r', 'recursive'],
  ['from t using sample 1', 'samples'],
  ['select now() from t', 'uses now(), so its result can change while a message does not'],
  ["from t, read_csv('x')", 'read_csv()'],
  ["select columns('.*') from t", 'by a pattern'],
  ["select * like 'n%' from t", 'by a pattern'],
  ['select #6 from t', 'by its position'],
  ['from (select 1 as _lj_row from t)', 'the name _lj_row'],
  ["from t, (select regexp_split_to_table(s, ','))", 'cannot be kept in order'],
  ['from t, (select unnest([l], recursive := true))', 'cannot be kept in order'],
  ['select n, s as N from t', 'two columns named N'],
  ['select nope from t', '"nope" not found'],
  ['select nope(n) from t', 'nope does not exist'],
  ['select 1', 'reads no topic'],
  ['from elsewhere', 'elsewhere, which is not a topic'],
  ['from t, untyped', 'two topics'],
  ['from untyped', 'Topic untyped has no types'],
  ['with c as (select f(1) as k) from t, c', 'where no message is in reach'],
  ['select f(x := n) from t', 'a named argument'],
  ['select list_reduce(l, lambda a, b: f(a, b)) from t', 'in the lambda of list_reduce()'],
])('%s is refused by name', async (query, words) => {
  await expect(rig.bind(TYPES, query, [fakeFunction('f', 'INTEGER', () => 0)])).rejects.toMatchObject({
    kind: 'config',
    message: expect.stringContaining(words) as unknown,
  });
});
