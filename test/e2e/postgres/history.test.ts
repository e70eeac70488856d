import { rm } from 'node:fs/promises';
import { expect, test } from 'vitest';
import type { PrivatePostgres } from '../../../src/demo/private-postgres.js';
import { execute } from '../../../src/demo/programs.js';
import { shopSql } from '../../../src/demo/shop.js';
import type { TestPipeline } from '../../support/pipeline.js';
import { createDatabase, openDatabase, startCopy, startPostgres, startStandby } from '../../support/postgres.js';
import { expectSnapshot, expectStop, expectStreamed, loaded, loadedOn, majorVersion, movedTo, until } from './steps.js';

const NEW_SOURCE = 'lakejoin resync --new-source';
const RUN_AHEAD = 'create table ballast as select generate_series(1, 1000); select pg_switch_wal()';

/** A copy of a stopped server's disk, slots and all. */
async function startDiskCopy(original: PrivatePostgres): Promise<PrivatePostgres> {
  await original.stop();
  const copy = await startPostgres({
    password: original.password,
    initialize: ({ dataFolder }) => execute('cp', ['-Rp', original.dataFolder, dataFolder]),
  });
  await original.start();
  return copy;
}

async function runPast(restored: TestPipeline): Promise<void> {
  const { position } = (await restored.progress())!;
  while ((await restored.sql('select where pg_current_wal_flush_lsn() <= $1', [position])).length > 0) {
    await restored.sql(`drop table if exists ballast; ${RUN_AHEAD}`);
  }
}

async function replayed(standby: TestPipeline, primary: TestPipeline): Promise<void> {
  const [{ position }] = await primary.sql('select pg_current_wal_flush_lsn() as position');
  await until(standby, `select where pg_last_wal_replay_lsn() >= '${position}'`);
}

test('a base backup is refused while it is behind the lake, and still after it has run past it', async () => {
  const server = await startPostgres();
  const pipeline = await loadedOn(server);
  const restored = await movedTo(await startCopy(server), pipeline);
  await pipeline.sql(RUN_AHEAD);
  await pipeline.sync('insert into orders values (4, 4, 1)');

  await expectStop(restored, "before the lake's", NEW_SOURCE);
  await restored.sql('insert into orders values (5, 5, 2)');
  await runPast(restored);
  await expectStop(restored, 'the replication slot is gone and the server has restarted', NEW_SOURCE);
  await expectStop(restored, 'as after a restore', NEW_SOURCE, 'resync');
  await pipeline.expectEqual();

  await restored.run('resync', '--new-source');
  await expectStreamed(restored, 'delete from orders where order_id = 1');
});

test('a restored disk with the same identifier, timeline and slot is refused, with or without the state', async () => {
  const server = await startPostgres();
  const pipeline = await loadedOn(server);
  const restored = await movedTo(await startDiskCopy(server), pipeline);
  await pipeline.sync('insert into orders values (4, 4, 1)');
  await runPast(restored);
  await expectStop(restored, "its history differs from the lake's", NEW_SOURCE);

  await restored.sql('insert into orders values (5, 5, 2)');
  await rm(pipeline.stateFolder, { recursive: true });
  await expectStop(restored, "its history differs from the lake's", NEW_SOURCE);
  await pipeline.expectEqual();
});

test('a server that only restarted is not taken for a backup when it needs a snapshot', async () => {
  const server = await startPostgres();
  const pipeline = await loadedOn(server);
  const restart = (mode: 'fast' | 'immediate') => server.stop(mode).then(() => server.start());
  await pipeline.sync('insert into orders values (4, 4, 1)');
  await restart('immediate');
  await expectSnapshot(pipeline, 'altered', 'alter table orders alter order_value type float8 using order_value * 2');

  await pipeline.sync('insert into orders values (5, 5, 1)');
  await restart('fast');
  const dropSlot = `select pg_drop_replication_slot('${pipeline.slot}')`;
  await expectSnapshot(pipeline, 'slot is gone', dropSlot, 'delete from orders where order_id = 1');

  // The server crashes in the middle of our own snapshot, between the old slot and the new.
  const open = await pipeline.database.connect();
  await open.query('begin; insert into orders values (6, 6, 1)');
  const resync = pipeline.attempt('resync');
  await until(pipeline, 'select from pg_replication_slots where confirmed_flush_lsn is null');
  await restart('immediate');
  expect((await resync).code).toBe(1);
  await expectSnapshot(pipeline, 'slot is gone', 'delete from orders where order_id = 2');
});

