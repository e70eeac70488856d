import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { headKey } from '../../src/commit/head.js';
import { item, randomItems, TopicRig } from './tables-rig.js';

test('kill -9 and a takeover lose no message, and `start: latest` is pinned before the first one comes', async () => {
  const rig = await TopicRig.create(3, { config: { retain: '2s' } }, { start: 'latest' });
  const { pipeline, judge, topic } = rig;
  await judge.produce(topic, [item(1000, 1)]);
  let service = pipeline.start();
  await service.waitFor('it was pinned', async () => (await rig.bookmark()) !== undefined);

  for (const [seed, delayMs] of [0, 40, 120].entries()) {
    await service.stop('SIGKILL');
    await rig.produce(randomItems(seed, 300, 3, 5 * (seed + 1)));
    const { epoch } = (await rig.head())!;
    service = pipeline.start();
    await service.waitFor('it read', async () => service.output.includes('Reading topics'));
    expect((await rig.head())!.epoch).toBeGreaterThan(epoch);
    await sleep(delayMs);
  }
  const standby = (await pipeline.elsewhere()).start();
  await standby.waitFor('it stood by', async () => standby.output.includes('standby'));
  await rig.produce(randomItems(7, 300, 3, 20));
  await service.stop('SIGKILL');
  await rig.produce(randomItems(8, 300, 3, 25));
  await rig.caughtUp(standby);
  await rig.produce(randomItems(9, 300, 3, 30));
  await rig.caughtUp(standby);

  const hasNoLogs = async () => !(await pipeline.files('items')).some((path) => path.includes('.log.'));
  await standby.waitFor('it compacted and cleaned', hasNoLogs);
  // The topic is idle now.
  await rig.caughtUp(standby);
  const beside = await pipeline.run('compact');
  expect([beside.stderr, beside.stdout]).toEqual([
    expect.stringContaining('Asking the running service'),
    expect.stringContaining('items: no logs'),
  ]);
  expect(await standby.stop()).toBe(0);
  rig.model.delete(1000);
  await rig.expectModel();
});

test('messages that were deleted unread, or a topic that was made again, block the table until a resync', async () => {
  const rig = await TopicRig.create(1);
  const { pipeline, judge, topic } = rig;
  await judge.produce(topic, [item(1, 5)]);
  await pipeline.sync();
  await judge.produce(topic, [item(2, 1), item(3, 1)]);
  await judge.deleteRecords(topic, 0, 2);
  const gap = `needs offset 1 of topic ${topic}, partition 0`;
  await rig.expectFailure('check', 1, gap);
  const service = pipeline.start();
  await service.waitFor('it blocked', async () => service.output.includes(gap));
  expect(await rig.notes()).toEqual(['1.5']);
  expect((await pipeline.run('resync', 'items')).stdout).toContain('has 2 rows');
  expect(await service.stop()).toBe(0);

  await judge.deleteTopic(topic);
  await expect.poll(() => judge.createTopic(1, {}, { topic }), { timeout: 20_000 }).toBe(topic);
  await judge.produce(topic, [item(1, 4), item(4, 1), item(5, 1), item(6, 1)]);
  await rig.expectFailure('run --once', 1, 'deleted and made again', 'lakejoin resync items');
  await pipeline.run('resync', 'items');
  expect(await rig.notes()).toEqual(['1.5', '3.1', '4.1', '5.1', '6.1']);
});

test('a table that has lost files, its head or its folder is never replaced by less unasked', async () => {
  const rig = await TopicRig.create(1);
  const { pipeline, judge, topic } = rig;
  const remove = async (pattern: RegExp) =>
    pipeline.store.delete(
      (await pipeline.files('items')).filter((path) => pattern.test(path)).map((path) => `items/${path}`),
    );
  await judge.produce(topic, [item(1, 1), item(2, 1, { region: 'south' }), item(3, 1, { region: 'west' })]);
  await pipeline.sync();
  await judge.produce(topic, [item(4, 1, { region: 'south' })]);
  await pipeline.sync();
  await rig.dropMessages();

  // No read would miss the last log of a slice.
  const log = `items/${(await pipeline.files('items')).find((path) => path.includes('.log.'))}`;
  const { body } = (await pipeline.store.get(log))!;
  await pipeline.store.delete([log]);
  await rig.expectFailure('compact', 1, `${log} is missing`);
  await rig.expectFailure('run --once', 1, `${log} is missing`, 'Restore the files');
  await pipeline.store.put(log, body);
  await pipeline.sync();

  await remove(/south.*\.parquet/);
  await judge.produce(topic, [item(5, 1, { region: 'south' })]);
  const instants = await pipeline.instants('items');
  await rig.expectFailure('run --once', 1, /south.*is missing/, 'lakejoin resync items');
  expect(await pipeline.instants('items')).toEqual(instants);
  await pipeline.run('resync', 'items');
  expect(await rig.notes()).toEqual(['1.1', '3.1', '4.1', '5.1']);

  await pipeline.store.delete([headKey(rig.headName)]);
  await rig.expectFailure('run --once', 1, 'no record of the offsets', 'lakejoin resync items');
  await pipeline.run('resync', 'items');
  expect((await rig.readWithHudiRs()).map(({ note }) => note).sort()).toEqual(['1.1', '3.1', '4.1', '5.1']);

  // After a purge, no commit on the timeline names that file.
  await pipeline.run('compact', '--purge');
  await remove(/west.*\.parquet/);
  await rig.loseState();
  await rig.expectFailure('run --once', 1, 'has 3 rows, where lakejoin left 4');

  await remove(/./);
  await rig.expectFailure('run --once', 1, 'items is not in storage');
  await pipeline.run('resync', 'items');
  expect(await rig.notes()).toEqual(['5.1']);
});
