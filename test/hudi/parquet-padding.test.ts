import { readFile } from 'node:fs/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { literal } from '../../src/duckdb/quote.js';
import { mayHaveShortPages, trimPadding } from '../../src/hudi/parquet-padding.js';
import {
  FLAT_VALUES,
  openSampleWriter,
  type Sample,
  sampleQuery,
  samples,
  VALUES,
} from '../support/parquet-samples.js';
import { readWithParquetjs } from '../support/parquetjs.js';

const SEED = 20270104;

test.each<[string, boolean, Sample]>([
  ['no rows', false, { rows: 0, columns: [['text', 'alternate']] }],
  ['a few rows without nulls or a dictionary', false, { rows: 3, columns: [['boolean', 'none']] }],
  ['a few rows, all null', false, { rows: 3, columns: [['int', 'all']] }],
  ['a few rows with a null', true, { rows: 3, columns: [['int', 'first']] }],
  ['a few rows with a dictionary', true, { rows: 100, columns: [['dictionary', 'none']] }],
  ['a few rows with a list', true, { rows: 3, columns: [['nestedList', 'none']] }],
  ['a few rows whose lists fill a page', false, { rows: 10, columns: [['longList', 'none']] }],
  ['248 rows', true, { rows: 248, columns: [['int', 'alternate']] }],
  ['249 rows', false, { rows: 249, columns: [['int', 'alternate']] }],
  ['a short last row group', true, { rows: 2050, columns: [['int', 'alternate']], layout: 'row_group_size 2048' }],
  ['several pages', true, { rows: 2050, columns: [['int', 'alternate']], layout: 'data_page_size_limit 1500' }],
])('a file with %s needs the cure: %s', async (_, needed, sample) => {
  const { db, write } = await openSampleWriter();
  const file = await write(sample, 'snappy');
  expect(await mayHaveShortPages(db, [file])).toEqual(needed ? [file] : []);
});

test('no files need no cure', async () => {
  const { db } = await openSampleWriter();
  expect(await mayHaveShortPages(db, [])).toEqual([]);
});

test('a compressed file is refused rather than damaged', async () => {
  const { write } = await openSampleWriter();
  const file = await write({ rows: 3, columns: [['int', 'first']] }, 'snappy');
  await expect(trimPadding(file)).rejects.toThrow('is compressed');
});

test('trimming changes no value for DuckDB, and no byte of a file that was found safe', async () => {
  const { db, write } = await openSampleWriter();
  let changed = 0;
  await fc.assert(
    fc.asyncProperty(samples(VALUES), async (sample) => {
      const file = await write(sample, 'uncompressed');
      const before = await readFile(file);
      await trimPadding(file);
      const after = await readFile(file);
      expect(after.length).toBe(before.length);
      if (!after.equals(before)) {
        changed++;
        expect(await mayHaveShortPages(db, [await write(sample, 'snappy')])).toHaveLength(1);
      }
      const digest = (rows: string) => db.row(`select md5(list(r order by i)::varchar) as md5 from (${rows}) r`);
      expect(await digest(`from ${literal(file)}`)).toEqual(await digest(sampleQuery(sample)));
    }),
    { seed: SEED, numRuns: 300 },
  );
  expect(changed).toBeGreaterThan(100);
});

test('trimming changes no value for parquetjs-lite', async () => {
  const { db, write } = await openSampleWriter();
  // It gives dictionary values as text.
  const texts = (rows: Record<string, unknown>[]) =>
    rows.map((row) => Object.entries(row).flatMap(([name, value]) => (value === null ? [] : [`${name}=${value}`])));
  await fc.assert(
    fc.asyncProperty(samples(FLAT_VALUES), async (sample) => {
      const file = await write(sample, 'uncompressed');
      await trimPadding(file);
      expect(texts(await readWithParquetjs(file))).toEqual(texts(await db.rows(sampleQuery(sample))));
    }),
    { seed: SEED, numRuns: 100 },
  );
});
