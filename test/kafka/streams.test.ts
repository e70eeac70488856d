import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { freePort } from '../../src/demo/free-port.js';
import { newName } from '../support/kafka.js';
import { logged, TestStream } from '../support/kafka-stream.js';
import { PATIENT } from '../support/watch.js';

test('committed input is written once with its key, headers and time, and aborted input never', async () => {
  const stream = await TestStream.create({
    partitions: 3,
    outputPartitions: 2,
    query: "from events where text is distinct from 'drop'",
  });
  const { judge, input, output } = stream;
  const headers = [
    ['h', 'v'],
    ['h', null],
  ] as const;
  await judge.produce(input, [{ key: 'k', value: '{"n":9007199254740993}', timestamp: 1234, headers }], {
    transaction: 'commit',
  });
  await judge.produce(input, stream.events(2800), { transaction: 'abort' });
  const keyless = [3, 1, 2].map((n) => ({ partition: 2, value: { n: -n, text: n === 1 ? 'drop' : 'keep' } }));
  await judge.produce(input, keyless, { compression: 'zstd' });
  await judge.produce(input, [{ key: 'late', value: { n: 7, text: '' } }], { transaction: 'open' });
  await stream.sync();
  await expect.poll(async () => (await judge.read(output)).length, PATIENT).toBe(3);
  const first = await judge.read(output);
  expect(first.filter((it) => it.key === null).map((it) => [it.partition, JSON.parse(it.value!).n])).toEqual([
    [0, -3],
    [0, -2],
  ]);
  expect(first.filter((it) => it.key !== null)).toMatchObject([
    { key: 'k', timestamp: 1234, headers, value: expect.stringContaining('"n":9007199254740993') },
  ]);

  await judge.endTransaction('commit');
  await expect.poll(async () => (await judge.read(input)).length, PATIENT).toBe(5);
  await stream.sync();
  await expect
    .poll(async () => (await judge.read(output)).map((it) => it.key).sort(), PATIENT)
    .toEqual(['k', 'late', null, null]);
  const { streams } = JSON.parse((await stream.attempt('status', '--json')).stdout);
  expect(streams).toMatchObject([{ name: 'out', members: 0, lag: 0 }]);
});

test('`start: latest` holds from the first start, and a partition that is added is read from its beginning', async () => {
  const stream = await TestStream.create({ partitions: 2, outputPartitions: 1, start: 'latest' });
  const { judge, input } = stream;
  await stream.send(10);
  await stream.sync();
  await judge.produce(input, [{ partition: 1, value: { n: 100 } }]);
  await judge.addPartitions(input, 3);
  await judge.produce(input, [{ partition: 2, value: { n: 101 } }]);
  const service = stream.start();
  await stream.shared(3);
  await judge.addPartitions(input, 4);
  await judge.produce(input, [{ partition: 3, value: { n: 102 } }]);
  await expect.poll(async () => (await stream.numbers()).sort(), PATIENT).toEqual([100, 101, 102]);

  expect(await service.stop()).toBe(0);
  expect(await judge.members(stream.group)).toEqual([]);

  // As when Kafka lets the offsets expire. To begin at the latest again would skip this message.
  await judge.deleteGroup(stream.group);
  await stream.send(1);
  const refused = await stream.attempt('run', '--once');
  expect([refused.code, await judge.offsets(stream.group, input)]).toEqual([1, {}]);
  await rm(/has run before.*delete (\S+\.json)/s.exec(refused.stderr)![1]!);
  expect((await stream.attempt('check')).stdout).toMatch(/has no offsets.*has been written/s);
});

