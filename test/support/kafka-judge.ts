import { randomUUID } from 'node:crypto';
import { Driver } from './engines/driver.js';
import { pythonPackage } from './engines/install.js';

export interface Sent {
  readonly key?: string | Buffer | null;
  /** Anything but text, bytes and null is sent as JSON. */
  readonly value: string | Buffer | object | null;
  /** By default, Java's choice for the key. */
  readonly partition?: number;
  readonly timestamp?: number;
  readonly headers?: readonly (readonly [string, string | Buffer | null])[];
}

export interface Received {
  readonly partition: number;
  readonly offset: number;
  readonly timestamp: number;
  readonly key: string | null;
  readonly value: string | null;
  readonly headers: [string, string | null][];
}

export interface ProduceOptions {
  readonly compression?: 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd';
  /** An `open` one waits for `endTransaction`. */
  readonly transaction?: 'commit' | 'abort' | 'open';
  /** Tells transactional producers apart. */
  readonly producer?: string;
}

/** librdkafka, to fill topics and to judge what they hold. */
export class Judge {
  readonly #id = randomUUID();

  private constructor(private readonly driver: Driver) {}

  static async open(brokers: readonly string[]): Promise<Judge> {
    return new Judge(new Driver('librdkafka.py', await librdkafka(), [brokers.join()]));
  }

  /** Gives the topic's name, which by default is a new one. */
  async createTopic(partitions = 1, config: Record<string, string> = {}, { topic = newName(), replicas = 1 } = {}) {
    await this.driver.call('create_topic', { topic, partitions, replicas, config });
    return topic;
  }

  topics(): Promise<string[]> {
    return this.driver.call('topics', {});
  }

  addPartitions(topic: string, total: number): Promise<void> {
    return this.driver.call('add_partitions', { topic, total });
  }

  deleteTopic(topic: string): Promise<void> {
    return this.driver.call('delete_topic', { topic });
  }

  /** As retention would. */
  deleteRecords(topic: string, partition: number, before: number): Promise<void> {
    return this.driver.call('delete_records', { topic, partition, before });
  }

  produce(topic: string, sent: readonly Sent[], options: ProduceOptions = {}): Promise<void> {
    const { compression = 'none', transaction = null, producer = '' } = options;
    const messages = sent.map(({ key, value, headers = [], ...place }) => ({
      ...place,
      key: toWire(key ?? null),
      value: toWire(value),
      headers: headers.map(([name, it]) => [name, toWire(it)]),
    }));
    const id = `${this.#id}-${producer}`;
    return this.driver.call('produce', { topic, messages, compression, transaction, producer: id });
  }

  endTransaction(outcome: 'commit' | 'abort', producer = ''): Promise<void> {
    return this.driver.call('end_transaction', { producer: `${this.#id}-${producer}`, outcome });
  }

  /** All that a consumer gets now, by partition and offset. Latin-1 keeps bytes that are not text. */
  async read(topic: string, { isolation = 'read_committed', encoding = 'utf8' as BufferEncoding } = {}) {
    const decode = (text: string | null) => text && Buffer.from(text, 'latin1').toString(encoding);
    return (await this.driver.call<Received[]>('read', { topic, isolation })).map((it): Received => ({
      ...it,
      key: decode(it.key),
      value: decode(it.value),
      headers: it.headers.map(([name, value]) => [name, decode(value)]),
    }));
  }

  /** The committed values, parsed. */
  async values<Value = any>(topic: string): Promise<Value[]> {
    return (await this.read(topic)).map(({ value }) => JSON.parse(value ?? 'null'));
  }

  /** The group's committed offsets, by partition. */
  offsets(group: string, topic: string): Promise<Record<number, number>> {
    return this.driver.call('offsets', { group, topic });
  }

  /** As `kafka-consumer-groups --reset-offsets` does. The group must have no members. */
  setOffset(group: string, topic: string, partition: number, offset: number): Promise<void> {
    return this.driver.call('set_offset', { group, topic, partition, offset });
  }

  deleteGroup(group: string): Promise<void> {
    return this.driver.call('delete_group', { group });
  }

  /** The partitions of each member. */
  members(group: string): Promise<number[][]> {
    return this.driver.call('members', { group });
  }

  close(): Promise<void> {
    return this.driver.close();
  }
}

/** The folder of its Python package. */
export function librdkafka(): Promise<string> {
  return pythonPackage('confluent-kafka', '2.16.2');
}

/** For a topic, a group or a pipeline, on a broker that tests share. */
export function newName(): string {
  return `t${randomUUID().slice(0, 8)}`;
}

function toWire(value: Sent['value']): string | null {
  if (value === null) return null;
  if (Buffer.isBuffer(value)) return value.toString('latin1');
  return Buffer.from(typeof value === 'string' ? value : JSON.stringify(value)).toString('latin1');
}
