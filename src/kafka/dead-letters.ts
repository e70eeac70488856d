import type { Cluster } from './cluster.js';
import { describeDestination, type Destination, objectionTo } from './destination.js';
import { BlockedAt } from './errors.js';
import type { Reject } from './message.js';
import { Producer, Shipment } from './producer.js';
import type { Outgoing } from './record-writer.js';

const REASON_CHARACTERS = 1000;

export function blockedBy(topic: string, { message, reason, summary }: Reject, remedy: string): BlockedAt {
  return new BlockedAt({ topic, partition: message.partition, offset: message.offset }, reason, remedy, summary);
}

/** The message as it came, with more headers. It is dated now, so that retention leaves time to look at it. */
export function deadLetterOf(source: string, reject: Reject, destination: Destination): Outgoing | BlockedAt {
  const { key, value, headers, partition, offset } = reject.message;
  const added = Object.entries({ reason: reject.reason.slice(0, REASON_CHARACTERS), topic: source, partition, offset });
  const letter: Outgoing = {
    key,
    value,
    timestamp: BigInt(Date.now()),
    headers: [
      ...headers,
      ...added.map(([name, it]) => [Buffer.from(`lakejoin.${name}`), Buffer.from(`${it}`)] as const),
    ],
  };
  const objection = objectionTo(letter, destination, Date.now());
  if (!objection) return letter;
  const more = ` Its dead letter ${objection}.`;
  const remedy = `Change that setting of the topic ${destination.topic}.`;
  return blockedBy(source, { ...reject, reason: reject.reason + more, summary: reject.summary + more }, remedy);
}

/** Outside any transaction: a caller that fails before it records its offsets will write them again. */
export async function writeDeadLetters(
  kafka: Cluster,
  topic: string,
  source: string,
  rejects: readonly Reject[],
): Promise<void> {
  if (rejects.length === 0) return;
  const destination = await describeDestination(kafka, topic);
  const shipment = new Shipment();
  for (const reject of rejects) {
    const letter = deadLetterOf(source, reject, destination);
    if (letter instanceof BlockedAt) throw letter;
    shipment.add(destination, letter, reject.message.partition);
  }
  await (await Producer.open(kafka)).send(shipment.parcels);
}
