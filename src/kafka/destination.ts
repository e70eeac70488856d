import { describeConfigsV4 } from '../packages/kafka.js';
import type { Cluster } from './cluster.js';
import { hasCode } from './errors.js';
import { type Outgoing, sizeAlone } from './record-writer.js';
import { describeTopic } from './topics.js';

/** A topic that is written, with the settings by which its brokers refuse records. */
export interface Destination {
  readonly topic: string;
  readonly partitions: number;
  readonly maxBytes: number;
  readonly needsKeys: boolean;
  /** How far a timestamp may be from the brokers' clocks. */
  readonly maxPastMs: number;
  readonly maxFutureMs: number;
}

const TOPIC_RESOURCE = 2;
const DEFAULT_MAX_BYTES = 1_048_588;

export async function describeDestination(kafka: Cluster, topic: string): Promise<Destination> {
  const { partitions } = await describeTopic(kafka, topic);
  const settings = await readSettings(kafka, topic);
  const limit = (name: string): number => Number(settings.get(name) ?? Infinity);
  const timeLimit = (side: string): number =>
    settings.get('message.timestamp.type') === 'LogAppendTime'
      ? Infinity
      : Math.min(limit(`message.timestamp.${side}.max.ms`), limit('message.timestamp.difference.max.ms'));
  return {
    topic,
    partitions: partitions.length,
    maxBytes: Math.min(Number(settings.get('max.message.bytes') ?? DEFAULT_MAX_BYTES), limit('segment.bytes')),
    needsKeys: settings.get('cleanup.policy')?.includes('compact') ?? false,
    maxPastMs: timeLimit('before'),
    maxFutureMs: timeLimit('after'),
  };
}

/** Without the right to read them, Kafka's defaults are assumed. */
async function readSettings(kafka: Cluster, topic: string): Promise<Map<string, string | null | undefined>> {
  const resources = [{ resourceType: TOPIC_RESOURCE, resourceName: topic, configurationKeys: null as never }];
  const action = `give the settings of ${topic}`;
  try {
    const reply = await kafka.retrying(() =>
      kafka.sendToAny(describeConfigsV4.api, [resources, false, false], { action }),
    );
    return new Map(reply.results[0]!.configs.map(({ name, value }) => [name, value]));
  } catch (error) {
    if (!hasCode(error, 'TOPIC_AUTHORIZATION_FAILED')) throw error;
    return new Map();
  }
}

/** Why the brokers would refuse a record, as the rest of a sentence about it. One such record fails a whole transaction. */
export function objectionTo(record: Outgoing, destination: Destination, now: number): string | undefined {
  const { topic, maxBytes, needsKeys, maxPastMs, maxFutureMs } = destination;
  const size = sizeAlone(record);
  if (size > maxBytes) return `takes ${size} bytes, and the topic ${topic} allows ${maxBytes} (max.message.bytes)`;
  if (needsKeys && !record.key) return `has no key, which the compacted topic ${topic} demands`;
  const age = record.timestamp === -1n ? 0 : now - Number(record.timestamp);
  if (age <= maxPastMs && -age <= maxFutureMs) return undefined;
  const [side, setting] = age > 0 ? ['past', 'before'] : ['future', 'after'];
  return `has a timestamp too far in the ${side} for the topic ${topic} (message.timestamp.${setting}.max.ms)`;
}

/** A key goes where Java's clients send it. Records without one stay together, and so in order, by their origin. */
export function partitionFor(key: Buffer | null, origin: number, { partitions }: Destination): number {
  if (partitions === 1) return 0;
  return (key ? murmur2(key) & 0x7fffffff : origin) % partitions;
}

/** The library's works in unbounded integers, whose cost grows with the square of a key's length. */
function murmur2(data: Buffer): number {
  const mix = (value: number): number => Math.imul(value, 0x5bd1e995);
  const whole = data.length & ~3;
  let hash = 0x9747b28c ^ data.length;
  for (let at = 0; at < whole; at += 4) {
    const word = mix(data.readInt32LE(at));
    hash = mix(hash) ^ mix(word ^ (word >>> 24));
  }
  if (whole < data.length) hash = mix(hash ^ data.readUIntLE(whole, data.length - whole));
  hash = mix(hash ^ (hash >>> 13));
  return hash ^ (hash >>> 15);
}
