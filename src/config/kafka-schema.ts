import * as json from './json-schema.js';
import type { KafkaConfig, SaslConfig } from './kafka-config.js';
import { type KeyMakers, listOf, mapOf, secret, section, type Shape, toggle } from './keys.js';
import * as values from './values.js';

export interface KafkaSettings {
  readonly kafka: {
    readonly brokers: KafkaConfig['brokers'][];
    readonly tls?: KafkaConfig['tls'];
    /** `username` and `password` are as written, with their variables. */
    readonly sasl?: { readonly mechanism: SaslConfig['mechanism']; username?: string; password?: string };
  };
  readonly topics: Record<string, TopicSettings>;
  readonly functions: Record<string, FunctionSettings>;
  readonly streams: Record<string, StreamSettings>;
}

export interface TopicSettings {
  readonly topic?: string;
  readonly start: 'earliest' | 'latest';
  readonly schema?: string;
  readonly columns: Record<string, string>;
}

export interface FunctionSettings {
  readonly module?: string;
  readonly command: string[];
  readonly returns: string;
  readonly concurrency: number;
  readonly timeout: number;
  readonly retries: number;
  readonly backoff: number;
}

export interface StreamSettings {
  readonly query?: string;
  readonly file?: string;
  readonly dead_letter?: string;
  readonly group?: string;
}

const MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512'] as const;

export function kafkaKeys({ required, defaulted, optional, path }: KeyMakers): Shape<KafkaSettings> {
  const topic = section('A topic that is read or written.', {
    topic: optional(values.kafkaName, 'Its name in Kafka. By default the same as here.'),
    start: defaulted(values.oneOf(['earliest', 'latest']), 'earliest', {
      description: 'Where a new stream or table begins to read.',
      examples: ['earliest', 'latest'],
    }),
    schema: optional(path, 'The path of a JSON Schema of its messages.'),
    columns: mapOf(
      'Instead of schema: the DuckDB type of each field.',
      '.+',
      required(String, 'a type, such as BIGINT', { description: 'A DuckDB type.' }),
    ),
  });
  const userFunction = section('A function that queries over topics may call.', {
    module: optional(path, 'The path of a JavaScript module, whose default export is called.'),
    command: listOf(
      'Instead of module: a program that speaks JSON lines, and its arguments.',
      required(String, 'a word of the command', { description: 'One word. No shell reads it.' }),
    ),
    returns: required(String, "a DuckDB type, or the path of a topic's field", {
      description: "The result's type: a DuckDB type, or the path of a topic's field, such as events.user.name.",
    }),
    concurrency: defaulted(values.wholeNumber(1, 10_000), '8', { description: 'How many calls run at once.' }),
    timeout: defaulted(values.duration('1ms', '1h'), '30s', {
      description: 'How long one attempt may take.',
      pattern: json.DURATION_PATTERN,
    }),
    retries: defaulted(values.wholeNumber(0, 100), '3', { description: 'How often a failed call is tried again.' }),
    backoff: defaulted(values.duration('0s', '1m'), '250ms', {
      description: 'The wait before the first retry. It doubles with each.',
      pattern: json.DURATION_PATTERN,
    }),
  });
  const stream = section('A query that writes the topic of the same name.', {
    query: optional(String, "One SELECT over a topic, in DuckDB's dialect."),
    file: optional(path, 'Instead of query: the path of a file that holds it.'),
    dead_letter: optional(values.kafkaName, 'The topic for messages that cannot be processed.'),
    group: optional(values.kafkaName, 'Its consumer group. By default lakejoin.<name>.<stream>.'),
  });
  return {
    kafka: section('The Kafka cluster.', {
      brokers: listOf(
        'Some of its brokers.',
        required(values.brokerAddresses, 'a host and a port, such as kafka:9092', { description: 'host:port' }),
      ),
      tls: toggle(
        section('true, or the PEM files to use.', {
          ca: optional(path, "The certificates to trust, instead of Node's own."),
          cert: optional(path, "This client's certificate."),
          key: optional(path, "That certificate's private key."),
        }),
      ),
      sasl: toggle(
        section('How to log in.', {
          mechanism: required(values.oneOf(MECHANISMS), `one of ${MECHANISMS.join(', ')}`, {
            description: 'The SASL mechanism.',
            examples: MECHANISMS,
          }),
          username: secret({ description: "The user's name." }),
          password: secret({ description: "The user's password.", examples: ['${KAFKA_PASSWORD}'] }),
        }),
      ),
    }),
    topics: mapOf('The topics, by their names in SQL.', json.NAME_PATTERN, topic),
    functions: mapOf('Functions, by their names in SQL.', json.NAME_PATTERN, userFunction),
    streams: mapOf('The queries from topic to topic, by the topic that each writes.', json.NAME_PATTERN, stream),
  };
}
