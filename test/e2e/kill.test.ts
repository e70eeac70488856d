import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { TestPipeline } from '../support/pipeline.js';
import { keepWriting, seededRandom, shopTransactions } from '../support/workload.js';

test('after 30 kills at random moments under load, the table equals Postgres', { timeout: 400_000 }, async () => {
  const pipeline = await TestPipeline.create({ storage: 'minio' });
  await pipeline.sync();
  const stopWriting = keepWriting(await pipeline.database.connect(), shopTransactions(4));
  const below = seededRandom(4);
  let log = '';
  for (let kill = 0; kill < 30; kill++) {
    const service = pipeline.start();
    // A third die as they start and recover, and the rest around their first checkpoint, a second into the stream.
    // Every sixth dies around its second instead, so that the table moves on however slow the machine is.
    const milestone = kill % 6 === 5 ? 'Checkpoint' : 'Streaming';
    const diesEarly = below(3) === 0 && milestone === 'Streaming';
    if (!diesEarly) await service.waitFor(`it logged ${milestone}`, async () => service.output.includes(milestone));
    await sleep(diesEarly ? 300 + below(700) : 950 + below(500));
    expect(await service.stop('SIGKILL')).toBeNull();
    log += service.output;
  }
  await stopWriting();
  log += await pipeline.sync();
  expect(await pipeline.expectEqual()).toBeGreaterThan(50);
  expect((await pipeline.instants()).length).toBeGreaterThan(3);
  // A snapshot would hide a recovery that went wrong.
  expect(log).not.toContain('Taking a snapshot');
});
