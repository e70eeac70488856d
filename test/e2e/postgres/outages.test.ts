import { expect, test, vi } from 'vitest';
import { createBucket } from '../../support/minio.js';
import { FaultyS3 } from '../../support/faulty-s3.js';
import { TestPipeline } from '../../support/pipeline.js';
import { createDatabase, startPostgres } from '../../support/postgres.js';
import { copyOfT, loadedOn, logged, readiness, streaming, until } from './steps.js';

test('the service outlasts a restart and a crash, backs off meanwhile, and needs no snapshot', async () => {
  const server = await startPostgres();
  const pipeline = await loadedOn(server);
  const readyz = await readiness(pipeline);
  const service = await streaming(pipeline);

  await pipeline.sql('update orders set order_value = 1');
  await server.stop('fast');
  await logged(service, '"retryInMs":1000');
  expect(service.output.match(/(?<="retryInMs":)\d+/g)!.slice(0, 3)).toEqual(['250', '500', '1000']);
  expect(service.output).toContain('cannot be reached');
  expect(await readyz()).toMatch(/^503 retrying/);
  await server.start();
  await pipeline.sql('insert into orders values (4, 4, 1)');
  await pipeline.caughtUp(service);

  // A crash takes the slot back to where it last reached the disk.
  await pipeline.sql('update orders set order_id = order_id + 10');
  await server.stop('immediate');
  await server.start();
  await pipeline.sql('delete from orders where order_id = 11');
  await pipeline.caughtUp(service);
  expect(await pipeline.expectEqual()).toBe(3);
  expect(await readyz()).toMatch(/^200 streaming/);
  expect(service.output).not.toMatch(/snapshot/i);
});

test('a fast shutdown does not wait for a checkpoint, nor for a backlog that we have stopped reading', async () => {
  const [server, minio] = await Promise.all([startPostgres(), createBucket()]);
  const s3 = await FaultyS3.start(minio);
  const storage = { url: `s3://${minio.bucket}/lake`, endpoint: s3.endpoint };
  const pipeline = await loadedOn(server, {
    sql: 'create table t (id int primary key, n int, unused text); alter table t alter unused set storage plain',
    tables: copyOfT('id, n'),
    config: { storage, checkpoint: '1h', memory: '256MB' },
  });
  await pipeline.sql('insert into t values (-1, 0)');
  const idle = await streaming(pipeline);
  await logged(idle, 'Checkpoint');
  await pipeline.sql('insert into t values (0, 0)');
  await server.stop('fast');
  expect(await idle.stop()).toBe(0);
  await server.start();

  // The first batch is stuck on its way to storage, the second is full, and the rest fills the socket.
  for (let batch = 0; batch < 4; batch++) {
    await pipeline.sql(
      `insert into t select ${batch} * 5000 + g, g, repeat('x', 7000) from generate_series(1, 5000) g`,
    );
  }
  const upload = s3.hold({ operation: 'put', key: /staging/ });
  const behind = pipeline.start();
  await upload.reached;
  await until(pipeline, `select from pg_stat_activity where wait_event ilike 'WalSenderWriteData'`);
  await server.stop('fast');
  expect(behind.output, 'the upload is still stuck').not.toContain('retryInMs');

  upload.release();
  await behind.stop();
  await server.start();
  expect(await pipeline.sync()).not.toMatch(/snapshot/i);
  expect(await pipeline.expectEqual()).toBe(20_002);
});

test('WAL does not pile up while our tables are idle, and a short wal_sender_timeout ends nothing', async () => {
  const server = await startPostgres({ settings: { wal_sender_timeout: '100ms' } });
  const pipeline = await TestPipeline.create({ database: await createDatabase(server) });
  const service = await streaming(pipeline);
  const instants = await pipeline.instants();

  void service.stop('SIGSTOP');
  const neighbour = await createDatabase(server);
  await neighbour.query('create table busy as select generate_series(1, 100000); select pg_sleep(0.3)');
  await pipeline.sql('create table unpublished as select generate_series(1, 100000)');
  void service.stop('SIGCONT');
  const [{ position }] = await pipeline.sql('select pg_current_wal_lsn() as position');
  const holdsOldWal = 'select from pg_replication_slots where restart_lsn < $1';
  await vi.waitFor(
    async () => {
      // The server only moves restart_lsn to a record of its running transactions, such as a checkpoint writes.
      await pipeline.sql('checkpoint');
      expect(await pipeline.sql(holdsOldWal, [position])).toEqual([]);
    },
    { timeout: 120_000, interval: 500 },
  );
  expect(await pipeline.instants()).toEqual(instants);
  expect(service.output).not.toContain('retryInMs');

  // The idle position was stored before it was acknowledged, so the slot is not taken to be ahead.
  await service.stop('SIGKILL');
  expect(await pipeline.sync('delete from orders where order_id = 1')).not.toMatch(/snapshot/i);
  expect(await pipeline.expectEqual()).toBe(2);
});
