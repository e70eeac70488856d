import { expect, test, vi } from 'vitest';
import { fakeFunction, messagesOf, NEVER, Rig } from './rig.js';

const rig = new Rig(200e6);
const TYPES = {
  n: 'BIGINT',
  s: 'VARCHAR',
  l: 'BIGINT[]',
  page: 'STRUCT(slots MAP(VARCHAR, STRUCT(size BIGINT, body VARCHAR)))',
};
const VALUES = [
  { n: 1, s: '5', l: [1, 2] },
  { n: 2, s: 'x' },
  { n: 3, l: [2] },
  { n: 1, s: '5' },
];

test.each([
  ['select f(n) as v from t', [1, 2, 3], [10, 20, 30, 10]],
  ['select f(n) as v from t where n <> 2', [1, 3], [10, 30, 10]],
  ['select v from (select f(n) as v, n from t) where n <> 2', [1, 3], [10, 30, 10]],
  ['select n as v from t where f(n) > 10 and s is not null', [1, 2], [2]],
  ['select n as v from t where n = 3 or f(n) = 20', [1, 2], [2, 3]],
  ['select f(n) > 10 and n < 3 as v from t', [1, 2], [false, true, false, false]],
  ["select case when s = '5' then f(s::int) end as v from t", [5], [50, null, null, 50]],
  ['select coalesce(l[1], f(n)) as v from t', [2, 1], [1, 20, 2, 10]],
  ['select coalesce(f(n), f(-n)) as v from t', [1, 2, 3], [10, 20, 30, 10]],
  ['select case when f(n) = 20 then 0 else f(-n) end as v from t', [1, 2, 3, -1, -3], [-10, 0, -30, -10]],
  ['select f(f(n)) as v from t where n < 3', [1, 2, 10, 20], [100, 200, 100]],
  ['select f(-w) as v from (select f(n) as w from t) where w = 20', [1, 2, 3, -20], [-200]],
  ['select w + 1 as v from (select f(n) as w, w as again from t)', [1, 2, 3], [11, 21, 31, 11]],
  ["select coalesce(f(n), error('no value')) as v from t", [1, 2, 3], [10, 20, 30, 10]],
  ['select list_transform(l, lambda x: f(x)) as v from t', [1, 2], [[10, 20], null, [20], null]],
  ['select unnest(l).f() as v from t', [1, 2], [10, 20, 20]],
  ['select F(7) as v from t where n = 2', [7], [70]],
  ['select f(7) as v from t where n = 9', [], []],
])('only the calls that rows reach are made, once each: %s', async (query, args, values) => {
  const f = fakeFunction('f', 'BIGINT', (x: number) => x * 10);
  const { rows, reasons } = await rig.run(TYPES, query, VALUES, [f]);
  expect([rows, reasons]).toEqual([values.map((v) => ({ v })), {}]);
  expect(f.calls).toEqual(args.map((x) => `[${x}]`));
});

test("a function fills in a part of a message, and hides DuckDB's of its name", async () => {
  const fill = fakeFunction('first', 't.page.slots', (n: number, slots: Record<string, object>) =>
    Object.fromEntries(Object.entries(slots).map(([name, slot]) => [name, { ...slot, body: `${name} ${n}` }])),
  );
  const query = 'select * replace (struct_update(page, slots := first(n, page.slots)) as page) from t';
  const { rows } = await rig.run(TYPES, query, [{ n: 1, s: 'é', page: { slots: { main: { size: 2 } } } }], [fill]);
  expect(fill.calls).toEqual(['[1,{"main":{"size":2,"body":null}}]']);
  expect(rows).toEqual([{ n: 1, s: 'é', l: null, page: { slots: { main: { size: 2, body: 'main 1' } } } }]);
});

