import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { PrivateKafka } from '../../scripts/private-kafka.js';
import { openJudge } from '../support/kafka.js';
import { logged, TestStream } from '../support/kafka-stream.js';
import { PATIENT } from '../support/watch.js';

/** Sends events until the work ends. */
async function underLoad(stream: TestStream, work: () => Promise<void>): Promise<void> {
  let isDone = false;
  const sending = (async () => {
    while (!isDone) await stream.send(40).then(() => sleep(100));
  })();
  await work().finally(() => (isDone = true));
  await sending;
}

const calling = (source: string, keys = {}) => ({
  query: 'select n, f(n) as text from events',
  function: { source, ...keys },
});

test('rebalances, kill -9 and a paused process lose nothing, repeat nothing, and keep the order', async () => {
  const uneven = 'export default (n) => new Promise((resolve) => setTimeout(resolve, (n * 7) % 40, "text"))';
  const stream = await TestStream.create({ partitions: 6, ...calling(uneven) });
  await underLoad(stream, async () => {
    const killed = stream.start();
    await stream.shared(6);
    const [paused, stopped] = [stream.start(), stream.start()];
    await stream.shared(2, 2, 2);
    await sleep(500);
    void paused.stop('SIGSTOP');
    await killed.stop('SIGKILL');
    await stream.shared(6);
    await sleep(500);
    void paused.stop('SIGCONT');
    await stream.shared(3, 3);
    await stream.sync();
    expect(await stopped.stop()).toBe(0);
    await stream.shared(6);
  });
  await stream.expectCopied();
});

test('a stalled API holds up neither heartbeats, nor a rebalance, nor a stop, and no transaction waits for it', async () => {
  const stalling = `import { writeFileSync } from 'node:fs';
    export default (n) => process.env.STALL ? new Promise(() => writeFileSync(new URL('stalled', import.meta.url), '')) : 'text'`;
  const stream = await TestStream.create({ partitions: 2, ...calling(stalling, { timeout: '10m' }) });
  await stream.send(100);
  const stalled = stream.start({ STALL: '1' });
  await expect.poll(() => existsSync(join(stream.folder, 'stalled')), PATIENT).toBe(true);
  // Longer than a session.
  await sleep(11_000);
  await stream.shared(2);
  expect(stalled.output.match(/Reading/g)).toHaveLength(1);
  expect(await stream.judge.read(stream.output, { isolation: 'read_uncommitted' })).toEqual([]);

  stream.start();
  await stream.shared(1, 1);
  await expect.poll(async () => (await stream.numbers()).length, PATIENT).toBeGreaterThan(0);
  expect(await stalled.stop()).toBe(0);
  await stream.expectCopied();
});

test('a stream outlives a change of leaders, and a restart of every broker', async () => {
  const settings = { 'broker.session.timeout.ms': 4000, 'broker.heartbeat.interval.ms': 500 };
  const kafka = await PrivateKafka.create({ brokers: 2, settings });
  onTestFinished(() => kafka.destroy());
  const stream = await TestStream.create({ partitions: 4, cluster: kafka.access.brokers });
  const service = stream.start();
  await logged(service, 'Began');
  await underLoad(stream, async () => {
    await sleep(1000);
    await kafka.stop(1, 'SIGKILL');
    await sleep(1000);
  });
  await stream.expectCopied();

  await stream.send(5000);
  await kafka.stop(0, 'SIGTERM');
  await Promise.all([kafka.start(0), kafka.start(1)]);
  // The first judge's requests for offsets may hang after the restart.
  stream.judge = await openJudge(kafka.access.brokers);
  await stream.send(100);
  await stream.expectCopied();
  expect(await service.stop()).toBe(0);
});
