/** The way out that docs/migrating.md promises: another writer goes on with the table. */
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'vitest';
import { temporaryFolder } from '../support/folder.js';
import type { Spark } from '../support/spark.js';
import { expectSameRows } from './reader.js';
import { shapes } from './table-shapes.js';

export function takeoverTests(spark: () => Spark): void {
  test('Spark takes over a table with logs, and its upsert replaces our row', async () => {
    const { url, rows } = (await shapes()).withLogs.int_partition;
    const copy = join(await temporaryFolder(), 'int_partition');
    await cp(url, copy, { recursive: true, preserveTimestamps: true });
    const row = `select 4 as id, 'new' as code, 'new' as label, 1 as shelf, date '2025-01-01' as day, 0 as stock,
      unix_micros(now()) as operation_ts`;
    // Hudi 1.2 compacts as it upgrades the table, and by default Spark refuses to write a date of the year 1500.
    await spark().sql('set spark.sql.parquet.datetimeRebaseModeInWrite=CORRECTED');
    await spark().write(copy, row, {
      'hoodie.table.name': 'int_partition',
      'hoodie.datasource.write.table.type': 'MERGE_ON_READ',
      'hoodie.metadata.enable': 'false',
    });
    const changed = { id: 4, code: 'new', label: 'new', shelf: 1, day: '2025-01-01', stock: 0 };
    expectSameRows(await spark().read(copy), [...rows.filter(({ id }) => id !== 4), changed]);
  });
}
