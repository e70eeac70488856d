import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mayHaveShortPages, trimPadding } from '../../src/hudi/parquet-padding.js';
import { NULLS, openSampleWriter, type Sample, sampleQuery, samples, VALUES } from '../support/parquet-samples.js';
import type { Spark } from '../support/spark.js';

const everyColumn = Object.keys(VALUES).flatMap((value) => Object.keys(NULLS).map((nulls) => [value, nulls]));

export function shortPageTests(spark: () => Spark): void {
  test.each<[string, Sample]>([
    ['a null', { rows: 2, columns: [['int', 'first']] }],
    ['a dictionary', { rows: 100, columns: [['dictionary', 'none']] }],
    ['a list', { rows: 100, columns: [['list', 'none']] }],
    ['248 rows', { rows: 248, columns: [['int', 'alternate']] }],
    ['a short last row group', { rows: 2060, columns: [['int', 'alternate']], layout: 'row_group_size 2048' }],
    ['short pages', { rows: 2300, columns: [['int', 'alternate']], layout: 'data_page_size_limit 1500' }],
  ])('a file with %s is refused as DuckDB writes it, and found to need the cure', async (_, sample) => {
    const { db, write } = await openSampleWriter();
    const file = await write(sample, 'snappy');
    await expect(spark().readParquet(file)).rejects.toThrow('Invalid bit-packed run');
    expect(await mayHaveShortPages(db, [file])).toEqual([file]);
  });

  test('a file that was found safe, or cured, gives its values', async () => {
    const { db, write } = await openSampleWriter();
    await fc.assert(
      fc.asyncProperty(samples(VALUES), async (sample) => {
        let file = await write(sample, 'snappy');
        if ((await mayHaveShortPages(db, [file])).length > 0) {
          file = await write(sample, 'uncompressed');
          await trimPadding(file);
        }
        const rows = await db.rows<{ json: string }>(
          `select to_json(r) as json from (${sampleQuery(sample)}) r order by i`,
        );
        const read = (await spark().readParquet(file)).sort((a, b) => a.i - b.i);
        // Spark's decimals and large integers arrive as text, and DuckDB's as JSON numbers.
        const asNumbers = (_: string, value: unknown) =>
          typeof value === 'string' && /^[\d.]+$/.test(value) ? Number(value) : value;
        expect(JSON.parse(JSON.stringify(read), asNumbers)).toEqual(rows.map(({ json }) => JSON.parse(json)));
      }),
      {
        seed: 20270104,
        numRuns: 40,
        examples: [3, 120, 248, 249].map((rows) => [{ rows, columns: everyColumn as Sample['columns'] }]),
      },
    );
  });
}
