import { describe, expect, inject, onTestFinished, test } from 'vitest';
import type { KafkaConfig, SaslConfig } from '../../src/config/kafka-config.js';
import { freePort } from '../../src/demo/free-port.js';
import { Cluster } from '../../src/kafka/cluster.js';
import { writeDeadLetters } from '../../src/kafka/dead-letters.js';
import { describeDestination } from '../../src/kafka/destination.js';
import type { Message } from '../../src/kafka/message.js';
import { Producer, Shipment } from '../../src/kafka/producer.js';
import { type ReaderOptions, TopicReader } from '../../src/kafka/reader.js';
import { describeTopic, listOffsets, type Offsets } from '../../src/kafka/topics.js';
import { kafkaConfig, newName, openJudge, type Received } from '../support/kafka.js';
import { PATIENT } from '../support/watch.js';

const ANY = { messages: Infinity, bytes: Infinity };

function connect(config: KafkaConfig = kafkaConfig()): Cluster {
  const kafka = new Cluster(config);
  onTestFinished(() => kafka.close());
  return kafka;
}

async function openReader(kafka: Cluster, topic: string, from?: Offsets, options: Partial<ReaderOptions> = {}) {
  from ??= await listOffsets(kafka, topic, 'earliest');
  return new TopicReader(kafka, await describeTopic(kafka, topic), from, { remedy: 'Start again.', ...options });
}

async function readAll(kafka: Cluster, topic: string, from?: Offsets, limits = ANY, bufferBytes?: number) {
  const until = await listOffsets(kafka, topic, 'latest');
  const reader = await openReader(kafka, topic, from, { until, bufferBytes });
  const messages: Message[] = [];
  for (let batch; (batch = await reader.take(limits));) messages.push(...batch.messages);
  expect(reader.lag).toBe(0);
  return messages.sort((a, b) => a.partition - b.partition);
}

function asJudged({ partition, offset, timestamp, key, value, headers }: Message): Received {
  const text = (bytes: Buffer | null) => bytes && bytes.toString();
  const place = { partition, offset: Number(offset), timestamp: Number(timestamp) };
  return { ...place, key: text(key), value: text(value), headers: headers.map(([name, it]) => [`${name}`, text(it)]) };
}

const numbered = (count: number, label = '') =>
  Array.from({ length: count }, (_, n) => ({ key: `k${n}`, value: `${label}${n}`.padEnd(60, '.') }));