test('a promoted standby carries on: by its failover slot from Postgres 17, and by a snapshot before', async () => {
  const primary = await startPostgres();
  const pipeline = await loadedOn(primary);
  const hasFailover = (await majorVersion(pipeline)) >= 17;
  await pipeline.sql(`select pg_create_physical_replication_slot('standby', true)`);
  const standby = await startStandby(primary, { hot_standby_feedback: 'on', primary_slot_name: 'standby' });
  await openDatabase(standby.url()).query(`alter system set primary_conninfo = '${primary.url()}'`);
  await openDatabase(standby.url()).query('select pg_reload_conf()');
  const promoted = await movedTo(standby, pipeline);
  await expectStop(promoted, 'The server is a standby', 'at the primary');

  const isSynced = async () => {
    await promoted.sql('select pg_sync_replication_slots()').catch(() => undefined);
    return (await promoted.sql('select from pg_replication_slots where synced and not temporary')).length > 0;
  };
  do {
    // A slot can only be copied once it needs no more of the past than the standby has.
    await pipeline.sql('checkpoint');
    await pipeline.sync('update orders set order_value = order_value + 1');
    await replayed(promoted, pipeline);
  } while (hasFailover && !(await isSynced()));
  await pipeline.sync('insert into orders values (4, 4, 1)');
  await pipeline.sql('delete from orders where order_id = 1');
  await replayed(promoted, pipeline);
  await primary.stop('immediate');
  await promoted.sql('select pg_promote()');

  const change = 'insert into orders values (5, 5, 2)';
  await (hasFailover ? expectStreamed(promoted, change) : expectSnapshot(promoted, 'slot is gone', change));
  await primary.start();
  await expectStop(pipeline, 'its timeline 1 does not include', NEW_SOURCE);
});

test('a standby that was promoted without a transaction that the lake has is refused', async () => {
  const primary = await startPostgres();
  const pipeline = await loadedOn(primary);
  const promoted = await movedTo(await startStandby(primary), pipeline);
  await promoted.sql('select pg_promote()');
  await pipeline.sync('insert into orders values (4, 4, 1)');
  await runPast(promoted);
  await expectStop(promoted, 'its timeline 2 does not include', NEW_SOURCE);
});

test('an empty database does not empty the lake, unless it is accepted on purpose', async () => {
  const pipeline = await loaded();
  const [neighbour, stranger] = [await createDatabase(), await createDatabase(await startPostgres())];
  const at = async ({ url, query }: typeof neighbour) => {
    await query(shopSql('schema'));
    return pipeline.elsewhere({ source: { postgres: url } });
  };
  const [sameServer, otherServer] = [await at(neighbour), await at(stranger)];
  await expectStop(sameServer, 'another database on the same server', NEW_SOURCE);
  await expectStop(sameServer, `belongs to the database ${pipeline.database.name}`, 'teardown', 'resync --new-source');
  await expectStop(otherServer, 'another system identifier', NEW_SOURCE);
  expect(await pipeline.expectEqual()).toBe(3);

  expect((await otherServer.run('resync', '--new-source')).stdout).toContain('3 deletes');
  await stranger.query(shopSql('seed'));
  expect(await otherServer.sync()).not.toMatch(/snapshot/i);
  expect(await pipeline.expectEqual()).toBe(3);
  await expectStop(pipeline, 'another system identifier', NEW_SOURCE);
});
