/** Keys and partitions of every shape. */
import { expect, test } from 'vitest';
import type { Row } from '../support/engines/driver.js';
import { expectSameRows, type Reader } from './reader.js';
import { createRecorder, logsOf, once } from './recording.js';

const SCHEMA = `
  create table items (id int primary key, code text, label text, shelf int, day date, stock int);
  insert into items values
    (1, 'a',     'plain',     1,    '2024-02-29', 10),
    (2, 'b,c:d', 'a/b=c',     -5,   '1500-01-01', 20),
    (3, '',      '',          null, null,         30),
    (4, 'é',     null,        1,    '2024-02-29', 40),
    (5, 'e',     'é ü+%41',   0,    '2024-03-01', 50),
    (6, 'f',     'x*[y]{z},', 0,    '2024-03-01', 60),
    (7, 'g',     'default',   7,    null,         70),
    (8, 'h',     '007',       null, '2024-03-02', 80),
    (9, 'i',     'a;$b''\\',   1,    '2024-03-02', 90),
    (10, 'j',    'O''Hara',   1,    '2024-03-02', 100)`;

const CHANGES = `
  update items set stock = stock + 1 where id < 5;
  update items set label = 'a/b=c', shelf = null, day = '2024-03-02' where id = 1;
  insert into items select id + 10, code, label, shelf, day, 0 from items;
  delete from items where id in (2, 6)`;

const query = 'select * from items';
const TABLES = {
  unpartitioned: { query, key: ['id'] },
  composite_key: { query, key: ['code', 'id'], partition_by: ['shelf'] },
  text_partition: { query, key: ['id'], partition_by: ['label'] },
  int_partition: { query, key: ['id'], partition_by: ['shelf'] },
  date_partition: { query, key: ['id'], partition_by: ['day'] },
  two_partitions: { query, key: ['id'], partition_by: ['label', 'day'] },
  always_empty: { query: `${query} where stock < 0`, key: ['id'], partition_by: ['shelf'] },
  emptied: { query: `${query} where stock = 60`, key: ['id'], partition_by: ['shelf'] },
  emptied_unpartitioned: { query: `${query} where stock = 60`, key: ['id'] },
};
type Name = keyof typeof TABLES;

export const shapes = once(async () => {
  const recorder = await createRecorder(SCHEMA, TABLES);
  await recorder.load();
  const loaded = await recorder.record();
  await recorder.change(CHANGES);
  const withLogs = await recorder.record();
  await recorder.compact();
  const compacted = await recorder.record();
  await recorder.purge();
  return { loaded, withLogs, compacted, purged: await recorder.record() };
});

/** Null and the empty string share a folder, and Spark may take a partition column's value from the folder's name. */
export const emptyAsNull = (rows: readonly Row[]) => rows.map((row) => ({ ...row, label: row.label || null }));

export function tableShapeTests(reader: Reader): void {
  const expected = (name: Name, rows: Row[], isReadOptimized = false) => {
    const usesFolder = reader.engine === 'Hudi 1.2' || (reader.engine === 'Hudi 0.15' && isReadOptimized);
    return usesFolder && (name === 'text_partition' || name === 'two_partitions') ? emptyAsNull(rows) : rows;
  };

  test.each(Object.keys(TABLES) as Name[])('the table %s, with logs and compacted', async (name) => {
    const { withLogs, compacted } = await shapes();
    expect(logsOf(withLogs[name]).length > 0).toBe(name !== 'always_empty');
    expectSameRows(await reader.read(withLogs[name].url), expected(name, withLogs[name].rows));
    expectSameRows(await reader.read(compacted[name].url), expected(name, compacted[name].rows));
  });

  test('a read-optimized read of the table text_partition', async () => {
    const { url, rows } = (await shapes()).compacted.text_partition;
    expectSameRows(await reader.read(url, { readOptimized: true }), expected('text_partition', rows, true));
  });

  test.each(['emptied', 'emptied_unpartitioned'] as const)('the table %s, with no data file left', async (name) => {
    const { loaded, purged } = await shapes();
    expect(loaded[name].rows).toHaveLength(1);
    expect(await reader.read(purged[name].url)).toEqual([]);
  });

  test.each<[Name, string, string]>([
    ['text_partition', 'label', 'a/b=c'],
    ['text_partition', 'label', '007'],
    ['int_partition', 'shelf', '-5'],
    ['two_partitions', 'day', '2024-03-01'],
  ])('the table %s where %s is %s', async (name, column, value) => {
    const { url, rows } = (await shapes()).withLogs[name];
    const matching = rows.filter((row) => String(row[column]) === value);
    expect(matching).not.toEqual([]);
    expectSameRows(await reader.read(url, { where: { [column]: value } }), matching);
  });

  test('an incremental read gives partition values as stored, but escaped in Hudi 1.2', async () => {
    const { loaded, withLogs } = await shapes();
    const rows = await reader.read(withLogs.text_partition.url, { since: loaded.text_partition.instant });
    expect(rows.find(({ id }) => id === 1)?.label).toBe(reader.engine === 'Hudi 1.2' ? 'a%2Fb%3Dc' : 'a/b=c');
  });
}
