import { join } from 'node:path';
import pg from 'pg';
import { expect, test } from 'vitest';
import { startPostgres } from '../../support/postgres.js';
import {
  commit,
  expectSnapshot,
  expectStop,
  expectStreamed,
  leftovers,
  loaded,
  loadedOn,
  logged,
  majorVersion,
  streaming,
  until,
} from './steps.js';

test('a slot that was dropped, advanced or invalidated leads to a snapshot, which finds the missed deletes', async () => {
  const pipeline = await loadedOn(await startPostgres({ settings: { max_slot_wal_keep_size: '16MB' } }));
  const { slot } = pipeline;
  const remove = (id: number) => `delete from orders where order_id = ${id}`;
  await expectSnapshot(pipeline, 'slot is gone', remove(1), `select pg_drop_replication_slot('${slot}')`);

  const advance = `select pg_replication_slot_advance('${slot}', pg_current_wal_lsn())`;
  await expectSnapshot(pipeline, "past the lake's", remove(2), advance);

  const fillSegments = Array(4).fill(`select pg_logical_emit_message(false, '', ''), pg_switch_wal()`);
  await expectSnapshot(pipeline, 'invalidated the replication slot', remove(3), ...fillSegments, 'checkpoint');
  await expectStreamed(pipeline, 'insert into orders values (4, 4, 1)');
});

test('a sender that a dead process left on the slot is ended', async () => {
  const pipeline = await loaded();
  const config = { connectionString: pipeline.database.url, replication: 'database' };
  const leftover = new pg.Client(config).on('error', () => undefined);
  await leftover.connect();
  const options = `(proto_version '1', publication_names '${pipeline.slot}')`;
  const ended = leftover.query(`START_REPLICATION SLOT ${pipeline.slot} LOGICAL 0/0 ${options}`).catch(String);
  await until(pipeline, `select from pg_replication_slots where slot_name = '${pipeline.slot}' and active`);
  await expectStreamed(pipeline, 'delete from orders where order_id = 1');
  expect(await ended).toContain('administrator command');
});

test('an edit of the publication leads to a snapshot, even if it was undone', async () => {
  const pipeline = await loaded();
  const alter = (edit: string) => `alter publication ${pipeline.slot} ${edit}`;
  const change = 'update orders set order_value = order_value + 1';
  const edits = [
    [alter('drop table orders'), change, alter('add table orders')],
    [alter(`set (publish = 'insert')`), change, alter(`set (publish = 'insert, update, delete, truncate')`)],
    ['create table other (id int)', alter('add table other'), 'insert into other values (1)', change],
  ];
  if ((await majorVersion(pipeline)) >= 15)
    edits.push([alter('set table customers, orders where (order_id > 1)'), change]);
  for (const edit of edits) await expectSnapshot(pipeline, 'the publication was edited', ...edit);
});

test('a running service replaces a publication or a slot that is taken away from it', async () => {
  const pipeline = await loaded();
  const service = await streaming(pipeline);
  await commit(pipeline, `drop publication ${pipeline.slot}`, 'delete from orders where order_id = 1');
  await logged(service, 'Streaming', 2);
  expect(service.output).toMatch(/snapshot is needed: .*publication/);
  expect(await pipeline.expectEqual()).toBe(2);

  void service.stop('SIGSTOP');
  await pipeline.sql('delete from orders where order_id = 2');
  const takeAway = `
    select pg_terminate_backend(active_pid) from pg_replication_slots where slot_name = '${pipeline.slot}';
    select pg_drop_replication_slot('${pipeline.slot}')`;
  await expect.poll(() => pipeline.sql(takeAway), { timeout: 60_000 }).toHaveLength(1);
  void service.stop('SIGCONT');
  await logged(service, 'Loaded', 2);
  expect(service.output).toContain('slot is gone');
  expect(await pipeline.expectEqual()).toBe(1);
});

test('a second lake of the same name cannot take the slot; teardown frees it and keeps the lake', async () => {
  const first = await loaded();
  const second = await first.elsewhere({ storage: { url: join(first.folder, 'second') } });
  const service = await streaming(first);
  await expectStop(second, 'does not belong to the lake at this storage.url', 'another name');
  await expectStop(second, 'in use by another pipeline', 'Stop that pipeline', 'teardown');
  expect(service.output).not.toContain('retryInMs');
  expect(await service.stop()).toBe(0);

  expect((await first.run('teardown')).stdout).toContain('Dropped the slot and the publication');
  expect(await leftovers(first)).toEqual([]);
  expect(await first.expectEqual()).toBe(3);

  await second.sync('delete from orders where order_id = 1');
  await expectStop(first, 'does not belong to the lake at this storage.url', 'teardown');
  await second.run('teardown');
  await expectSnapshot(first, 'slot is gone');
});
