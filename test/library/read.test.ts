import { readdir } from 'node:fs/promises';
import { Table, tableFromIPC, tableToIPC } from 'apache-arrow';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openPipeline, type ReadOptions } from '../../src/index.js';
import { temporaryFolder } from '../support/folder.js';
import { expectSameRows, TestPipeline } from '../support/pipeline.js';
import { batchesOf, failureOf, openLibrary, rowsOf } from './support.js';

const ENDLESS = 'select range as n from range(1000000000000000)';

/** A pipeline whose Postgres does not exist, and the folder in which its reads keep their files. */
async function openReader() {
  const [storage, scratch] = [await temporaryFolder(), await temporaryFolder()];
  vi.stubEnv('TMPDIR', scratch);
  onTestFinished(() => void vi.unstubAllEnvs());
  const source = { postgres: 'postgres://127.0.0.1:1/none' };
  const pipeline = await openPipeline({ name: 'reader', source, storage: { url: storage }, tables: { t: {} } });
  return { pipeline, scratch };
}

test("a table's batches equal Postgres, after the read has ended too, and names and values stay text", async () => {
  const rig = await TestPipeline.create({
    sql: `create table t (id int primary key, kind text, note text, weight float8, even bool, at timestamptz);
          insert into t select n, (array['a', 'it''s', null])[n % 3 + 1], repeat(n::text, n % 9), n / 4.0, n % 2 = 0,
                               '2026-01-01Z'::timestamptz + n * interval '1 s' from generate_series(1, 10000) n`,
    tables: { t: { partition_by: ['kind'] } },
  });
  const pipeline = await openLibrary(rig);
  await pipeline.sync();
  const [loaded] = await rig.instants('t');
  const columns = ['id', 'kind', 'note', 'weight', 'even'];
  const inPostgres = (where = 'true') => rig.sql(`select ${columns} from t where ${where}`);
  const inLake = (options: ReadOptions) => rowsOf(pipeline.read('t', { columns, ...options }));
  const before = await inPostgres();
  await rig.sql("update t set note = 'new' where id % 100 = 0; delete from t where id % 7 = 0");
  await pipeline.sync();

  const batches = await batchesOf(pipeline.read('t', { columns }));

  expect(batches.length).toBeGreaterThan(3);
  const table = tableFromIPC(tableToIPC(new Table(batches)));
  expectSameRows(
    table.toArray().map((row) => row.toJSON()),
    await inPostgres(),
  );
  expectSameRows(await inLake({ asOf: loaded }), before);
  expectSameRows(
    await inLake({ since: loaded, asOf: new Date(Date.now() + 60_000) }),
    await inPostgres("note = 'new'"),
  );
  const filters: [ReadOptions['where'], string][] = [
    [{ kind: "it's", even: true }, "kind = 'it''s' and even"],
    [{ kind: [null, 'a'], id: [1n, 2, 3, -4, 5.5] }, 'id in (2, 3)'],
    [{ weight: [0.25, NaN, Infinity] }, 'id = 1'],
    [{ at: new Date('2026-01-01T00:00:05Z') }, 'id = 5'],
    [{ kind: "a' or '' = '" }, 'false'],
    [{ id: [] }, 'false'],
  ];
  for (const [where, condition] of filters) expectSameRows(await inLake({ where }), await inPostgres(condition));

  const [empty, ...more] = await batchesOf(pipeline.read('t', { columns: ['note', 'id'], where: { id: 0 } }));
  expect([empty!.numRows, empty!.schema.fields.map(String), more]).toEqual([0, ['note: Utf8', 'id: Int32'], []]);
  expect(await failureOf(inLake({ columns: ['id" from t --'] }))).toMatch(/^config: .*not found/);
  expect(await failureOf(inLake({ where: { id: undefined as never } }))).toMatch(/^config: `where` gives id/);
  expect(await failureOf(inLake({ asOf: new Date(NaN) }))).toMatch(/^config: .*is not a time/);
  expect(await failureOf(inLake({ columns: [] }))).toMatch(/^config: `columns` is empty/);
});

test('an endless result is made at the pace of the loop, and leaving the loop removes its files', async () => {
  const { pipeline, scratch } = await openReader();
  const batches = pipeline.query(ENDLESS);
  expect(await readdir(scratch)).toEqual([]);

  for await (const batch of batches) {
    expect(batch.numRows).toBe(2048);
    expect(await readdir(scratch)).toHaveLength(1);
    break;
  }
  expect(await readdir(scratch)).toEqual([]);

  const fault = new Error('a fault of the caller');
  const loop = async () => {
    for await (const batch of batches) if (batch.numRows > 0) throw fault;
  };
  await expect(loop()).rejects.toBe(fault);
  expect(await readdir(scratch)).toEqual([]);
});

test.each([ENDLESS, `select sum(n) from (${ENDLESS})`])('a signal ends %s with its reason', async (sql) => {
  const { pipeline, scratch } = await openReader();

  for (const signal of [AbortSignal.abort('no more'), AbortSignal.timeout(300)]) {
    const loop = async () => {
      for await (const batch of pipeline.query(sql, { signal })) expect(batch.numRows).toBeGreaterThan(0);
    };
    expect(await loop().catch((error: unknown) => error)).toBe(signal.reason);
    expect(await readdir(scratch)).toEqual([]);
  }
});

test('a read that fails, at once or midway, says why and leaves no files', async () => {
  const { pipeline, scratch } = await openReader();
  const midway = "select if(range < 1000000, range, error('too far')) from range(2000000)";

  expect(await failureOf(batchesOf(pipeline.read('t')))).toMatch(/^unavailable: The table t has no commit/);
  expect(await failureOf(batchesOf(pipeline.query('drop table t')))).toMatch(/^config: The SQL is not a SELECT/);
  expect(await failureOf(batchesOf(pipeline.query(midway)))).toMatch(/^config: .*too far/);
  expect(await readdir(scratch)).toEqual([]);
});