test('arguments and results are exact JSON', async () => {
  const f = fakeFunction('f', 'BIGINT[]', () => Buffer.from('[9223372036854775807]'));
  const query = "select f(n, null, 'nan'::double, timestamp '2024-01-01', {a: 'a'::blob}) as v, f() as w from t";
  const { lines } = await rig.run(TYPES, query, ['{"n":9007199254740993}'], [f]);
  expect(f.calls).toEqual(['[9007199254740993,null,"NaN","2024-01-01T00:00:00Z",{"a":"YQ=="}]', '[]']);
  expect(lines).toEqual(['{"v":[9223372036854775807],"w":[9223372036854775807]}']);
});

test('a failed call or an unfit result rejects the messages that needed it, and no others', async () => {
  const f = fakeFunction('f', 'STRUCT(a BIGINT)', (x: number) => {
    if (x === 1) throw new Error('The API is down');
    return x === 2 ? { a: 1.5 } : null;
  });
  const values = [{ l: [3, 1] }, { l: [3] }, { l: [2] }, { l: [1] }];
  const { rows, reasons } = await rig.run(TYPES, 'select f(unnest(l)) as v from t', values, [f]);
  expect(rows).toEqual([{ v: null }]);
  expect(reasons).toEqual({
    0: 'The call of f() failed: The API is down.',
    2: 'The result of f() has a value in a that does not fit the type BIGINT: 1.5.',
    3: 'The call of f() failed: The API is down.',
  });
});

test('the calls of overlapping batches are all handed over before any has ended', async () => {
  const answers: (() => void)[] = [];
  const later = (x: number): Promise<number> => new Promise((resolve) => answers.push(() => resolve(x)));
  const [f, g] = [fakeFunction('f', 'BIGINT', later), fakeFunction('g', 'BIGINT', later)];
  const transform = await rig.transform(TYPES, 'select f(n) as a, g(-n) as b from t', [f, g]);
  const batches = [[1, 2], [3]].map((batch) => transform.toMessages(messagesOf(batch.map((n) => ({ n }))), NEVER));
  await vi.waitFor(
    () =>
      expect([f.calls, g.calls]).toEqual([
        ['[1]', '[2]', '[3]'],
        ['[-1]', '[-2]', '[-3]'],
      ]),
    60_000,
  );
  answers.reverse().forEach((answer) => answer());
  expect((await Promise.all(batches)).map(({ outputs }) => outputs.map(({ value }) => value.toString()))).toEqual([
    ['{"a":1,"b":-1}', '{"a":2,"b":-2}'],
    ['{"a":3,"b":-3}'],
  ]);
});

test('an abort rejects no message, and leaves nothing behind', async () => {
  const controller = new AbortController();
  const f = fakeFunction('f', 'BIGINT', (x: number) => {
    if (x === 1) controller.abort(new Error('stopped'));
    return x;
  });
  const transform = await rig.transform(TYPES, 'select f(n) as v from t', [f]);
  await expect(transform.toRows(messagesOf([{ n: 1 }]), controller.signal)).rejects.toThrow('stopped');
  expect(await rig.db.rows('from duckdb_tables()')).toEqual([]);
  expect((await transform.toMessages(messagesOf([{ n: 2 }]), NEVER)).outputs).toHaveLength(1);
});

test("results larger than DuckDB's memory pass through it, and make the next batch small", async () => {
  const f = fakeFunction('f', 'VARCHAR', (n: number) => String(n).padEnd(400_000, 'x'));
  const transform = await rig.transform(TYPES, 'select n, {body: f(n)} as page from t', [f]);
  const values = Array.from({ length: 260 }, (_, n) => ({ n }));
  const { outputs, rejects } = await transform.toMessages(messagesOf(values), NEVER);
  expect(rejects).toEqual([]);
  expect(outputs.reduce((sum, { value }) => sum + value.length, 0)).toBeGreaterThan(rig.db.memoryBytes);
  expect(transform.batchSize * 400_000).toBeLessThan(rig.db.memoryBytes / 16);
});

test.each([
  ['t.page.nope', /names nope, which topic t lacks/],
  ['elsewhere.n', /is not a type/],
])('returns: %s is refused', async (returns, problem) => {
  await expect(rig.bind(TYPES, 'select f() from t', [fakeFunction('f', returns, () => 0)])).rejects.toThrow(problem);
});