describe('the reader', () => {
  test('gives what librdkafka gives amid committed, aborted and open transactions, however it is cut', async () => {
    const [judge, kafka] = [await openJudge(), connect()];
    const topic = await judge.createTopic(3);
    for (const [first, second] of [
      ['abort', 'commit'],
      ['commit', 'abort'],
      ['abort', 'abort'],
    ] as const) {
      await judge.produce(topic, numbered(100, first), { transaction: 'open', producer: 'a' });
      await judge.produce(topic, numbered(100, second), { transaction: 'open', producer: 'b' });
      await judge.produce(topic, numbered(10, 'plain'));
      await judge.endTransaction(first, 'a');
      await judge.produce(topic, numbered(20, 'commit'), { transaction: 'commit', producer: 'a' });
      await judge.endTransaction(second, 'b');
    }
    await judge.produce(topic, numbered(10, 'open'), { transaction: 'open', producer: 'b' });
    await judge.produce(topic, numbered(10, 'held'));

    const expected = await judge.read(topic);
    expect(expected).toHaveLength(290);
    expect((await readAll(kafka, topic)).map(asJudged)).toEqual(expected);
    expect((await readAll(kafka, topic, undefined, { messages: 7, bytes: 300 }, 1)).map(asJudged)).toEqual(expected);
    for (const start of [5, 50, 90, 150]) {
      const rest = await readAll(kafka, topic, new Map([[1, BigInt(start)]]));
      expect(rest.map(asJudged)).toEqual(expected.filter((it) => it.partition === 1 && it.offset >= start));
    }
  });

  test('reads every compression, as librdkafka and as Java write it, and keeps null apart from empty', async () => {
    const [judge, kafka] = [await openJudge(), connect()];
    const odd = [
      {
        key: '',
        value: null,
        timestamp: 5,
        headers: [
          ['h', null],
          ['h', ''],
          ['é', 'é'],
        ] as const,
      },
      { key: null, value: '' },
    ];
    for (const compression of ['gzip', 'snappy', 'lz4', 'zstd'] as const) {
      const asSent = await judge.createTopic(1);
      const recompressed = await judge.createTopic(1, { 'compression.type': compression });
      await judge.produce(asSent, [...numbered(3000), ...odd], { compression });
      await judge.produce(recompressed, [...numbered(3000), ...odd]);
      for (const topic of [asSent, recompressed]) {
        expect((await readAll(kafka, topic)).map(asJudged)).toEqual(await judge.read(topic));
      }
    }
  });

  test('crosses the gaps of a compacted topic, and gives the time of appending where the topic keeps that', async () => {
    const [judge, kafka] = [await openJudge(), connect()];
    const topic = await judge.createTopic(1, {
      'cleanup.policy': 'compact',
      'segment.ms': '1',
      'min.cleanable.dirty.ratio': '0',
      'message.timestamp.type': 'LogAppendTime',
    });
    await judge.produce(topic, numbered(50, 'old'), { transaction: 'commit' });
    await judge.produce(topic, numbered(50, 'aborted'), { transaction: 'abort' });
    await judge.produce(topic, numbered(50, 'new').slice(10));
    await judge.read(topic);
    await judge.produce(topic, [{ key: 'last', value: 'last', timestamp: 5 }]);
    await expect.poll(async () => (await judge.read(topic)).length, PATIENT).toBe(51);

    const expected = await judge.read(topic);
    expect((await readAll(kafka, topic)).map(asJudged)).toEqual(expected);
    expect((await readAll(kafka, topic, new Map([[0, 20n]]))).map(asJudged)).toEqual(expected.slice(10));
  });

  test('blocks where its offsets are gone, and never jumps', async () => {
    const [judge, kafka] = [await openJudge(), connect()];
    const topic = await judge.createTopic(1);
    await judge.produce(topic, numbered(10));
    await judge.deleteRecords(topic, 0, 5);
    const blocked = (text: RegExp) => ({
      kind: 'blocked',
      message: expect.stringMatching(text),
      remedy: 'Start again.',
    });

    await expect(readAll(kafka, topic, new Map([[0, 2n]]))).rejects.toMatchObject(blocked(/offset 2: .*begins at 5/));
    await expect(readAll(kafka, topic, new Map([[0, 11n]]))).rejects.toMatchObject(blocked(/offset 11: .*truncated/));
    const fromLostLeader = await openReader(kafka, topic, new Map([[0, 7n]]), { epochs: new Map([[0, 3]]) });
    await expect(fromLostLeader.take(ANY)).rejects.toMatchObject(blocked(/truncated/));

    const before = await describeTopic(kafka, topic);
    await judge.deleteTopic(topic);
    await judge.createTopic(1, {}, { topic });
    await judge.produce(topic, numbered(10));
    const stale = new TopicReader(kafka, before, new Map([[0, 7n]]), { remedy: 'Start again.' });
    await expect(stale.take(ANY)).rejects.toMatchObject(blocked(/deleted and made again/));
  });

  test('waits for messages, also of a partition that is added, and loses none to an aborted wait', async () => {
    const [judge, kafka] = [await openJudge(), connect()];
    const topic = await judge.createTopic(2);
    const reader = await openReader(kafka, topic, new Map([[0, 0n]]));
    await expect(reader.take(ANY, AbortSignal.timeout(50))).rejects.toMatchObject({ name: 'TimeoutError' });
    reader.add(1, 0n);
    await judge.produce(topic, [{ partition: 1, value: 'a' }]);
    expect((await reader.take(ANY))!.next).toEqual(new Map([[1, 1n]]));
    const waiting = reader.take(ANY);
    kafka.close(new Error('closed'));
    await expect(waiting).rejects.toThrow('closed');
  });
});

