/** Glue's side alone, with tables that exist only as listings. test/e2e/catalog.test.ts has real ones. */
import { expect, onTestFinished, test } from 'vitest';
import { entriesOf, type Entry } from '../../src/catalog/entries.js';
import { GlueDatabase } from '../../src/catalog/glue-database.js';
import { register, type Registered } from '../../src/catalog/register.js';
import { LeaseLost } from '../../src/commit/head.js';
import { type AvroType, nullableField } from '../../src/hudi/avro-schema.js';
import { columnOf } from '../../src/hudi/columns.js';
import { newFileId } from '../../src/hudi/file-names.js';
import { nextInstant } from '../../src/hudi/instant.js';
import { tableProperties } from '../../src/hudi/properties.js';
import { HudiTable } from '../../src/hudi/table.js';
import { FolderStore } from '../../src/storage/folder-store.js';
import { TestGlue } from '../support/glue.js';

const ROOT = 's3://bucket/lake';
const COLUMNS: Record<string, AvroType> = {
  id: 'int',
  n: 'int',
  at: { type: 'long', logicalType: 'timestamp-micros' },
};

function entryWith(partitions: readonly string[], columns = COLUMNS): Entry {
  const partitionBy = partitions[0]!.split('/').map((folder) => folder.split('=')[0]!);
  const properties = tableProperties({ name: 'items', key: ['id'], partitionBy, precombine: 'id' }, 'test');
  const table = new HudiTable(new FolderStore('unused'), 'items', properties);
  const instant = nextInstant(undefined, 0);
  table.columns = Object.entries(columns).map(([name, type]) => columnOf(nullableField(name, type)));
  table.timeline = [{ instant, action: 'deltacommit' }];
  table.add(
    partitions.map((it) => ({ key: `items/${it}/${newFileId()}_0-0-0_${instant}.parquet`, size: 1, modified: 0 })),
  );
  return entriesOf(table, ROOT)[1]!;
}

const numbered = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => `n=${from + index}`);

async function setUp() {
  const glue = await TestGlue.start();
  const database = new GlueDatabase(glue.config, new AbortController().signal);
  onTestFinished(() => database.close());
  const sync = (entry: Entry, before?: Registered, confirm = () => Promise.resolve()) =>
    register(database, entry, before, confirm);
  const paths = async () =>
    (await glue.partitions('items_rt'))
      .map((it) => it.StorageDescriptor!.Location!.replace(`${ROOT}/items/`, ''))
      .sort();
  const addPartition = (value: string, Location: string) =>
    glue.client.createPartition({
      DatabaseName: glue.database,
      TableName: 'items_rt',
      PartitionInput: { Values: [value], StorageDescriptor: { Location }, Parameters: { owner: 'finance' } },
    });
  return { glue, sync, paths, addPartition };
}

test("thousands of partitions are added, updated and removed within Glue's limits, and few cost few calls", async () => {
  const { glue, sync, paths } = await setUp();
  await sync(entryWith(numbered(0, 2100)));
  const columns = { ...COLUMNS, note: 'string' };
  const before = await sync(entryWith(numbered(130, 2200), columns));
  expect(await paths()).toEqual(numbered(130, 2200).sort());
  const lastColumns = (await glue.partitions('items_rt')).map((it) => it.StorageDescriptor!.Columns!.at(-1)!.Name);
  expect(new Set(lastColumns)).toEqual(new Set(['note']));

  glue.takeCalls();
  await sync(entryWith(numbered(131, 2201), columns), before);
  expect(glue.takeCalls()).toEqual(['GetTable', 'BatchCreatePartition', 'BatchDeletePartition']);
  expect(await paths()).toEqual(numbered(131, 2201).sort());
});

