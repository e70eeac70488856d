import { expect, onTestFinished, test } from 'vitest';
import { steadyPart } from '../../bench/streams/rates.js';
import { StreamRig } from '../../bench/streams/rig.js';
import { brokers, type Received } from '../support/kafka.js';

test("the benchmark's check of a topic fails on a lost, doubled, moved or changed event", async () => {
  const defer = (cleanUp: () => Promise<unknown>) => onTestFinished(async () => void (await cleanUp()));
  const rig = await StreamRig.start(defer, new AbortController().signal, brokers());
  const input = await rig.fill(8);
  const events = await rig.judge.read(input.topic);
  const [first, second, ...rest] = events as [Received, Received];
  const check = (output: Received[]) =>
    rig.withJob(input, async (job) => {
      await rig.judge.produce(
        job.output,
        output.map(({ key, value, partition }) => ({ key, value, partition })),
      );
      for (const { partition } of events) await rig.judge.setOffset(job.group, input.topic, partition, 2);
      return rig.check(job);
    });

  expect((await check(events)).reduce((sum, [, messages]) => sum + messages, 0)).toBe(8);
  await expect(check([first, ...rest])).rejects.toThrow('1 events missing');
  await expect(check([first, ...events])).rejects.toThrow('twice');
  await expect(check([second, first, ...rest])).rejects.toThrow('out of order');
  const changed = { ...first, value: first.value!.replace('Article', 'Talk') };
  await expect(check([changed, second, ...rest])).rejects.toThrow('has changed');
});

test('a steady rate leaves out a slow start', () => {
  const appends = Array.from(
    { length: 100 },
    (_, index) => [index < 30 ? index * 1000 : 30_000 + index * 100, 7] as const,
  );

  expect(steadyPart(appends).sharePerSecond).toBeCloseTo(0.1);
});
