import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect, test } from 'vitest';
import { SHOP_TABLE } from '../../../src/demo/shop.js';
import { newFileId } from '../../../src/hudi/file-names.js';
import { eventually, expectRefusal, logged, RAISE_PRICES, Rig, SNAPSHOT } from './rig.js';

const TABLE = `${SHOP_TABLE}/`;
const EQUAL = `${SHOP_TABLE}: equal to Postgres`;

test('verify finds the lake equal under live writes, with the service running and stopped', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  await pipeline.sql('insert into orders select n, n, 1 + n % 3 from generate_series(10, 2000) n');
  const service = await rig.serve();
  let writes = 0;
  let isWriting = true;
  const writing = (async () => {
    while (isWriting) {
      await pipeline.sql(`
        update orders set order_value = order_value + 1, customer_id = 1 + ${writes} % 3 where order_id % 100 = ${writes % 100};
        insert into orders values (${3000 + ++writes}, 1, 1); select pg_sleep(0.02)`);
    }
  })();
  const expectVerified = async () => {
    const before = writes;
    const { stdout } = await pipeline.run('verify');
    const rows = Number(/\(([\d,]+) rows\)/.exec(stdout)![1]!.replace(',', ''));
    expect(stdout).toContain(EQUAL);
    // Its position lies within the command's run, and writes went on after it.
    expect(rows - 1994).toBeGreaterThanOrEqual(before - 1);
    expect(rows - 1994).toBeLessThan(writes);
  };
  try {
    await expectVerified();
    expect(await service.stop()).toBe(0);
    await expectVerified();
  } finally {
    isWriting = false;
    await writing;
  }
});

type Harm = (rig: Rig) => Promise<unknown>;

/** Rewrites a base file with DuckDB, as a careless job might. */
async function rewrite({ pipeline }: Rig, from: string, to: string, select: string): Promise<void> {
  const [original, changed] = [join(pipeline.folder, 'original.parquet'), join(pipeline.folder, 'changed.parquet')];
  await pipeline.store.download(from, original);
  await inDuckDb(':memory:', `copy (${select} from '${original}') to '${changed}'`);
  await pipeline.store.upload(to, changed);
}

async function inDuckDb(file: string, sql: string): Promise<void> {
  const instance = await DuckDBInstance.create(file);
  const connection = await instance.connect();
  await connection.run(sql);
  connection.closeSync();
  instance.closeSync();
}

function edit(pattern: RegExp, change: (body: Buffer) => Buffer): Harm {
  return async (rig) => {
    const key = await rig.newest(pattern);
    await rig.pipeline.store.put(key, change((await rig.pipeline.store.get(key))!.body));
  };
}

const remove =
  (pattern: RegExp): Harm =>
  async (rig) =>
    rig.pipeline.store.delete([await rig.newest(pattern)]);

/** Each harms a partition of its own. Order `n` belongs to customer `n`, who lives in the state `S<n>`. */
const HARMS: readonly (readonly [harm: Harm, finding: RegExp])[] = [
  [remove(/=S1\/.*\.log\.2/), /=S1\/.*\.log\.2\S* is missing/],
  [remove(/=S2\/.*\.log\.1/), /=S2\/.*\.log\.1\S* is missing/],
  [remove(/=S3\/.*\.parquet/), /=S3\/.*\.parquet is missing/],
  [edit(/=S4\/.*\.log\./, (body) => body.subarray(0, 200)), /=S4\/.*\.log\.\S* has 200 bytes/],
  [edit(/=S5\/.*\.parquet/, (body) => body.subarray(0, 200)), /=S5\/.*\.parquet has 200 bytes/],
  [edit(/=S6\/.*\.log\./, (body) => body.fill(0, 0, 6)), /=S6\/.*\.log\.\S* .*no block starts here/],
  [edit(/=S7\/.*\.parquet/, (body) => body.fill(0x55, 4, 400)), /=S7\/.* cannot be read/],
  [
    // Bit rot, which keeps the file's size and structure.
    edit(/=S8\/.*\.parquet/, (body) => Buffer.from(body.toString('latin1').replaceAll('Quincy', 'Quinzy'), 'latin1')),
    /1 row with other values: order_id = 8\b/,
  ],
  [
    async (rig) => {
      const key = await rig.newest(/=S9\/.*\.parquet/);
      const stray = key.replace(/[^/_]+(?=_0-0-0_)/, newFileId());
      await rewrite(rig, key, stray, `select * replace (99 as order_id, '99' as _hoodie_record_key)`);
    },
    /1 row only in the lake: order_id = 99\b/,
  ],
];

const NINE_STATES = `
  delete from orders; delete from customers;
  insert into customers select n, 'Name ' || n, case n when 8 then 'Quincy' else 'City' end, 'S' || n from generate_series(1, 9) n;
  insert into orders select n, n, n from generate_series(1, 9) n`;