test('a change of partitioning that breaks off at any call is finished by the next attempt', async () => {
  const { glue, sync, paths } = await setUp();
  const rebuilt = entryWith(['at=2024-02-29 10%3A00%3A00+00/id=0']);
  let allowed = 0;
  for (let isDone = false; !isDone; allowed++) {
    await sync(entryWith(numbered(0, 30)));
    let calls = 0;
    glue.fault = () => (calls++ < allowed ? undefined : { status: 400, type: 'InvalidInputException' });
    isDone = await sync(rebuilt).then(Boolean, () => false);
    glue.fault = () => undefined;
    expect((await sync(rebuilt)).isChanged).toBe(!isDone);
    expect(await paths()).toEqual(rebuilt.partitions);
    expect((await glue.partitions('items_rt')).map(({ Values }) => Values)).toEqual([['2024-02-29 10:00:00', '0']]);
  }
  expect(allowed).toBeGreaterThan(5);
});

test("a user's partition stays, unless it hides one of ours or shows our files twice", async () => {
  const { glue, sync, paths, addPartition } = await setUp();
  const before = await sync(entryWith(['n=1']));
  await addPartition('2', 's3://archive/2');
  await addPartition('01', 's3a://bucket/lake/items/n=1/');
  await addPartition('1999', 's3://archive/1999');
  await sync(entryWith(['n=1', 'n=2']), before);
  expect(await paths()).toEqual(['n=1', 'n=2', 's3://archive/1999']);
  expect((await glue.partitions('items_rt')).find(({ Values }) => Values![0] === '2')!.Parameters).toEqual({
    owner: 'finance',
  });
});

test('a table that was dropped comes back whole with the next change', async () => {
  const { glue, sync, paths } = await setUp();
  const before = await sync(entryWith(['n=1']));
  await glue.client.deleteTable({ DatabaseName: glue.database, Name: 'items_rt' });
  await sync(entryWith(['n=1', 'n=2']), before);
  expect(await paths()).toEqual(['n=1', 'n=2']);
});

test("a writer that has lost its lease does not undo its successor's work", async () => {
  const { glue, sync, paths } = await setUp();
  const columns = { ...COLUMNS, note: 'string' };
  await sync(entryWith(['n=1', 'n=2'], columns));
  const lost = () => Promise.reject(new LeaseLost());
  await expect(sync(entryWith(['n=1'], columns), undefined, lost)).rejects.toThrow(LeaseLost);
  await expect(sync(entryWith(['n=1', 'n=2']), undefined, lost)).rejects.toThrow(LeaseLost);
  expect(await paths()).toEqual(['n=1', 'n=2']);
  expect((await glue.table('items_rt')).StorageDescriptor!.Columns!.at(-1)!.Name).toBe('note');
});

test("Spark's schema is cut into parts that a metastore takes, and leaves none behind when it shrinks", async () => {
  const { glue, sync } = await setUp();
  const wide = { ...COLUMNS, ...Object.fromEntries(numbered(0, 150).map((it) => [it.replace('=', ''), 'string'])) };
  for (const [columns, count] of [[wide, 3] as const, [COLUMNS, 1] as const]) {
    await sync(entryWith(['n=1'], columns));
    const parameters = (await glue.table('items_rt')).Parameters!;
    const parts = Object.keys(parameters).filter((key) => key.includes('.part.'));
    expect([parts.length, parameters['spark.sql.sources.schema.numParts']]).toEqual([count, String(count)]);
    const { fields } = JSON.parse(parts.sort().reduce((json, key) => json + parameters[key], ''));
    expect(fields).toHaveLength(5 + Object.keys(columns).length);
  }
});

test.each([
  ['AccessDeniedException', 'fatal', /glue:GetTable/],
  ['InvalidSignatureException', 'fatal', /AWS_ACCESS_KEY_ID/],
  ['OperationTimeoutException', 'unavailable', /quotas/],
])('%s comes with its remedy', async (type, kind, remedy) => {
  const { glue, sync } = await setUp();
  glue.fault = () => ({ status: 400, type, message: type.includes('Signature') ? 'token:SECRET' : 'No' });
  await expect(sync(entryWith(['n=1']))).rejects.toMatchObject({
    kind,
    remedy: expect.stringMatching(remedy),
    message: expect.not.stringContaining('SECRET'),
  });
});
