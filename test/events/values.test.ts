import { expect, test, vi } from 'vitest';
import { BOTH_WAYS, messagesOf, NEVER, Rig } from './rig.js';

const rig = new Rig();

test.each([
  ['BIGINT', '9223372036854775807'],
  ['BIGINT', '-9223372036854775808'],
  ['BIGINT', '9007199254740993'],
  ['BIGINT', '12.0', '12'],
  ['BIGINT', '1.2e3', '1200'],
  ['BIGINT', '0e999999999999', '0'],
  ['UBIGINT', '18446744073709551615'],
  ['HUGEINT', '-170141183460469231731687303715884105727'],
  ['TINYINT', '-128'],
  ['DECIMAL(38,9)', '12345678901234567890123456789.123456789'],
  ['DECIMAL(20,20)', '-5e-1', '-0.50000000000000000000'],
  ['DECIMAL(5,2)', '"1.250"', '1.25'],
  ['DOUBLE', '1.7976931348623157e308'],
  ['DOUBLE', '"NaN"'],
  ['DOUBLE[]', '["-Infinity",0.1]'],
  ['FLOAT', '0.1'],
  ['VARCHAR', '"2024-01-01T00:00:00+02:00 NaN \\u0000 \\" \\\\ 😀"'],
  ['TIMESTAMP', '"2024-02-29T23:59:59.123456Z"'],
  ['TIMESTAMP', '"2024-01-01T00:30:00.5+01:00"', '"2023-12-31T23:30:00.5Z"'],
  ['TIMESTAMP', '"2024-01-01 10:00"', '"2024-01-01T10:00:00Z"'],
  ['TIMESTAMPTZ[]', '["2024-01-01T00:00:00-0130",null]', '["2024-01-01T01:30:00Z",null]'],
  ['TIMESTAMP_NS', '"2024-01-01T00:00:00.123456789Z"'],
  ['DATE', '"0001-01-01"'],
  ['TIME', '"23:59:59.5"'],
  ['UUID', '"123e4567-e89b-12d3-a456-426614174000"'],
  ["ENUM('a''b', 'c')", '"a\'b"'],
  ['MAP(INTEGER, TIMESTAMP)', '{"-1":"2024-01-01T00:00:00Z","2":null}'],
  ['MAP(VARCHAR, STRUCT(a INT))', '{"":{},"A":null,"a":{"a":1}}', '{"":{"a":null},"A":null,"a":{"a":1}}'],
  [
    'JSON',
    '{ "a" : [ 123456789012345678901234567890, {}, [], "x", false ] }',
    '{"a":[123456789012345678901234567890,{},[],"x",false]}',
  ],
])('a %s keeps the value %s', async (type, json, written = json) => {
  for (const query of BOTH_WAYS) {
    expect(await rig.run({ v: type }, query, [`{"v":${json}}`])).toMatchObject({ lines: [`{"v":${written}}`] });
  }
});

test.each([
  ['BIGINT', ['1.5', '9223372036854775808', '-9223372036854775809', '1e19', '1e999999999', '"1"', 'true', '[]']],
  ['UTINYINT', ['-1', '256']],
  ['DECIMAL(5,2)', ['1.255', '1000', '"x"', '1e-3']],
  ['DOUBLE', ['1e999', '1e-999', '9007199254740993', '"1.5"']],
  ['FLOAT', ['1e39', '16777217']],
  ['VARCHAR', ['{}', '[]', '1', 'false']],
  ['BOOLEAN', ['0', '"true"']],
  [
    'TIMESTAMP',
    ['1700000000', '"2023-02-29T00:00:00Z"', '"2024-01-01T00:00:00.1234567Z"', '"2024-01-01T24:00Z"', '"infinity"'],
  ],
  ['TIMESTAMP_NS', ['"2300-01-01"']],
  ['DATE', ['"2024-01-01T10:00:00"']],
  ['UUID', ['"123"']],
  ["ENUM('a')", ['"A"']],
  ['INTEGER[]', ['{}', '[1,"2"]']],
  ['STRUCT(a INTEGER)', ['[1]', '"{}"', '{"a":1,"a":1}']],
  ['MAP(VARCHAR, INTEGER)', ['[]', '{"a":1,"\\u0061":2}', '{"a":1,"b":1,"b":2}']],
  ['MAP(INTEGER, INTEGER)', ['{"a":1}', '{"01":1}', '{"1.0":1}']],
])('a value that a %s cannot hold rejects its message alone, and the reason names the field', async (type, values) => {
  const messages = [...values, 'null'].map((json) => `{"outer":{"v":${json}}}`);
  const { lines, reasons } = await rig.run({ outer: `STRUCT(v ${type})` }, 'from t', messages);
  expect(lines).toEqual(['{"outer":{"v":null}}']);
  expect(Object.values(reasons)).toEqual(values.map((): unknown => expect.stringContaining(' outer.v')));
});

test('a message that is no JSON object of a bearable size is rejected, with its reason', async () => {
  const cases: [unknown, RegExp][] = [
    [null, /tombstone/],
    ['', /not JSON: it ends too soon/],
    ['{"id":1', /not JSON: it ends too soon/],
    ['{"id":1}{"id":2}', /not JSON from byte 9/],
    ['{"id":1,}', /not JSON/],
    ['{"id":01}', /not JSON/],
    ['{"other":NaN}', /not JSON/],
    ['{"other":"a\nb"}', /not JSON/],
    ['{"other":"\\ud800"}', /half of a surrogate pair/],
    [Buffer.from('{"other":"\xff"}', 'latin1'), /not UTF-8/],
    ['[{"id":1}]', /not an object/],
    ['null', /not an object/],
    [`{"other":${'['.repeat(1e5)}`, /nested more than 128 deep/],
    [`{"other":"${'x'.repeat(16e6)}"}`, /larger than 16MB/],
    [`{"list":[${'{},'.repeat(1e6)}{}]}`, /larger than 32MB once/],
  ];
  const types = { id: 'BIGINT', list: `STRUCT(${'a'.repeat(40)} INTEGER)[]` };
  const { rows, reasons } = await rig.run(types, 'select id from t', [...cases.map(([value]) => value), { id: 7 }]);
  expect(rows).toEqual([{ id: 7 }]);
  expect(Object.values(reasons)).toEqual(cases.map(([, reason]): unknown => expect.stringMatching(reason)));
});

