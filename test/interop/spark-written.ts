/** The other direction: Spark writes a version 6 table with Parquet log blocks, and `lakejoin query` reads it. */
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Spark } from '../support/spark.js';
import { expectSameRows } from './reader.js';
import { createRecorder, instantsOf } from './recording.js';

const OPTIONS = {
  'hoodie.table.name': 'trips',
  'hoodie.write.table.version': '6',
  'hoodie.write.auto.upgrade': 'false',
  'hoodie.metadata.enable': 'false',
  'hoodie.logfile.data.block.format': 'parquet',
  'hoodie.datasource.write.table.type': 'MERGE_ON_READ',
  'hoodie.datasource.write.recordkey.field': 'id',
  'hoodie.datasource.write.partitionpath.field': 'city',
  'hoodie.datasource.write.precombine.field': 'version',
  'hoodie.datasource.write.payload.class': 'org.apache.hudi.common.model.OverwriteWithLatestAvroPayload',
};

const trips = (version: number, filter: string, isDeleted = 'false') => `
  select cast(id as int) as id, ${version}L as version, concat('city', id % 2) as city,
         cast(id + ${version} / 4 as decimal(10, 2)) as fare, date_add(date '2024-02-27', cast(id as int)) as day,
         array(cast(id as int), 7) as stops, ${isDeleted} as _hoodie_is_deleted
  from range(12) where ${filter}`;

const COMMITS: [string, Record<string, string>][] = [
  [trips(1, 'id < 10'), {}],
  [trips(2, 'id % 3 = 0'), {}],
  [trips(3, 'id in (3, 4)'), { 'hoodie.datasource.write.operation': 'delete' }],
  [trips(4, 'id in (0, 5)'), { 'hoodie.compact.inline': 'true', 'hoodie.compact.inline.max.delta.commits': '1' }],
  // Deletes that come as marked rows carry a real ordering value.
  [trips(5, 'id in (1, 7)', 'id = 7'), {}],
  [trips(6, 'id in (3, 11)'), {}],
];

export function sparkWrittenTests(spark: () => Spark): void {
  test('`query` gives what Spark gives after each of its commits, and as of each', async () => {
    const recorder = await createRecorder('', { trips: { query: 'select 1 as id', key: ['id'] } });
    const url = join(recorder.lake, 'trips');
    async function query(...flags: string[]) {
      const sql = 'select id, version::int as version, city, fare::text as fare, day::text as day, stops from trips';
      const lines = (await recorder.cli().run('query', '--format', 'json', ...flags, sql)).split('\n');
      return lines.filter(Boolean).map((line) => JSON.parse(line));
    }
    const readWithSpark = async (options = {}) =>
      (await spark().read(url, options)).map(({ id, version, city, fare, day, stops }) => {
        return { id, version, city, fare, day, stops };
      });

    const history = [];
    for (const [sql, options] of COMMITS) {
      await spark().write(url, sql, { ...OPTIONS, ...options });
      const rows = await readWithSpark();
      expectSameRows(await query(), rows);
      history.push({ rows, files: (await readdir(url, { recursive: true })).sort() });
    }
    expect(history.map(({ rows }) => rows.length)).toEqual([10, 10, 8, 8, 7, 9]);
    expect(history.at(-1)!.files.join()).toMatch(/\d\.commit,.*\.log\.2_/);

    const afterDelete = instantsOf(history[2]!).at(-1)!;
    expectSameRows(await query('--as-of', afterDelete), history[2]!.rows);
    expectSameRows(await query('--since', afterDelete), await readWithSpark({ since: afterDelete }));
    expectSameRows(await query('--read-optimized'), await readWithSpark({ readOptimized: true }));
  });
}
