import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { ConfigDocument } from '../../src/config/document.js';
import { checkConfig } from '../../src/config/load.js';
import { memoryShare } from '../../src/host.js';

const BASE = {
  name: 'wiki',
  kafka: { brokers: ['a:9092'] },
  topics: { changes: { topic: 'wiki.changes', schema: 'changes.json' }, out: null },
  streams: { out: { query: 'from changes' } },
};
const LAKE = { storage: { url: './lake' } };

const load = (changes: object, env = {}) =>
  checkConfig(new ConfigDocument('c.yaml', stringify({ ...BASE, ...changes })), '/etc', env);

test('a stream needs neither a source nor storage', async () => {
  const functions = { f: { module: './f.mjs', returns: 'VARCHAR' } };
  expect(await load({ functions })).toMatchObject({
    storage: undefined,
    kafka: { brokers: [{ host: 'a', port: 9092 }], tls: undefined },
    topics: [
      { name: 'changes', topic: 'wiki.changes', start: 'earliest', schema: '/etc/changes.json' },
      { name: 'out', topic: 'out' },
    ],
    functions: [{ program: { module: '/etc/f.mjs' }, concurrency: 8, timeoutMs: 30_000, retries: 3, backoffMs: 250 }],
    streams: [{ name: 'out', into: 'out', group: 'lakejoin.wiki.out', deadLetter: undefined }],
  });
});

test('a table reads a topic if it has order_by, and the duties divide the memory', async () => {
  const config = await load({
    ...LAKE,
    memory: '900MB',
    source: { postgres: 'postgres://' },
    topics: { ...BASE.topics, bad: { topic: 'wiki.bad' } },
    tables: { orders: null, pages: { from: 'changes', key: 'id', order_by: 'rev', dead_letter: 'bad' } },
  });
  expect(config.tables.map(({ name }) => name)).toEqual(['orders']);
  expect(config.topicTables).toMatchObject([{ name: 'pages', orderBy: 'rev', deadLetter: 'wiki.bad' }]);
  expect(memoryShare(config)).toBe(300e6);
});

test('the password is read only when it is needed, and as it is', async () => {
  const kafka = { brokers: '${B}', tls: true, sasl: { mechanism: 'SCRAM-SHA-512', username: 'u', password: '${P}' } };
  const without = (await load({ kafka }, { B: 'a:1, [::1]:2' })).kafka!;
  expect(without).toMatchObject({ brokers: [{ port: 1 }, { host: '::1', port: 2 }], tls: {} });
  expect(without.sasl!.credentials).toThrow('kafka.sasl.password needs the environment variable P');
  const { sasl } = (await load({ kafka }, { B: 'a:1', P: ' x ' })).kafka!;
  expect([sasl!.mechanism, sasl!.credentials()]).toEqual(['scram-sha-512', { username: 'u', password: ' x ' }]);
});

const cluster = (keys: object) => ({ kafka: { ...BASE.kafka, ...keys } });
const stream = (keys: object) => ({ streams: { out: { query: 'from changes', ...keys } } });
const table = (keys: object) => ({ ...LAKE, tables: { t: { from: 'changes', key: 'id', order_by: 'v', ...keys } } });

test.each<[object, string]>([
  [{ kafka: null }, 'kafka.brokers is missing'],
  [cluster({ brokers: 'PLAINTEXT://a:9092' }), 'kafka.brokers[0] is not the address of a broker'],
  [cluster({ brokers: ['9092'] }), 'kafka.brokers[0] is not the address of a broker'],
  [cluster({ tls: 'yes' }), 'kafka.tls must be a map'],
  [cluster({ tls: { cert: 'c.pem' } }), 'kafka.tls.key is missing'],
  [cluster({ sasl: { mechanism: 'gssapi' } }), 'kafka.sasl.mechanism is not a known choice'],
  [cluster({ sasl: { mechanism: 'plain', username: 'u' } }), 'kafka.sasl.password is missing'],
  [{ topics: { 'wiki.changes': null } }, 'is not a plain name for SQL'],
  [{ topics: { out: { topic: 'a b' } } }, 'topics.out.topic is not a name that Kafka accepts'],
  [{ topics: { out: { schema: 's', columns: { a: 'INT' } } } }, 'topics.out has both schema and columns'],
  [{ topics: { changes: null } }, 'streams.out is not in topics'],
  [{ functions: { f: { returns: 'INT' } } }, 'functions.f has nothing to run'],
  [{ functions: { f: { command: 'x', returns: 'INT', concurrency: 0 } } }, 'functions.f.concurrency is too small'],
  [stream({ query: null }), 'streams.out has no query'],
  [stream({ dead_letter: 'out' }), 'streams.out.dead_letter is the topic that it writes'],
  [{ streams: { out: { query: 'x', group: 'g' }, changes: { query: 'x', group: 'g' } } }, 'group is that of out'],
  [{ streams: null }, 'tables is missing or empty'],
  [{ ...table({}), storage: null }, 'storage.url is missing'],
  [table({ order_by: null }), 'tables.t.order_by is missing'],
  [table({ key: null }), 'tables.t.key is missing'],
  [table({ deletes: 'keep' }), 'tables.t.deletes is for tables of Postgres'],
  [{ ...table({}), topics: null, streams: null }, 'tables.t.order_by is for a table that reads a topic'],
  [{ ...table({}), source: { postgres: 'x' }, memory: '256MB', tables: { ...table({}).tables, p: null } }, '3 shares'],
])('refuses %j', async (changes, message) => {
  await expect(load(changes)).rejects.toMatchObject({ kind: 'config', message: expect.stringContaining(message) });
});
