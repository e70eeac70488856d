import { blockedBy, deadLetterOf } from '../kafka/dead-letters.js';
import { type Destination, objectionTo } from '../kafka/destination.js';
import { BlockedAt } from '../kafka/errors.js';
import { NO_EPOCH } from '../kafka/fetcher.js';
import type { Bookmark } from '../kafka/group-offsets.js';
import type { Message, Reject } from '../kafka/message.js';
import { Shipment } from '../kafka/producer.js';
import type { Outgoing } from '../kafka/record-writer.js';
import type { Plan } from './plan.js';
import type { Transformed } from './pump.js';
import { remedyForReject } from './remedies.js';

export interface Destinations {
  readonly output: Destination;
  readonly deadLetters: Destination | undefined;
}

/** The content of one transaction. */
export class Packing {
  readonly shipment = new Shipment();
  readonly bookmarks = new Map<number, Bookmark>();
  readonly counts = { read: 0, written: 0, deadLetters: 0 };
  /** The message before which it ends, if one can be neither written nor set aside. */
  readonly blocked: BlockedAt | undefined;
  firstReject: Reject | undefined;

  constructor(
    private readonly plan: Plan,
    private readonly topicId: string,
    private readonly destinations: Destinations,
    batches: readonly Transformed[],
  ) {
    for (const batch of batches) this.blocked ??= this.#add(batch);
  }

  #add({ messages, outputs, rejects, next, epochs }: Transformed): BlockedAt | undefined {
    const { topicId } = this;
    const now = Date.now();
    let [output, reject] = [0, 0];
    for (const [index, message] of messages.entries()) {
      const { key, headers, timestamp } = message;
      const records: Outgoing[] = [];
      while (outputs[output]?.message === message)
        records.push({ key, headers, timestamp, value: outputs[output++]!.value });
      const failure = rejects[reject]?.message === message ? rejects[reject++] : this.#write(message, records, now);
      const blocked = failure && this.#setAside(failure);
      if (blocked) {
        this.#endBefore(messages, index);
        return blocked;
      }
      this.counts.read++;
    }
    if (output < outputs.length || reject < rejects.length) throw new Error('The results of a batch are out of order.');
    for (const [partition, offset] of next)
      this.bookmarks.set(partition, { offset, epoch: epochs.get(partition)!, topicId });
    return undefined;
  }

  /** All of a message's records, or none. */
  #write(message: Message, records: readonly Outgoing[], now: number): Reject | undefined {
    const { output } = this.destinations;
    for (const record of records) {
      const objection = objectionTo(record, output, now);
      if (objection) return { message, reason: `Its output ${objection}.`, summary: `Its output ${objection}.` };
    }
    for (const record of records) this.shipment.add(output, record, message.partition);
    this.counts.written += records.length;
    return undefined;
  }

  #setAside(reject: Reject): BlockedAt | undefined {
    const [{ plan }, { deadLetters }, { partition, offset }] = [this, this.destinations, reject.message];
    if (!deadLetters)
      return blockedBy(plan.from, reject, remedyForReject(plan, { topic: plan.from, partition, offset }));
    const letter = deadLetterOf(plan.from, reject, deadLetters);
    if (letter instanceof BlockedAt) return letter;
    this.shipment.add(deadLetters, letter, partition);
    this.counts.deadLetters++;
    this.firstReject ??= reject;
    return undefined;
  }

  #endBefore(messages: readonly Message[], index: number): void {
    const mark = (partition: number, offset: bigint): unknown =>
      this.bookmarks.set(partition, { offset, epoch: NO_EPOCH, topicId: this.topicId });
    for (const { partition, offset } of messages.slice(0, index)) mark(partition, offset + 1n);
    mark(messages[index]!.partition, messages[index]!.offset);
  }
}
