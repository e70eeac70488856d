import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { tableFromIPC, Vector } from 'apache-arrow';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { literal } from '../../src/duckdb/quote.js';
import { FORMATS } from '../../src/query/formats/index.js';
import { runQuery } from '../../src/query/run.js';
import { collector, createLake } from './lake.js';

type Lake = Awaited<ReturnType<typeof createLake>>;

async function parquetOf(lake: Lake, sql: string): Promise<string> {
  const file = join(lake.writer.db.scratch, 'result.parquet');
  await writeFile(file, await lake.bytes(sql, { format: 'parquet' }));
  return `read_parquet(${literal(file)})`;
}

const arrowOf = async (lake: Lake, sql: string) => tableFromIPC(await lake.bytes(sql, { format: 'arrow' }));

describe('json', () => {
  test('keeps every digit of integers and decimals', async () => {
    const { text } = await createLake();
    const sql = `
      select 9007199254740993 as big, (1::hugeint << 100) as huge, 12345678901234567890.123456780 as wide,
             -0.001::decimal(3,3) as small, 0.1::float as single, 1e308 as double, [9007199254740993] as list,
             [0.5::decimal(20,20)] as halves`;
    expect(await text(sql, 'json')).toBe(
      '{"big":9007199254740993,"huge":1267650600228229401496703205376,"wide":12345678901234567890.123456780,' +
        '"small":-0.001,"single":0.1,"double":1e308,"list":[9007199254740993],"halves":[0.50000000000000000000]}\n',
    );
  });

  test('makes strings of NaN and Infinity at any depth, and leaves text alone', async () => {
    const { rows } = await createLake();
    const sql = String.raw`
      select 'é\"NaN" \' as "NaN", 'nan'::double as a, '-inf'::float as b, {c: ['inf'::double, 1]} as d, 'Infinity' as e`;
    expect(await rows(sql)).toEqual([
      { NaN: 'é\\"NaN" \\', a: 'NaN', b: '-Infinity', d: { c: ['Infinity', 1] }, e: 'Infinity' },
    ]);
  });

  test('gives each row one line, and each column its own key', async () => {
    const { rows } = await createLake();
    const sql = `
      select 1 as id, 2 as ID, 3 as id_1, null as "it's ""x""", '{\n"a": 1}'::json as doc, 'a\nb' as text,
             timestamptz '2024-01-02 03:04:05+01' as time, '\\xFF'::blob as bytes, true as flag`;
    expect(await rows(sql)).toEqual([
      {
        ...{ id: 1, ID_2: 2, id_1: 3, 'it\'s "x"': null, doc: { a: 1 }, text: 'a\nb' },
        ...{ time: '2024-01-02 02:04:05+00', bytes: '\\xFF', flag: true },
      },
    ]);
  });
});

test('csv has a header, quotes what needs it, and tells null from the empty string', async () => {
  const { text } = await createLake();
  const sql = `from (values (1, null, [1, 2]), (null, '', null), (3, 'a,"b"', []), (4, 'c\r\nd', [5])) t(n, "s,t", l)`;
  expect(await text(sql, 'csv')).toBe('n,"s,t",l\n1,,"[1, 2]"\n,"",\n3,"a,""b""",[]\n4,"c\r\nd",[5]\n');
});

describe('table', () => {
  test('aligns columns by the room that they take, and escapes control characters', async () => {
    const { text } = await createLake();
    const values = `(1, '東京', 'a\nb\t'), (-250, 'e\u0301😀', '\x1b[2J\u009b\u202e'), (null, 'Paris', null)`;
    expect((await text(`from (values ${values}) t(n, city, "no\rte")`, 'table')).split('\n')).toEqual([
      '   n | city  | no\\rte',
      '-----+-------+----------------------',
      '   1 | 東京  | a\\nb\\t',
      '-250 | e\u0301😀   | \\u001b[2J\\u009b\\u202e',
      'NULL | Paris | NULL',
      '(3 rows)',
      '',
    ]);
  });

  test('shows a long value whole, without padding the others to it', async () => {
    const { text } = await createLake();
    const lines = (await text(`from (values (repeat('x', 500), 1), ('y', 2)) t(s, n)`, 'table')).split('\n');
    expect(lines.slice(2, 4)).toEqual([`${'x'.repeat(500)} | 1`, `${'y'.padEnd(80)} | 2`]);
  });
});

