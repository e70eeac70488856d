/**
 * Kafka deletes the offsets of a group that has been stopped for long, and its stream would then skip or repeat messages
 * as if it were new. So each process notes in its state folder which topic the stream has written.
 */
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Config } from '../config/config.js';
import { LakejoinError, messageOf } from '../errors.js';
import type { Host } from '../host.js';
import type { Cluster } from '../kafka/cluster.js';
import { describeTopic } from '../kafka/topics.js';
import { statePath } from '../pipeline/context.js';
import type { Plan } from './plan.js';
import { remedyForLostGroup } from './remedies.js';

const RECEIPT_FORMAT = 1;

export async function leaveReceipt({ config, log }: Host, kafka: Cluster, plan: Plan): Promise<void> {
  const [file, receipt] = [fileOf(config, plan), await receiptOf(kafka, plan)];
  try {
    if ((await readReceipt(file)) === receipt) return;
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, receipt);
  } catch (error) {
    const remedy = 'Point `state` at a folder that you may write.';
    log.warn({ error: messageOf(error), remedy }, "A loss of the stream's offsets would not be noticed.");
  }
}

/** For a stream that has no offsets. */
export async function refuseSecondStart(config: Config, kafka: Cluster, plan: Plan): Promise<void> {
  const file = fileOf(config, plan);
  if ((await readReceipt(file)) !== (await receiptOf(kafka, plan))) return;
  const summary = `The stream ${plan.name} has run before, but Kafka no longer has the offsets of its group ${plan.group}.`;
  throw new LakejoinError('blocked', summary, remedyForLostGroup(plan, file), { summary });
}

function fileOf(config: Config, { group }: Plan): string {
  return join(statePath(config, `${config.name}.streams`), `${group}.json`);
}

/** The output's id tells it from a later topic of its name, for which the stream is new. */
async function receiptOf(kafka: Cluster, { from, into }: Plan): Promise<string> {
  return JSON.stringify({ format: RECEIPT_FORMAT, from, into: (await describeTopic(kafka, into)).id });
}

function readReceipt(file: string): Promise<string | undefined> {
  return readFile(file, 'utf8').catch(() => undefined);
}