test.for(['running', 'stopped'])(
  'with the service %s, verify names each damage, and --repair fixes it',
  async (state) => {
    const rig = await Rig.create();
    const { pipeline } = rig;
    await pipeline.sql(NINE_STATES);
    const service = await rig.serve();
    for (let logs = 0; logs < 2; logs++) {
      await pipeline.sql(`${RAISE_PRICES} where order_id < 8`);
      await pipeline.caughtUp(service);
    }
    if (state === 'stopped') await service.stop();
    for (const [harm] of HARMS) await harm(rig);

    const damaged = await rig.objects(TABLE);
    const { code, stdout } = await pipeline.attempt('verify');
    for (const [, finding] of HARMS) expect(stdout).toMatch(finding);
    expect(code).toBe(1);
    expect(await rig.objects(TABLE)).toEqual(damaged);

    expect((await pipeline.run('verify', '--repair')).stdout).toContain(EQUAL);
    await rig.expectEqual();
    expect(await pipeline.sync(RAISE_PRICES)).not.toContain(SNAPSHOT);
    await pipeline.run('compact', '--purge');
    await rig.expectEqual();
  },
);

test('verify --repair copes with a lost commit file and with a lost table', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  await pipeline.sync();
  await pipeline.sync(`insert into customers values (4, 'Dan', 'Reno', 'NV'); insert into orders values (4, 1, 4)`);
  const commit = await rig.newest(/commit$/);
  await pipeline.sync(`${RAISE_PRICES} where order_id = 1`);
  await pipeline.store.delete([commit]);
  expect((await pipeline.run('verify', '--repair')).stdout).toMatch(/=NV\/.*belongs to no commit/);
  // Archival would have brought that file back to life.
  await pipeline.run('compact', '--purge');
  await rig.expectEqual();

  await rig.serve();
  await rig.restore(new Map(), TABLE);
  expect((await pipeline.run('verify', '--repair')).stdout).toMatch(/There is no table.*\n *4 rows missing/);
  await rig.expectEqual();
});

test('verify trusts neither the mirrors nor the key index', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  await pipeline.sync();
  const state = join(pipeline.stateFolder, 'state.duckdb');
  await inDuckDb(state, `update ${await customersMirror(state)} set city = 'Atlantis' where customer_id = 1`);
  // The lake, the mirror and the index now agree on a city that Postgres never had.
  await pipeline.sync(RAISE_PRICES);
  expect(await rig.lakeRows()).toContainEqual(expect.objectContaining({ customer_city: 'Atlantis' }));

  const { code, stdout } = await pipeline.attempt('verify');
  expect({ code, stdout }).toEqual({
    code: 1,
    stdout: expect.stringMatching(/1 row with other values: order_id = 1\b/),
  });
  await pipeline.run('verify', '--repair');
  await pipeline.sync(RAISE_PRICES);
  await rig.expectEqual();
});

async function customersMirror(file: string): Promise<string> {
  const instance = await DuckDBInstance.create(file);
  const connection = await instance.connect();
  const result = await connection.runAndReadAll(`select table_name from duckdb_columns() where column_name = 'city'`);
  connection.closeSync();
  instance.closeSync();
  return String(result.value(0, 0));
}

test('resync commits only the difference, and nothing if there is none', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  await pipeline.sync('insert into orders select n, n, 1 + n % 3 from generate_series(10, 1000) n');
  const [loaded] = await pipeline.instants();
  await pipeline.sql(`
    ${RAISE_PRICES} where order_id in (1, 2); delete from orders where order_id = 3; insert into orders values (4, 1, 1)`);
  expect((await pipeline.run('resync')).stdout).toContain('1 insert, 2 updates, 1 delete');
  expect(await pipeline.query(`select order_id from ${SHOP_TABLE} order by 1`, '--since', loaded!)).toEqual(
    [1, 2, 4].map((order_id) => ({ order_id })),
  );

  const service = await rig.serve();
  expect((await pipeline.run('resync')).stdout).toContain('equal to Postgres already');
  expect(service.output).toContain('a resync was asked for');
  expect(await pipeline.instants()).toHaveLength(2);
  await pipeline.sql(RAISE_PRICES);
  await rig.expectCaughtUp(service);
});

test('a service that meets a damaged file writes its rows again, where compact only reports it', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  await pipeline.sync();
  await pipeline.sync(RAISE_PRICES);
  await edit(/=WA\/.*\.log\./, (body) => body.subarray(0, 200))(rig);
  await expectRefusal(rig, ['compact'], /=WA\/.*\.log\./, /verify --repair/);

  await pipeline.configure({ retain: '0s' });
  const service = pipeline.start();
  await logged(service, 'Its rows are written again');
  await eventually(() => rig.expectEqual());
});
