import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { freePort } from '../../src/demo/free-port.js';
import { SHOP_TABLE, shopSql } from '../../src/demo/shop.js';
import { TestPipeline } from '../support/pipeline.js';
import { createDatabase, startPostgres } from '../support/postgres.js';

function leftovers(pipeline: TestPipeline) {
  return pipeline.sql(`
    select slot_name from pg_replication_slots where database = current_database()
    union all select pubname from pg_publication`);
}

test.each(['SIGTERM', 'SIGINT'] as const)(
  '%s finishes the checkpoint and exits with 0, and a restart resumes',
  async (signal) => {
    const pipeline = await TestPipeline.create({ config: { checkpoint: '1h' } });
    await pipeline.sync('update orders set order_value = 1');
    await pipeline.sql('update orders set order_value = 2');
    const service = pipeline.start();
    await service.waitFor('its first checkpoint', async () => service.output.includes('Checkpoint'));
    const [{ position }] = await pipeline.sql(
      'update orders set order_value = 3; commit; select pg_current_wal_lsn() as position',
    );
    await service.waitFor('it received the change', async () => {
      const sql =
        'select from pg_stat_replication join pg_replication_slots on pid = active_pid where slot_name = $1 and write_lsn >= $2';
      return (await pipeline.sql(sql, [pipeline.slot, position])).length > 0;
    });
    expect(await service.stop(signal)).toBe(0);
    await pipeline.expectEqual();

    const [slot] = await pipeline.sql(
      'select confirmed_flush_lsn, active from pg_replication_slots where slot_name = $1',
      [pipeline.slot],
    );
    expect(slot).toEqual({ confirmed_flush_lsn: (await pipeline.progress())!.position, active: false });
    expect(await pipeline.sync('delete from orders where order_id = 1')).not.toContain('snapshot');
    expect(await pipeline.expectEqual()).toBe(2);
  },
);

test('a first load that is stopped leaves nothing on the server, and starts again', async () => {
  const pipeline = await TestPipeline.create();
  // Making the slot waits for this transaction.
  const open = await pipeline.database.connect();
  await open.query('begin; insert into orders values (4, 4, 1)');
  const service = pipeline.start();
  await service.waitFor('it made the slot', async () => (await leftovers(pipeline)).length === 2);
  expect(await service.stop()).toBe(0);
  await open.query('commit');
  expect(await leftovers(pipeline)).toEqual([]);
  await pipeline.sync();
  expect(await pipeline.expectEqual()).toBe(4);
});

test('an empty source gives an empty table, which then fills', async () => {
  const pipeline = await TestPipeline.create({ sql: shopSql('schema') });
  await pipeline.sync();
  expect(await pipeline.expectEqual()).toBe(0);
  await pipeline.sync(shopSql('seed'));
  expect(await pipeline.expectEqual()).toBe(3);
});

test('run --once has a running service catch up', async () => {
  const pipeline = await TestPipeline.create({ config: { checkpoint: '1h' } });
  const service = pipeline.start();
  await pipeline.caughtUp(service);
  await pipeline.sync('insert into orders values (4, 4, 1)');
  expect(await pipeline.expectEqual()).toBe(4);
  expect(service.running).toBe(true);
});

describe('a mistake gives one message with its remedy, and leaves nothing on the server', () => {
  async function expectRefusal(pipeline: TestPipeline, code: number, message: RegExp) {
    const outcome = await pipeline.attempt('run');
    expect(outcome).toMatchObject({ code, stdout: '' });
    expect(outcome.stderr).toMatch(message);
    expect(outcome.stderr).toMatch(/^lakejoin: .+\n.+\.\n$/);
    expect(outcome.stderr).not.toContain(new URL(pipeline.database.url).password || 'hunter2');
    expect(await leftovers(pipeline)).toEqual([]);
  }

  test('in the config', async () => {
    const pipeline = await TestPipeline.create();
    await pipeline.configure({ checkpiont: '1s' });
    await expectRefusal(pipeline, 2, /checkpiont[^]*checkpoint/);
    await writeFile(join(pipeline.folder, 'lakejoin.yaml'), 'name: [');
    await expectRefusal(pipeline, 2, /lakejoin\.yaml/);
  });

  test('in a query', async () => {
    const pipeline = await TestPipeline.create();
    const cases: [string, RegExp][] = [
      ['select order_id from ordres', /reads the table ordres, which Postgres does not have/],
      ['select order_id, o.prize from orders o', /enriched_orders is refused.*prize/],
      ['select order_value from orders', /no column order_id, which `key` names.\nChoose among order_value/],
      ['selec order_id from orders', /SQL is not valid/],
    ];
    for (const [query, message] of cases) {
      await pipeline.configure({ tables: { [SHOP_TABLE]: { query, key: ['order_id'] } } });
      await expectRefusal(pipeline, 2, message);
    }
  });

  test('in the address of Postgres', async () => {
    const pipeline = await TestPipeline.create();
    const changed = (part: object) => ({
      source: { postgres: Object.assign(new URL(pipeline.database.url), part).href },
    });
    await pipeline.configure(changed({ port: await freePort() }));
    await expectRefusal(pipeline, 1, /Postgres at 127.0.0.1:\d+ cannot be reached.*\nCheck that it is running/);
    await pipeline.configure(changed({ pathname: 'absent' }));
    await expectRefusal(pipeline, 1, /"absent" does not exist.\nCheck the name of the database/);
    await pipeline.configure(changed({ password: 'hunter2' }));
    await expectRefusal(pipeline, 1, /password authentication failed.*\nCheck the user and the password/);
  });

  test('in the bucket', async () => {
    const pipeline = await TestPipeline.create({ storage: 'minio' });
    const { storage } = pipeline.config;
    await pipeline.configure({ storage: { ...storage, url: 's3://no-such-bucket/lake' } });
    await expectRefusal(pipeline, 1, /no-such-bucket/);
    await pipeline.configure({ storage: { ...storage, endpoint: `http://127.0.0.1:${await freePort()}` } });
    await expectRefusal(pipeline, 1, /127\.0\.0\.1/);
  });

  test('in wal_level', async () => {
    const database = await createDatabase(await startPostgres({ settings: { wal_level: 'replica' } }));
    await expectRefusal(await TestPipeline.create({ database }), 1, /wal_level = replica.*\n.*set wal_level = logical/);
  });

  test('on the command line', async () => {
    const pipeline = await TestPipeline.create();
    for (const args of [['run', '--twice'], ['compact', 'nothing'], ['query'], ['fly']]) {
      expect(await pipeline.attempt(...args)).toMatchObject({ code: 2, stdout: '' });
    }
  });
});
