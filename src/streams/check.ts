import type { Config } from '../config/config.js';
import type { Host } from '../host.js';
import { Cluster } from '../kafka/cluster.js';
import { offsetsOf, readBookmarks } from '../kafka/group-offsets.js';
import { TopicReader } from '../kafka/reader.js';
import { describeTopic, listOffsets } from '../kafka/topics.js';
import { transactionalIdOf } from '../kafka/transactions.js';
import { metadataV12 } from '../packages/kafka.js';
import type { Findings } from '../setup/findings.js';
import { type Plan, planStream, withDatabase } from './plan.js';
import { refuseSecondStart } from './receipt.js';
import { remedyForLostOffset } from './remedies.js';
import { describeDestinations } from './share.js';
import { doubtAboutStart, findForeign } from './start.js';

/** It joins no group and opens no transaction, so a running stream does not notice it. */
export async function checkStreams({ config, stop }: Host, findings: Findings): Promise<void> {
  if (!config.kafka) return;
  const kafka = new Cluster(config.kafka, stop);
  try {
    const action = 'describe the cluster';
    const cluster = await findings.attempt('kafka', () => kafka.sendToAny(metadataV12.api, [[], false], { action }));
    const count = cluster?.brokers.length;
    findings.pass('kafka', `Kafka answers, with ${count} ${count === 1 ? 'broker' : 'brokers'}.`);
    if (config.streams.length === 0) return;

    await withDatabase(config, async (db) => {
      for (const stream of config.streams) {
        const plan = await findings.attempt('streams', () => planStream(db, config, stream));
        if (plan && cluster) await checkStream(config, kafka, plan, findings);
      }
    });
    if (!cluster) findings.skip('streams', 'Kafka cannot be reached.');
    findings.pass('streams', 'Each query is sound, its topics exist, and its offsets are in range.');
  } finally {
    kafka.close();
  }
}

async function checkStream(config: Config, kafka: Cluster, plan: Plan, findings: Findings): Promise<void> {
  const destinations = await findings.attempt('streams', () => describeDestinations(kafka, plan));
  await findings.attempt('streams', async () => {
    const topic = await describeTopic(kafka, plan.from);
    const bookmarks = await readBookmarks(kafka, {
      group: plan.group,
      topic: topic.name,
      partitions: topic.partitions,
    });
    const key = transactionalIdOf(plan.group, 0);
    const action = `find the coordinator of the transactional id ${key}`;
    await kafka.retrying(() => kafka.coordinator({ kind: 'transaction', key }, { action }));

    if (destinations && bookmarks.size === 0) await refuseSecondStart(config, kafka, plan);
    const doubt = destinations && bookmarks.size === 0 && (await doubtAboutStart(kafka, plan));
    if (doubt) findings.warn('streams', ...doubt);
    const foreign = findForeign(plan, topic, bookmarks);
    if (foreign) throw foreign;

    // One message of each partition shows the right to read, and that the offset is in range.
    const until = await listOffsets(kafka, topic.name, 'latest');
    for (const entry of bookmarks.size > 0 ? offsetsOf(bookmarks) : await listOffsets(kafka, topic.name, 'earliest')) {
      const reader = new TopicReader(kafka, topic, new Map([entry]), {
        until,
        bufferBytes: 1,
        remedy: (place) => remedyForLostOffset(plan, place),
      });
      await reader.take({ messages: 1, bytes: 1 }).finally(() => reader.close());
    }
    for (const { blocked } of bookmarks.values()) {
      if (blocked) findings.warn('streams', `The stream ${plan.name} was blocked. ${blocked.summary}`, blocked.remedy);
    }
  });
}
