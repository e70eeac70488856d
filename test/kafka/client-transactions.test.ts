import { expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../src/kafka/cluster.js';
import { connectionFailure, FENCED } from '../../src/kafka/errors.js';
import { readBookmarks } from '../../src/kafka/group-offsets.js';
import { type Generation, Member } from '../../src/kafka/member.js';
import { Transactions } from '../../src/kafka/transactions.js';
import { kafkaConfig, newName, openJudge } from '../support/kafka.js';
import { PATIENT } from '../support/watch.js';

const [PRODUCE, END_TRANSACTION] = [0, 26];

/** Passes each request through `meddle`. */
class FaultyCluster extends Cluster {
  meddle = (_key: number, send: () => Promise<any>): Promise<any> => send();

  override send: Cluster['send'] = (to, api, args, how) => this.meddle(api.key, () => super.send(to, api, args, how));
}

async function setUp(partitions = 1) {
  const judge = await openJudge();
  const [topic, output, group] = [await judge.createTopic(partitions), await judge.createTopic(), newName()];
  const join = async () => {
    const kafka = new FaultyCluster(kafkaConfig());
    const member = new Member(kafka, group, topic, new AbortController().signal);
    onTestFinished(() => member.leave().then(() => kafka.close()));
    const generation = await member.work(async (it) => it);
    const open = async (as: Generation = generation) => {
      const transactions = await Transactions.open(kafka, as, topic);
      return (n: number) => {
        const records = [{ key: null, value: Buffer.from(`${n}`), headers: [], timestamp: 0n }];
        const bookmarks = new Map([[0, { offset: BigInt(n), epoch: -1 }]]);
        return transactions.commit([{ topic: output, partition: 0, maxBytes: 1000, records }], bookmarks);
      };
    };
    const stableOffset = async () =>
      (await readBookmarks(kafka, { group, topic, partitions: [0] }, { isStable: true })).get(0)?.offset;
    return { kafka, member, generation, open, stableOffset };
  };
  const expectOutput = (values: number[]) => expect.poll(() => judge.values(output), PATIENT).toEqual(values);
  return { judge, output, join, expectOutput };
}

test('a member of an earlier generation cannot commit, though it holds a transactional id', async () => {
  const { join, expectOutput } = await setUp();
  const zombie = await join();
  await zombie.member.leave();
  const successor = await join();
  const commit = await zombie.open({ ...zombie.generation, over: new AbortController().signal });
  await expect(commit(1)).rejects.toMatchObject({ code: 'UNKNOWN_MEMBER_ID' });
  await (
    await successor.open()
  )(2);
  await expectOutput([2]);
});

test('a successor aborts the transaction that was left open, whose owner then cannot commit it', async () => {
  const { judge, output, join, expectOutput } = await setUp(2);
  const zombie = await join();
  const commit = await zombie.open({ ...zombie.generation, partitions: [1] });
  let committing!: Promise<unknown>;
  const wake = await new Promise<() => void>((paused) => {
    zombie.kafka.meddle = (key, send) => (key === END_TRANSACTION ? new Promise<void>(paused).then(send) : send());
    committing = commit(1).catch((error) => error.code);
  });
  await zombie.member.leave();
  expect(await judge.read(output, { isolation: 'read_uncommitted' })).toHaveLength(1);

  const successor = await join();
  const commitNext = await successor.open();
  wake();
  expect(FENCED).toContain(await committing);
  expect(await successor.stableOffset()).toBeUndefined();
  await commitNext(2);
  await expectOutput([2]);
});

test('stable offsets wait for the transaction that holds them', async () => {
  const { join } = await setUp();
  const { kafka, open, stableOffset } = await join();
  let seen!: Promise<bigint | undefined>;
  kafka.meddle = async (key, send) => {
    if (key === END_TRANSACTION)
      await Promise.race([(seen = stableOffset()), new Promise((it) => setTimeout(it, 300))]);
    return send();
  };
  await (
    await open()
  )(7);
  expect(await seen).toBe(7n);
});

test('a lost answer repeats no record, and a late copy of a commit cannot end the next transaction', async () => {
  const { join, expectOutput } = await setUp();
  const { kafka, open } = await join();
  const commit = await open();
  const lost = new Map<number, () => Promise<unknown>>();
  kafka.meddle = async (key, send) => {
    const reply = await send();
    if (lost.has(key) || ![PRODUCE, END_TRANSACTION].includes(key)) return reply;
    lost.set(key, send);
    kafka.unanswered++;
    throw connectionFailure('the broker', new Error('lost'));
  };
  await commit(1);

  let late: unknown;
  kafka.meddle = async (key, send) => {
    if (key === PRODUCE) late = await lost.get(END_TRANSACTION)!().catch((error) => error.code);
    return send();
  };
  await commit(2);
  expect(FENCED).toContain(late);
  await expectOutput([1, 2]);
});