test('a summary quotes nothing of the message', async () => {
  const transform = await rig.transform(
    { n: 'INTEGER', s: 'VARCHAR', m: 'MAP(VARCHAR, INTEGER)' },
    'select s::int from t',
  );
  const values = [{ n: 'secret' }, { s: 'secret' }, 'secret', '"secret"', '{"m":{"secret":1,"secret":1}}'];
  const { rejects } = await transform.toMessages(messagesOf(values), NEVER);
  expect(rejects.map(({ reason, summary }) => [reason.includes('secret'), summary.includes('secret')])).toEqual(
    values.map(() => [true, false]),
  );
});

test('white space and a byte order mark are read, and missing fields are null', async () => {
  const pretty = `\ufeff${JSON.stringify({ b: { d: [1] } }, null, '\t')
    .replaceAll('\n', '\r\n')
    .replaceAll(':', ' :')}\n`;
  for (const query of BOTH_WAYS) {
    const { rows } = await rig.run({ a: 'VARCHAR', b: 'STRUCT(c INT, d INT[])' }, query, [pretty, '{ }']);
    expect(rows).toEqual([
      { a: null, b: { c: null, d: [1] } },
      { a: null, b: null },
    ]);
  }
});

test('undeclared fields are counted, and each is named in the log once', async () => {
  const log = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const transform = await rig.transform({ a: 'STRUCT(b INTEGER)' }, 'from t', [], log);
  const value = { x: { deep: [1] }, a: { y: 2, b: 1 } };
  const { outputs } = await transform.toMessages(messagesOf([value, value]), NEVER);
  expect(outputs.map((it) => it.value.toString())).toEqual(['{"a":{"b":1}}', '{"a":{"b":1}}']);
  expect(transform.undeclared).toBe(4);
  expect(log.warn.mock.calls.map(([fields]): unknown => fields)).toEqual([
    { topic: 't', field: 'x' },
    { topic: 't', field: 'a.y' },
  ]);
});

test('whatever a query computes is written as valid JSON', async () => {
  const query = `select {n: ['nan'::double, '-inf'::float]} as a, '\\xFF"a'::blob as b, map {1: 0.5::decimal(20,20)} as c,
    '[nan, -Inf]'::json as d, (timestamp '2024-01-01', 'infinity'::timestamp) as e, interval 1 day as "f""" from t`;
  expect((await rig.run({ id: 'INTEGER' }, query, [{}])).rows).toEqual([
    {
      a: { n: ['NaN', '-Infinity'] },
      b: '/yJh',
      c: { 1: 0.5 },
      d: ['nan', '-Inf'],
      e: ['2024-01-01T00:00:00Z', 'infinity'],
      'f"': '1 day',
    },
  ]);
});

test.each([
  ['BIGNT', /not a type/],
  ['INTEGER), (select 1', /not a type/],
  ['INTEGER) from range(1', /not a type/],
  ['INTEGER); create table made(a int', /not a type/],
  ['BLOB[]', /uses BLOB/],
  ['MAP(DATE, INTEGER)', /keys of type DATE/],
  [`INTEGER${'[]'.repeat(40)}`, /nested more than 32/],
])('the column type %s is refused', async (type, problem) => {
  await expect(rig.bind({ v: type }, 'from t')).rejects.toMatchObject({
    kind: 'config',
    message: expect.stringMatching(new RegExp(`^The type of t.v .*${problem.source}`)) as unknown,
  });
});

test('large batches, which another thread checks, give what small ones do', async () => {
  const odd = [null, '{', { n: 1.5 }, { n: 7, extra: true }];
  const values = Array.from({ length: 3000 }, (_, n) => (n % 100 < 4 ? odd[n % 100] : { n, text: 'é'.repeat(n) }));
  const messages = messagesOf(values);
  const outcome = async (size: number) => {
    const fields: string[] = [];
    const log = { debug() {}, info() {}, error() {}, warn: ({ field }: any) => fields.push(field) };
    const transform = await rig.transform({ n: 'BIGINT', text: 'VARCHAR' }, 'select text, n + 1 as m from t', [], log);
    const parts = Array.from({ length: 3000 / size }, (_, at) => messages.slice(at * size, (at + 1) * size));
    const results = await Promise.all(parts.map((part) => transform.toMessages(part, NEVER)));
    results.push(await transform.toMessages(messages.slice(0, size), NEVER));
    return {
      lines: results.slice(0, -1).flatMap(({ outputs }) => outputs.map(({ value }) => value.toString())),
      reasons: results
        .slice(0, -1)
        .flatMap(({ rejects }) => rejects.map(({ message, reason }) => [message.offset, reason])),
      again: results.at(-1)!.outputs[1]!.value.toString(),
      fields,
    };
  };
  const small = await outcome(50);
  expect([small.lines.length, small.reasons.length, small.fields]).toEqual([2910, 90, ['extra']]);
  expect(await outcome(1000)).toEqual(small);
});