test('parquet keeps types, and a sum of integers exact', async () => {
  const lake = await createLake();
  const sql = `
    select sum(9007199254740993) as total, [sum(1)] as totals, 1.50 as price, date '2024-02-29' as day, null as nothing`;
  const file = await parquetOf(lake, sql);
  const types = (await lake.writer.db.describe(`from ${file}`)).map(({ type }) => String(type));
  expect(types.slice(0, 4)).toEqual(['DECIMAL(38,0)', 'DECIMAL(38,0)[]', 'DECIMAL(3,2)', 'DATE']);
  expect(await lake.writer.db.rows(`select total::varchar as total from ${file}`)).toEqual([
    { total: '9007199254740993' },
  ]);
});

describe('arrow', () => {
  const COLUMNS: [sql: string, type: string, value: unknown][] = [
    ['true', 'Bool', true],
    ['-3::tinyint', 'Int8', -3],
    ['7', 'Int32', 7],
    ['9007199254740993', 'Int64', 9007199254740993n],
    ['18446744073709551615::ubigint', 'Uint64', 18446744073709551615n],
    ['1.5::float', 'Float32', 1.5],
    [`'nan'::double`, 'Float64', NaN],
    ['-1.50', 'Decimal[3e+2]', '-150'],
    ['1::hugeint << 100', 'Decimal[38e0]', `${2n ** 100n}`],
    [`date '1500-03-01'`, 'Date32<DAY>', Date.parse('1500-03-01')],
    [`time '00:00:01.000001'`, 'Time64<MICROSECOND>', 1000001n],
    [`timestamptz '2024-01-01 01:00+01'`, 'Timestamp<MICROSECOND, UTC>', Date.parse('2024-01-01')],
    [`timestamp '2024-01-01'`, 'Timestamp<MICROSECOND>', Date.parse('2024-01-01')],
    [`'longer than twelve bytes'`, 'Utf8', 'longer than twelve bytes'],
    [`'\\x00\\xFF'::blob`, 'Binary', [0, 255]],
    ['interval 3 day', 'Utf8', '3 days'],
    [`'a'::enum('a', 'b')`, 'Utf8', 'a'],
    ['[1, null]::int[2]', 'List<Int32>', [1, null]],
    [`{a: [true], b: 'x'}`, 'Struct<{a:List<Bool>, b:Utf8}>', { a: [true], b: 'x' }],
    [`(1, 'x')`, 'Struct<{v1:Int32, v2:Utf8}>', { v1: 1, v2: 'x' }],
    [`map {'k': 1.5::double}`, 'Map<{key:Utf8, value:Float64}>', { k: 1.5 }],
  ];

  function plain(value: any): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (value instanceof Uint32Array) return String(value);
    if (value instanceof Uint8Array || value instanceof Vector) return Array.from<unknown, unknown>(value, plain);
    return Object.fromEntries(Array.from(value, ([key, item]: any) => [key, plain(item)]));
  }

  test('gives each column its type, with nulls', async () => {
    const values = COLUMNS.map(([sql], index) => `list_extract([${sql}], i) as c${index}`);
    const table = await arrowOf(await createLake(), `select ${values.join(', ')} from range(1, 3) r(i)`);
    const read = COLUMNS.map(([sql], index) => {
      const column = table.getChildAt(index)!;
      return [sql, String(column.type), plain(column.get(0)), column.get(1)];
    });
    expect(read).toEqual(COLUMNS.map((column) => [...column, null]));
  });

  test('keeps nested lists of strings that were filtered and reordered', async () => {
    const lake = await createLake();
    const sql = `
      select list_transform(range(i % 4), lambda n: [repeat('é', (i + n) % 15), null]) as l
      from range(9000) r(i) where i % 7 > 0 order by hash(i)`;
    const expected = (await lake.writer.db.rows<{ l: unknown }>(sql)).map(({ l }) => l);
    expect(Array.from((await arrowOf(lake, sql)).getChild('l')!, plain)).toEqual(expected);
  });
});

