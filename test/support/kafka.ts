import { inject, onTestFinished } from 'vitest';
import type { KafkaConfig } from '../../src/config/kafka-config.js';
import { Judge } from './kafka-judge.js';

export { type Judge, newName, type Received, type Sent } from './kafka-judge.js';

/** `host:port` of the shared broker, for a config file. */
export function brokers(): readonly string[] {
  return inject('kafka').brokers;
}

export function kafkaConfig(addresses = brokers()): KafkaConfig {
  return { brokers: addresses.map((it) => ({ host: it.split(':')[0]!, port: Number(it.split(':')[1]) })) };
}

/** It is closed when the test ends. */
export async function openJudge(addresses = brokers()): Promise<Judge> {
  const judge = await Judge.open(addresses);
  onTestFinished(() => judge.close());
  return judge;
}
