import { readFile } from 'node:fs/promises';
import type { TestProject } from 'vitest/node';
import { type KafkaAccess, PrivateKafka } from '../../scripts/private-kafka.js';

declare module 'vitest' {
  interface ProvidedContext {
    kafka: KafkaAccess;
  }
}

/** Starts the broker that one run's tests share, unless LAKEJOIN_TEST_KAFKA names a JSON file with the access to one. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const file = process.env.LAKEJOIN_TEST_KAFKA;
  const kafka = file ? undefined : await PrivateKafka.create({ secure: true });
  project.provide('kafka', kafka?.access ?? JSON.parse(await readFile(file!, 'utf8')));
  return async () => kafka?.destroy();
}