describe('the writer', () => {
  test("sends each key to Java's partition, in order, in batches that the topic allows", async () => {
    const [judge, kafka] = [await openJudge(), connect()];
    const [theirs, ours] = [await judge.createTopic(7), await judge.createTopic(7, { 'max.message.bytes': '500' })];
    const keys = Array.from({ length: 600 }, (_, n) =>
      Buffer.from(Array.from({ length: 1 + (n % 9) }, (_, i) => n * 37 + i)),
    );
    await judge.produce(
      theirs,
      keys.map((key, n) => ({ key, value: `${n}`, timestamp: 1 + ((n * 7919) % 1000) * 1e9 })),
    );

    const [destination, shipment] = [await describeDestination(kafka, ours), new Shipment()];
    for (const message of await readAll(kafka, theirs)) shipment.add(destination, message, 0);
    await (await Producer.open(kafka)).send(shipment.parcels);
    expect(await judge.read(ours, { encoding: 'hex' })).toEqual(await judge.read(theirs, { encoding: 'hex' }));
  });

  test('keeps all of a dead letter, and blocks on one that its topic would refuse', async () => {
    const [judge, kafka] = [await openJudge(), connect()];
    const [source, dead] = [await judge.createTopic(1), await judge.createTopic(1, { 'max.message.bytes': '400' })];
    await judge.produce(source, [{ key: 'k', value: '{', headers: [['h', 'v']] }, { value: 'x'.repeat(400) }]);
    const [small, large] = (await readAll(kafka, source)).map((message) => ({
      message,
      reason: 'Bad.',
      summary: 'Bad.',
    }));

    await writeDeadLetters(kafka, dead, source, [small!]);
    await expect(writeDeadLetters(kafka, dead, source, [large!])).rejects.toThrow(/offset 1: Bad\..*max.message.bytes/);
    const added = {
      'lakejoin.reason': 'Bad.',
      'lakejoin.topic': source,
      'lakejoin.partition': '0',
      'lakejoin.offset': '0',
    };
    expect(await judge.read(dead)).toMatchObject([
      { key: 'k', value: '{', headers: Object.entries({ h: 'v', ...added }) },
    ]);
  });
});

describe('connecting', () => {
  const { tlsBroker, saslBroker, ca, cert, key, username, password } = inject('kafka').secure!;
  const withSasl = (mechanism: SaslConfig['mechanism'], secret = password): KafkaConfig => ({
    ...kafkaConfig([saslBroker]),
    tls: { ca },
    sasl: { mechanism, credentials: () => ({ username, password: secret }) },
  });

  test('works with a client certificate and with each SASL mechanism, beyond the end of a session', async () => {
    const judge = await openJudge();
    const topic = await judge.createTopic(1);
    const configs = [withSasl('plain'), withSasl('scram-sha-256'), withSasl('scram-sha-512')];
    const clusters = [...configs, { ...kafkaConfig([tlsBroker]), tls: { ca, cert, key } }].map((it) => connect(it));
    const readers = await Promise.all(clusters.map((kafka) => openReader(kafka, topic)));
    await expect(readers[0]!.take(ANY, AbortSignal.timeout(4500))).rejects.toMatchObject({ name: 'TimeoutError' });
    await judge.produce(topic, numbered(1));
    for (const reader of readers) expect((await reader.take(ANY))!.messages).toHaveLength(1);
    expect(clusters.map((it) => it.unanswered)).toEqual([0, 0, 0, 0]);
  });

  test.each<[string, KafkaConfig, RegExp]>([
    ['a wrong password', withSasl('plain', 'wrong-secret'), /SASL_AUTHENTICATION_FAILED.*kafka\.sasl/],
    ['a wrong password for SCRAM', withSasl('scram-sha-512', 'wrong-secret'), /SASL_AUTHENTICATION_FAILED/],
    [
      'SASL where none is spoken',
      { ...withSasl('plain', 'wrong-secret'), ...kafkaConfig(), tls: undefined },
      /kafka\.sasl/,
    ],
    ['no SASL where it is needed', { ...withSasl('plain'), sasl: undefined }, /`sasl` match its listener/],
    ['an unknown authority', { ...withSasl('plain'), tls: {} }, /TLS .* failed.*`ca`/],
    ['no client certificate', { ...kafkaConfig([tlsBroker]), tls: { ca } }, /TLS .* failed.*`cert`/],
    ['no TLS where it is needed', kafkaConfig([tlsBroker]), /`tls` and `sasl` match/],
    ['TLS where none is spoken', { ...kafkaConfig(), tls: { ca } }, /tls/],
    ['a key that is no key', { ...kafkaConfig([tlsBroker]), tls: { cert, key: ca } }, /Cannot use the files/],
  ])('names the remedy for %s, and no secret', async (_, config, expected) => {
    const error = await describeTopic(connect(config), 'any').catch((it) => it);
    expect(`${error.message} ${error.remedy}`).toMatch(expected);
    expect(JSON.stringify([error.stack, error.cause, error])).not.toMatch(new RegExp(`wrong-secret|${password}`));
  });

  test('passes over a broker that is down, and creates no topic', async () => {
    const [judge, topic, down] = [await openJudge(), newName(), kafkaConfig([`127.0.0.1:${await freePort()}`])];
    await expect(describeTopic(connect(down), topic)).rejects.toMatchObject({ kind: 'unavailable' });
    const kafka = connect({ brokers: [...down.brokers, ...kafkaConfig().brokers] });
    await expect(describeDestination(kafka, topic)).rejects.toThrow(`Kafka has no topic ${topic}.`);
    await judge.createTopic();
    expect(await judge.topics()).not.toContain(topic);
  });
});