test('a bad message blocks the stream after all before it, until it is skipped as the remedy says, or set aside', async () => {
  const stream = await TestStream.create({
    query: 'select n, f(text) as text from events',
    function: {
      source: "export default (text) => { if (text === 'fail') throw Error('no such page'); return text; }",
      retries: 0,
    },
    outputSettings: { 'max.message.bytes': '1000', 'cleanup.policy': 'compact' },
  });
  const { judge, input, group } = stream;
  const bad = [
    { key: 'a', value: '{"private', headers: [['h', 'v']] as const },
    { key: 'b', value: { n: -1, text: 'fail' } },
    { key: 'c', value: { n: -2, text: 'x'.repeat(1000) } },
    { key: null, value: { n: -3, text: '' } },
    { key: 'e', value: { n: -4, text: '' }, timestamp: Date.now() + 864e5 },
  ];
  await judge.deleteTopic(input);
  await judge.createTopic(1, { 'message.timestamp.after.max.ms': `${2 * 864e5}` }, { topic: input });
  await judge.produce(input, [...stream.events(2), bad[0]!, ...stream.events(1), ...bad, ...stream.events(1)]);

  const http = `127.0.0.1:${await freePort()}`;
  await stream.configure((config) => (config.http = http));
  const service = stream.start();
  await logged(service, '"retryInMs":1000');
  expect(service.output).toContain(`Topic ${input}, partition 0, offset 2:`);
  expect(await (await fetch(`http://${http}/healthz`)).text()).toBe('blocked\n');
  expect([await stream.numbers(), await judge.offsets(group, input)]).toEqual([[0, 1], { 0: 2 }]);
  await service.stop();
  const { stdout } = await stream.attempt('status');
  expect(stdout).toContain(`${input}, partition 0, offset 2`);
  expect(stdout).not.toContain('private');

  const [, named, topic, partition, offset] = /--group (\S+) --topic (\S+):(\d) .*?--to-offset (\d+)/.exec(
    service.output,
  )!;
  await judge.setOffset(named!, topic!, Number(partition), Number(offset));
  expect(await stream.attempt('run', '--once')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('offset 4:'),
  });

  const dead = await judge.createTopic();
  await stream.configure((config) => (config.streams.out.dead_letter = dead));
  await stream.sync();
  await expect.poll(() => stream.numbers(), PATIENT).toEqual([0, 1, 2, 3]);
  const letters = (await judge.read(dead)).map(({ headers, ...it }) => ({ ...it, ...Object.fromEntries(headers) }));
  const reasons = [/JSON/, /no such page/, /max.message.bytes/, /no key/, /future/];
  expect(letters).toMatchObject(
    bad.map(({ key, value }, index) => ({
      key,
      value: typeof value === 'string' ? value : JSON.stringify(value),
      'lakejoin.reason': expect.stringMatching(reasons[index]!),
      'lakejoin.topic': input,
      'lakejoin.partition': '0',
      'lakejoin.offset': `${4 + index}`,
    })),
  );
  expect(letters[0]).toMatchObject({ h: 'v' });
});

test('a stream that a failing call has blocked goes on by itself once the call works', async () => {
  const source =
    "import { readFileSync } from 'node:fs'; export default (n) => n === 2 ? readFileSync(new URL('page', import.meta.url), 'utf8') : ''";
  const stream = await TestStream.create({
    query: 'select n, f(n) as text from events',
    function: { source, retries: 0 },
  });
  await stream.send(5);
  await logged(stream.start(), 'offset 2:');
  await writeFile(join(stream.folder, 'page'), 'text');
  await stream.expectCopied();
});

test('offsets that retention has passed, and a topic that is made again, block until someone decides', async () => {
  const stream = await TestStream.create({ start: 'latest' });
  const { judge, input, group } = stream;
  await stream.sync();
  await stream.send(4);
  await judge.deleteRecords(input, 0, 2);
  for (const command of [['check'], ['run', '--once']]) {
    const { code, stdout, stderr } = await stream.attempt(...command);
    expect([code, stdout + stderr]).toEqual([1, expect.stringMatching(/offset 0: .*deleted unread.*--to-earliest/s)]);
  }
  await judge.setOffset(group, input, 0, 2);
  const service = stream.start();
  await expect.poll(() => stream.numbers(), PATIENT).toEqual([2, 3]);

  await judge.deleteTopic(input);
  await logged(service, `no topic ${input}`);
  await judge.createTopic(1, {}, { topic: input });
  await stream.send(6);
  await logged(service, 'deleted and made again');
  await service.stop();
  expect(await stream.attempt('run', '--once')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('made again'),
  });
  await judge.setOffset(group, input, 0, 0);
  await stream.sync();
  await expect.poll(() => stream.numbers(), PATIENT).toEqual([2, 3, 4, 5, 6, 7, 8, 9]);
});

test('a stream may not write the topic that it reads, nor one that is missing', async () => {
  const stream = await TestStream.create();
  await stream.configure((config) => (config.streams.out.dead_letter = stream.input));
  expect(await stream.attempt('run')).toMatchObject({ code: 2, stderr: expect.stringContaining('which it reads') });

  const missing = newName();
  await stream.configure((config) => (config.streams.out.dead_letter = missing));
  expect(await stream.attempt('run')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`no topic ${missing}`),
  });
  expect(await stream.judge.topics()).not.toContain(missing);
});

test('a stream runs over TLS with SASL, and prints no password', async () => {
  const { saslBroker, ca, username, password } = inject('kafka').secure!;
  const stream = await TestStream.create({ partitions: 2 });
  const sasl = { mechanism: 'scram-sha-512', username, password: '${KAFKA_PASSWORD}' };
  await stream.configure((config) => (config.kafka = { brokers: [saslBroker], tls: { ca }, sasl }));
  await stream.send(50);
  const refused = stream.start({ KAFKA_PASSWORD: 'wrong-secret', DEBUG: '*' });
  await logged(refused, 'SASL_AUTHENTICATION_FAILED');
  const service = stream.start({ KAFKA_PASSWORD: password, DEBUG: '*' });
  await stream.expectCopied();
  expect(refused.output + service.output).not.toMatch(new RegExp(`wrong-secret|${password}|plt:kafka`));
});
