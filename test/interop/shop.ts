/** The demo's table through its life: loaded, changed, compacted, changed again, cleaned and archived. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Row } from '../support/engines/driver.js';
import { readWithHudiRs } from '../support/hudi-rs.js';
import { createBucket } from '../support/minio.js';
import { readWithParquetjs } from '../support/parquetjs.js';
import { expectSameRows, type Reader } from './reader.js';
import { baseFilesOf, createRecorder, instantsOf, logsOf, once, type RecordedTable } from './recording.js';

const demoSql = (name: string) => readFile(new URL(`../../sql/${name}.sql`, import.meta.url), 'utf8');

async function createShop(rows: string, storage?: object) {
  const table = { query: await demoSql('enriched_orders'), key: ['order_id'], partition_by: ['customer_state'] };
  return createRecorder(`${await demoSql('schema')}; ${rows}`, { enriched_orders: table }, storage);
}

type Shop = Awaited<ReturnType<typeof createShop>>;
type Steps = Record<string, (shop: Shop) => Promise<unknown>>;

const DEMO_STEPS = {
  'as loaded': (shop) => shop.loadYesterday(),
  'with an insert, an update and a delete in logs': (shop) =>
    shop.change(`
      insert into orders values (4, 40, 1), (5, null, 1), (6, 60, 3), (7, 70, 3);
      update orders set order_value = 101 where order_id = 1;
      delete from orders where order_id = 3`),
  'with a row that changed partition and a key that came back': (shop) =>
    shop.change(`
      update customers set state = 'NY', city = 'Albany' where customer_id = 2;
      update orders set customer_id = 1 where order_id = 6;
      delete from orders where order_id = 4;
      insert into orders values (3, 33, 3)`),
  'after compaction, which retires an emptied partition': (shop) => shop.compact(),
  'with logs after compaction': (shop) =>
    shop.change(`
      update customers set name = 'Robert' where customer_id = 2;
      update orders set order_value = 55 where order_id = 5;
      delete from orders where order_id = 7`),
  'after the emptied partition came back': (shop) =>
    shop.change(`update customers set state = 'OR', city = 'Salem' where customer_id = 3`),
  'after cleaning and archival': (shop) => shop.purge(),
  'with logs after archival': (shop) => shop.change('update orders set order_value = 102 where order_id = 1'),
} satisfies Steps;

// One partition takes several row groups, and some take a few rows.
const LARGE_ROWS = `
  insert into customers
  select i, 'Customer ' || i, case when i % 7 > 0 then 'City ' || i % 50 end,
         case when i <= 5 then 'S' || i when i % 4 = 0 then 'NY' else 'CA' end
  from generate_series(1, 20000) i;
  insert into orders select i, nullif(i % 1000, 0) / 4.0, i % 20000 + 1 from generate_series(1, 200000) i`;

const LARGE_STEPS = {
  'with logs pending': async (shop) => {
    await shop.loadYesterday();
    await shop.change(`
      update orders set order_value = order_value + 1 where order_id % 10 = 0;
      delete from orders where order_id % 17 = 0;
      insert into orders select i, i, i % 20000 + 1 from generate_series(200001, 210000) i`);
    await shop.change(`update customers set state = 'NY' where customer_id % 30 = 1`);
  },
  'after compaction': (shop) => shop.compact(),
  'after cleaning and archival': (shop) => shop.purge(),
} satisfies Steps;

async function recordSteps<Named extends Steps>(rows: string, steps: Named) {
  const shop = await createShop(rows);
  const stages = {} as Record<keyof Named, RecordedTable>;
  for (const [name, step] of Object.entries(steps)) {
    await step(shop);
    stages[name as keyof Named] = (await shop.record()).enriched_orders;
  }
  return stages;
}

const demo = once(async () => recordSteps(await demoSql('seed'), DEMO_STEPS));
const large = once(() => recordSteps(LARGE_ROWS, LARGE_STEPS));

const DEMO_STAGES = Object.keys(DEMO_STEPS) as (keyof typeof DEMO_STEPS)[];
const LAST_UNCLEANED = 'after the emptied partition came back';
const EARLIER_STAGES = DEMO_STAGES.slice(0, DEMO_STAGES.indexOf(LAST_UNCLEANED));

/** That each stage is what its name says, without which the readers' tests would prove little. */
export function shopStageTests(): void {
  test("the demo's table goes through logs, compaction, retirement, cleaning and archival", async () => {
    const stages = await demo();
    const loaded = stages['as loaded'];
    expect(loaded.rows).toHaveLength(3);
    expect(logsOf(stages['with an insert, an update and a delete in logs'])).toHaveLength(2);

    const retained = stages[LAST_UNCLEANED];
    expect(retained.files.join()).toMatch(/\.replacecommit/);
    expect(baseFilesOf(retained)).toEqual(expect.arrayContaining(baseFilesOf(loaded)));
    expect(loaded.instant.slice(0, 8) < retained.instant.slice(0, 8)).toBe(true);

    const purged = stages['after cleaning and archival'];
    expect(instantsOf(purged)).not.toContain(loaded.instant);
    expect(baseFilesOf(purged).filter((file) => baseFilesOf(loaded).includes(file))).toEqual([]);
    expect(logsOf(purged)).toEqual([]);
    expect(logsOf(stages['with logs after archival'])).toHaveLength(1);
  });

  test('the large table goes through logs, compaction, cleaning and archival', async () => {
    const stages = await large();
    const pending = stages['with logs pending'];
    expect(pending.rows.length).toBeGreaterThan(190_000);
    expect(logsOf(pending).length).toBeGreaterThan(2);
    expect(baseFilesOf(stages['after compaction']).length).toBeGreaterThan(baseFilesOf(pending).length);
    expect(logsOf(stages['after cleaning and archival'])).toEqual([]);
    expect(instantsOf(stages['after cleaning and archival'])).not.toContain(pending.instant);
  });
}

