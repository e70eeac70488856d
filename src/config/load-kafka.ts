import type { Config } from './config.js';
import type { ConfigDocument, KeyPath } from './document.js';
import { entriesOf, queryOf } from './entries.js';
import type { FunctionConfig, KafkaConfig, StreamConfig, TopicConfig } from './kafka-config.js';
import type { FunctionSettings, KafkaSettings, TopicSettings } from './kafka-schema.js';
import { missing } from './keys.js';
import { Mistake } from './mistake.js';
import type { Settings } from './schema.js';
import { sqlName } from './values.js';
import { type Environment, substitute } from './variables.js';

export async function kafkaPartsOf(
  document: ConfigDocument,
  settings: Settings,
  folder: string,
  env: Environment,
): Promise<Pick<Config, 'kafka' | 'topics' | 'functions' | 'streams'>> {
  const topics = entriesOf(document, 'topics', settings.topics, sqlName).map((entry) => topicOf(document, ...entry));
  return {
    kafka: topics.length > 0 ? clusterOf(document, settings, env) : undefined,
    topics,
    functions: entriesOf(document, 'functions', settings.functions, sqlName).map((entry) =>
      functionOf(document, ...entry, folder),
    ),
    streams: await streamsOf(document, settings, topics),
  };
}

/** It names an entry of `topics`, or else a topic in Kafka. */
export function deadLetterOf({ topics }: KafkaSettings, reader: { readonly dead_letter?: string }): string | undefined {
  const name = reader.dead_letter;
  return name && Object.hasOwn(topics, name) ? (topics[name]!.topic ?? name) : name;
}

function clusterOf(document: ConfigDocument, { kafka }: KafkaSettings, env: Environment): KafkaConfig {
  const { tls, sasl } = kafka;
  const brokers = kafka.brokers.flat();
  if (brokers.length === 0) document.at(['kafka', 'brokers'], () => missing('a list such as [kafka:9092]'));
  if (tls && !tls.cert !== !tls.key) {
    document.at(['kafka', 'tls', tls.cert ? 'key' : 'cert'], () => missing('a PEM file: cert and key go together'));
  }
  if (!sasl) return { brokers, tls };
  const read = (key: 'username' | 'password'): string =>
    document.at(['kafka', 'sasl', key], () => substitute(sasl[key] ?? '', env) || missing(`the user's ${key}`));
  for (const key of ['username', 'password'] as const) if (!sasl[key]) read(key);
  const credentials = (): { username: string; password: string } => ({
    username: read('username'),
    password: read('password'),
  });
  return { brokers, tls, sasl: { mechanism: sasl.mechanism, credentials } };
}

function topicOf(document: ConfigDocument, name: string, settings: TopicSettings, path: KeyPath): TopicConfig {
  const { topic = name, start, schema } = settings;
  const columns = Object.keys(settings.columns).length > 0 ? settings.columns : undefined;
  if (schema && columns) throw document.error(path, new Mistake('has both schema and columns', 'Keep one of them.'));
  return { name, topic, start, schema, columns };
}

function functionOf(
  document: ConfigDocument,
  name: string,
  { module, command, returns, concurrency, timeout, retries, backoff }: FunctionSettings,
  path: KeyPath,
  folder: string,
): FunctionConfig {
  if (!module === (command.length === 0)) {
    const remedy = 'Give a JavaScript file under module, or a program under command, such as [python3, udf.py].';
    throw document.error(path, new Mistake(module ? 'has both module and command' : 'has nothing to run', remedy));
  }
  const program = module ? { module } : { command, folder };
  return { name, program, returns, concurrency, timeoutMs: timeout, retries, backoffMs: backoff };
}

async function streamsOf(
  document: ConfigDocument,
  settings: Settings,
  topics: readonly TopicConfig[],
): Promise<StreamConfig[]> {
  const streams: StreamConfig[] = [];
  for (const [name, stream, path] of entriesOf(document, 'streams', settings.streams, sqlName)) {
    const into = topics.find((topic) => topic.name === name)?.topic;
    if (!into) {
      const remedy = `A stream has the name of the topic that it writes. Add \`${name}: {}\` to topics.`;
      throw document.error(path, new Mistake('is not in topics', remedy));
    }
    const deadLetter = deadLetterOf(settings, stream);
    if (deadLetter === into) {
      throw document.error([...path, 'dead_letter'], new Mistake('is the topic that it writes', 'Name another.'));
    }
    const { group = `lakejoin.${settings.name}.${name}` } = stream;
    const twin = streams.find((other) => other.group === group);
    if (twin) {
      throw document.error([...path, 'group'], new Mistake(`is that of ${twin.name}`, 'Give each stream its own.'));
    }
    streams.push({ name, query: await queryOf(document, path, stream), into, deadLetter, group });
  }
  return streams;
}
