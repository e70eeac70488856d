import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Database } from '../../src/duckdb/database.js';
import { literal } from '../../src/duckdb/quote.js';
import { SparseCopy } from '../../src/jobs/inputs/sparse-copy.js';
import type { S3Store } from '../../src/storage/s3-store.js';
import { between, createSite, HOURS } from './inputs-support.js';

const { ParquetSchema, ParquetWriter } = createRequire(import.meta.url)('parquetjs-lite');

const DAY = 'year=2026/month=5/day=8';
const JUNK = Buffer.from('This is not Parquet.');
const ROWS = 40_000;
/** Nearly all its bytes are in `padding` and `event.padding`. */
const WIDE = `
  select range as id, md5(range::varchar) || md5((-range)::varchar) as padding, (range % 7)::varchar as "Odd ""name""",
         map {'k': range % 5} as tags, {'kind': range % 3, 'padding': md5(range || 'a') || md5(range || 'b')} as event
  from range(${ROWS})`;
const UNCOMPRESSED = ', compression uncompressed, row_group_size 20480';

describe.each(['folder', 's3'] as const)('a dataset in %s storage', (kind) => {
  test("gives the rows of the interval's hours, however their folders and files are named", async () => {
    const site = await createSite(kind, { partitioning: '@hourly', where: { site: 'a/b: é%', lang: 'en' } });
    const base = 'site=a%2Fb%3A é%25/lang=en';
    const three = await site.parquet('select range::integer as n from range(1, 4)');
    const expected: unknown[][] = [];
    for (const hour of HOURS.slice(0, 20)) {
      const padded = `year=2026/month=05/day=08/hour=${String(hour).padStart(2, '0')}`;
      await site.write(`${base}/${hour % 2 ? padded : `${DAY}/hour=${hour}`}`, {
        [hour % 3 ? '000000_0' : 'part-00000-c000.snappy.parquet']: three,
        ...(hour === 1 && {
          '.part-0.crc': JUNK,
          _metadata: JUNK,
          '_temporary/0/part-1': JUNK,
          empty: Buffer.alloc(0),
        }),
      });
      expected.push([hour, null, null, 1 + 2 + 3]);
    }
    await site.write(`${base}/${DAY}/hour=20`);
    await site.write(`${base}/${DAY}/hour=21`, {
      'dc=x%3Dy/part-0': three,
      'dc=__HIVE_DEFAULT_PARTITION__/HIVE_UNION_SUBDIR_1/part-0': 'select 10 as n',
    });
    await site.write(`${base}/${DAY}/hour=22`, { 'part-0': "select 'new' as added, 5000000000 as N, 99 as hour" });
    const foreign = join(site.folder, 'foreign.parquet');
    const writer = await ParquetWriter.openFile(new ParquetSchema({ n: { type: 'INT32' } }), foreign);
    await writer.appendRow({ n: 42 });
    await writer.close();
    await site.write(`${base}/${DAY}/hour=23`, { 'part-0': await readFile(foreign) });
    expected.push([21, 'x=y', null, 6], [21, null, null, 10], [22, null, 'new', 5e9], [23, null, null, 42]);
    for (const other of [`${base}/year=2026/month=5/day=9/hour=0`, `site=b/lang=en/${DAY}/hour=0`]) {
      await site.write(other, { 'part-0': JUNK });
    }

    expect(await site.rows('select hour, dc, added, sum(n) as n from hits group by all')).toEqual(expected);
    const interval = between('2026-05-08T01:30Z', '2026-05-08T02:30Z');
    expect(await site.rows('from hits where n = 1', { interval })).toEqual([
      [1, 'a/b: é%', 'en', 2026, 5, 8, 1],
      [1, 'a/b: é%', 'en', 2026, 5, 8, 2],
    ]);
    if (kind === 's3') {
      const others = site.proxy.requests.filter(({ key }) => !/^hits\/site=a.*\/day=0?8\//.test(key));
      expect(others).toEqual([]);
    }
  });

  test('is refused if a partition is incomplete, is there twice, or holds what is not Parquet', async () => {
    const { rows, write, raw } = await createSite(kind, { partitioning: '@daily' });
    await raw.put(`${DAY}/part-0`, JUNK);
    await expect(rows('from hits')).rejects.toMatchObject({
      kind: 'unavailable',
      message: `The dataset hits has no _SUCCESS in ${DAY}.`,
    });
    await write(DAY);
    await expect(rows('from hits')).rejects.toThrow(`/hits/${DAY}/part-0 of the dataset hits cannot be read`);
    await write('year=2026/month=05/day=08');
    await expect(rows('from hits')).rejects.toThrow('one partition in two folders');
  });
});

test('files with different schemas are matched by name, also within structs', async () => {
  const { rows, write } = await createSite('s3', { partitioning: '@daily' });
  await write(DAY, {
    a: "select 1 as x, 2 as y, {'p': 3, 'q': 4} as s",
    b: "select 6 as y, 5 as x, {'q': 8, 'p': 7} as s",
    c: "select 9.5::double as x, {'r': 'new', 'p': 10} as s",
  });
  expect(await rows('select x, y, s.p, s.q, s.r from hits')).toEqual([
    [1, 2, 3, 4, null],
    [5, 6, 7, 8, null],
    [9.5, null, 10, null, 'new'],
  ]);
});

test('a monthly dataset gives the snapshot of the interval, and an empty one has the columns of another', async () => {
  const { rows, write } = await createSite('folder', { partitioning: '@monthly' });
  await write('snapshot=2026-05');
  await expect(rows('from hits')).rejects.toThrow('its columns are not known');
  await write('snapshot=2025-12', { a: 'select 12 as n, 1999 as year' });
  expect(await rows('select count(n) as n from hits')).toEqual([[0]]);
  const december = { interval: between('2025-12-29', '2025-12-30') };
  expect(await rows('from hits where year = 1999', december)).toEqual([[12, 1999, '2025-12']]);
  await write('year=2026/month=01', { a: 'select 1 as n' });
  await write('year=2026/month=2', { a: 'select 2 as n' });
  const week = { interval: between('2026-01-26', '2026-02-02') };
  expect(await rows('from hits', week)).toEqual([
    [1, 2026, 1],
    [2, 2026, 2],
  ]);
  await expect(rows('from hits where year = $year', week)).rejects.toThrow('year=2026/month=3');
});

test('only the columns that a query reads are fetched from S3, even through failed requests', async () => {
  const { rows, write, parquet, proxy, warnings } = await createSite('s3', { partitioning: '@daily' });
  const file = await parquet(WIDE, UNCOMPRESSED);
  await write(DAY, { a: file });
  const shareOf = async (query: string, expected: number): Promise<number> => {
    proxy.requests.length = 0;
    expect(await rows(query), query).toEqual([[expected]]);
    const ranges = proxy.requests.filter(({ operation }) => operation === 'get').map(({ headers }) => headers.range!);
    const lengths = ranges.map((range) => range.match(/\d+/g)!.map(Number)).map(([first, last]) => last! - first! + 1);
    return lengths.reduce((sum, length) => sum + length) / file.length;
  };
  const ids = Array.from({ length: ROWS }, (_, id) => id);
  const sum = ids.filter((id) => id % 7 === 2 && id % 5 === 1).reduce((total, id) => total + (id % 3), 0);
  const narrow = `with h as (from hits) select sum(event.kind) as n from h where "odd ""name""" = '2' and tags['k'] = 1`;
  proxy.breakBody({ operation: 'get', skip: 1, times: 1 }, 'cut');
  expect(await shareOf(narrow, sum)).toBeLessThan(0.15);
  proxy.fail({ operation: 'get', skip: 1, times: 1 }, 400, 'ExpiredToken');
  expect(await shareOf('select max(id) + count(distinct id) as n from hits', 2 * ROWS - 1)).toBeLessThan(0.2);
  expect(await shareOf('select count(*) as n from hits', ROWS)).toBeLessThan(0.15);
  expect(await shareOf('select count(*) as n from hits where md5(id::varchar) = padding[:32]', ROWS)).toBeLessThan(0.6);
  expect(await shareOf('select count(distinct event) as n from hits', ROWS)).toBeLessThan(0.6);
  expect(await shareOf('select count(distinct hits) as n from hits', ROWS)).toBeGreaterThan(0.99);
  expect(warnings).toEqual([]);
});

test('a column that was not fetched fails the reader, and never passes for data', async () => {
  const { config, write, parquet, raw, folder } = await createSite('s3', { partitioning: '@daily' });
  await write(DAY, { a: await parquet(WIDE, UNCOMPRESSED) });
  const object = (await raw.list(`${DAY}/`)).find(({ size }) => size > 0)!;
  const file = join(folder, 'copy.parquet');
  const origin = { dataset: config.datasets[0]!, store: raw as S3Store, stop: new AbortController().signal };
  const copy = new SparseCopy(origin, object, file);
  await copy.fetchFooter();
  for (const range of await copy.requestsFor(([column]) => column === 'id')) await copy.fetch(range);
  const db = await Database.open({ scratch: folder, memoryBytes: 1e9 });
  onTestFinished(() => db.close());
  const read = (sql: string) => db.row(`select ${sql} as n from ${literal(file)}`);
  expect(await read('sum(id)::double')).toEqual({ n: (ROWS * (ROWS - 1)) / 2 });
  for (const column of ['padding', 'event.padding']) {
    await expect(read(`max(hash(${column}))`), column).rejects.toThrow('TProtocolException');
  }
});

test('a column whose pages are damaged is blamed on its file', async () => {
  const { rows, write, parquet } = await createSite('s3', { partitioning: '@daily' });
  await write(DAY, { a: (await parquet(WIDE, UNCOMPRESSED)).fill(0, 4, 1000) });
  await expect(rows('select sum(id) as n from hits')).rejects.toThrow(`${DAY}/a of the dataset hits cannot be read`);
});

test('a dataset that is rewritten during a run gives no result', async () => {
  const { rows, write, parquet, raw, proxy } = await createSite('s3', { partitioning: '@daily' });
  const [old, sameSize] = [await parquet(WIDE, UNCOMPRESSED), await parquet(WIDE.replace("'a'", "'c'"), UNCOMPRESSED)];
  const changes = [
    () => raw.delete([`${DAY}/_SUCCESS`]),
    () => raw.put(`${DAY}/a`, sameSize),
    () => raw.delete([`${DAY}/a`]),
    () => write(DAY, { b: 'select 1 as id' }),
  ];
  for (const change of changes) {
    await write(DAY, { a: old });
    const hold = proxy.hold({ operation: 'get', skip: 1 });
    const run = rows('select sum(id) as n from hits');
    await hold.reached;
    await change();
    hold.release();
    await expect(run).rejects.toMatchObject({ kind: 'unavailable', message: expect.stringContaining('changed while') });
  }
});