export function demoTests(reader: Reader): void {
  test.each(DEMO_STAGES)("the demo's table %s", async (stage) => {
    const { url, rows } = (await demo())[stage];
    expectSameRows(await reader.read(url), rows);
  });

  test.each(EARLIER_STAGES)('time travel to the table %s', async (stage) => {
    const stages = await demo();
    const { instant, rows } = stages[stage];
    expectSameRows(await reader.read(stages[LAST_UNCLEANED].url, { asOf: instant }), rows);
  });

  test.each(EARLIER_STAGES)('an incremental read since the table %s', async (stage) => {
    const stages = await demo();
    const { url, rows } = stages[LAST_UNCLEANED];
    const before = new Set(stages[stage].rows.map((row) => JSON.stringify(row)));
    const changed = rows.filter((row) => !before.has(JSON.stringify(row)));
    expectSameRows(await reader.read(url, { since: stages[stage].instant }), changed);
  });

  test('a read-optimized read gives the table as last compacted', async () => {
    const stages = await demo();
    expectSameRows(
      await reader.read(stages['with logs after compaction'].url, { readOptimized: true }),
      stages['after compaction, which retires an emptied partition'].rows,
    );
  });
}

export function largeTableTests(reader: Reader): void {
  test.each(Object.keys(LARGE_STEPS) as (keyof typeof LARGE_STEPS)[])('a large table %s', async (stage) => {
    const { url, rows } = (await large())[stage];
    expectSameRows(await reader.read(url), rows);
  });
}

export function minioTests(): void {
  test("the demo's table on MinIO, at every stage", async () => {
    const minio = await createBucket();
    const url = `s3://${minio.bucket}/silver`;
    const shop = await createShop(await demoSql('seed'), { url, endpoint: minio.endpoint });
    const steps = {
      ...DEMO_STEPS,
      // S3 refuses requests from a clock that is a day behind.
      'as loaded': shop.load,
      'with an escaped folder name': () => shop.change(`update customers set state = 'a/b=c é' where customer_id = 1`),
    };
    for (const step of Object.values(steps)) {
      await step(shop);
      expectSameRows(await readWithHudiRs(`${url}/enriched_orders`, { minio }), await shop.answer('enriched_orders'));
    }
  });
}

export function baseFileTests(): void {
  test.each([
    ["the demo's table as loaded", async () => (await demo())['as loaded']],
    ['a large table after compaction', async () => (await large())['after cleaning and archival']],
  ])('the base files of %s', async (_, recorded) => {
    const table = await recorded();
    const rows: Row[] = [];
    for (const file of baseFilesOf(table)) {
      for (const row of await readWithParquetjs(join(table.url, file))) {
        // This reader leaves nulls out, and gives dictionary values as text.
        const { order_id, customer_name, customer_city = null, customer_state, price = null } = row;
        rows.push({
          order_id,
          customer_name,
          customer_city,
          customer_state,
          price: price === null ? null : Number(price),
        });
        if (`${row._hoodie_partition_path}/${row._hoodie_file_name}` !== file) expect.fail(`misplaced row in ${file}`);
        if (row._hoodie_record_key !== String(order_id)) expect.fail(`wrong record key in ${file}`);
      }
    }
    // It also misreads a run of one dictionary index above 255, so columns of many values count only in a small table.
    const trusted = (row: Row) => (rows.length < 256 ? row : { ...row, customer_name: null, price: null });
    expectSameRows(rows.map(trusted), table.rows.map(trusted));
  });
}