test('any text comes back from json and from arrow as it was', async () => {
  const lake = await createLake();
  const texts = fc.array(fc.option(fc.string({ unit: 'binary', maxLength: 30 })), { minLength: 1, size: 'large' });
  await fc.assert(
    fc.asyncProperty(texts, async (texts) => {
      const sql = `select unnest(from_json(${literal(JSON.stringify(texts))}, '["varchar"]')) as s`;
      expect((await lake.rows(sql)).map(({ s }) => s)).toEqual(texts);
      expect([...(await arrowOf(lake, sql)).getChild('s')!]).toEqual(texts);
    }),
    { numRuns: 15 },
  );
});

test('every format keeps the order of a large result', async () => {
  const lake = await createLake();
  await lake.writer.create('t', ['p'], 'select i::int as id, i % 4 as p from range(400000) r(i)');
  const sql = 'select id from t order by id desc';
  const lines = async (format: 'table' | 'csv') => (await lake.text(sql, format)).split('\n').map(Number);
  const fromParquet = `select list(id order by file_row_number) as ids from ${await parquetOf(lake, sql)}`;
  const results = {
    table: (await lines('table')).slice(2, -2),
    csv: (await lines('csv')).slice(1, -1),
    json: (await lake.rows(sql)).map(({ id }) => id),
    arrow: [...(await arrowOf(lake, sql)).getChild('id')!],
    parquet: (await lake.writer.db.row<{ ids: number[] }>(fromParquet)).ids,
  };
  for (const [format, ids] of Object.entries(results)) {
    expect([ids.length, ids.findIndex((id, index) => id !== 399999 - index)], format).toEqual([400000, -1]);
  }
});

test('a result without rows still has its columns', async () => {
  const lake = await createLake();
  const sql = 'select 1 as n where false';
  expect(await lake.text(sql, 'json')).toBe('');
  expect(await lake.text(sql, 'csv')).toBe('n\n');
  expect(await lake.text(sql, 'table')).toBe('n\n-\n(0 rows)\n');
  expect((await arrowOf(lake, sql)).schema.fields.map(String)).toEqual(['n: Int32']);
  expect(await lake.writer.db.rows(`select count(n) as rows from ${await parquetOf(lake, sql)}`)).toEqual([
    { rows: 0n },
  ]);
});

test.each(FORMATS)('%s takes a column of every DuckDB type', async (format) => {
  const lake = await createLake();
  const sql = `
    select null as a, uuid() as b, '101'::bit as c, union_value(n := 1) as d, '12:00:00+01'::timetz as e, 5::bignum as f,
           1::variant as g, '{}'::json as h, timestamp_ns '2024-01-01' as i, [] as j, (1, 2::hugeint) as k, 1::uhugeint as l`;
  expect((await lake.bytes(sql, { format })).length).toBeGreaterThan(100);
});

test.each(['parquet', 'arrow'] as const)('%s refuses a terminal', async (format) => {
  const { config } = await createLake();
  const { out, bytes } = collector();
  await expect(runQuery(config, 'select 1', { format }, Object.assign(out, { isTTY: true }))).rejects.toMatchObject({
    kind: 'config',
    remedy: expect.stringContaining(`> result.${format}`),
  });
  expect(bytes()).toHaveLength(0);
});
