import { both, mapConcurrently } from '../concurrency.js';
import {
  addOffsetsToTxnV4,
  addPartitionsToTxnV5,
  createAPI,
  endTxnV4,
  initProducerIdV4,
  type Reader,
  ResponseError,
  txnOffsetCommitV4,
  Writer,
} from '../packages/kafka.js';
import { atVersion } from './apis.js';
import type { Cluster, Coordinated } from './cluster.js';
import { type Bookmarks, noteOf } from './group-offsets.js';
import type { Generation } from './member.js';
import { byTopic, type Parcel, Producer } from './producer.js';

/** After this, Kafka aborts the transaction of a process that has died and has no successor. */
const TRANSACTION_TIMEOUT_MS = 20_000;
const ABORTING_MS = 3_000;

type Identity = [transactionalId: string, producerId: bigint, producerEpoch: number];

const addOffsets = atVersion(addOffsetsToTxnV4.api, addOffsetsToTxnV4, 3);
const commitOffsets = atVersion(txnOffsetCommitV4.api, txnOffsetCommitV4, 3);
const endTransaction = atVersion(endTxnV4.api, endTxnV4, 3);

/** Version 3 is the last for clients. The library has only a later one, which is for brokers. */
const addPartitions = createAPI<[...Identity, readonly Parcel[]], void>(
  addPartitionsToTxnV5.api.key,
  3,
  (...[id, producerId, epoch, parcels]: [...Identity, readonly Parcel[]]) =>
    Writer.create()
      .appendString(id)
      .appendInt64(producerId)
      .appendInt16(epoch)
      .appendArray(byTopic(parcels), (topics, [topic, items]) => {
        topics.appendString(topic).appendArray(items, (it, { partition }) => it.appendInt32(partition), true, false);
      })
      .appendTaggedFields(),
  (_correlationId, key, version, reader: Reader) => {
    // The throttle time, then each topic's name, and each partition's number and error.
    const topics = reader.skip(4).readArray(() => {
      reader.readString();
      return reader.readArray(() => reader.skip(4).readInt16());
    });
    const codes = topics.flat().filter(Boolean);
    if (codes.length > 0) throw new ResponseError(key, version, Object.fromEntries(codes.entries()), undefined);
  },
);

export function transactionalIdOf(group: string, partition: number): string {
  return `${group}-${partition}`;
}

/**
 * Commits records and offsets together, for one generation. It is of no use after a failure.
 *
 * A member writes under the transactional id of its first partition, and at the start claims the ids of all its
 * partitions. Between them, the members so abort whatever an earlier generation left open, without waiting for a timeout.
 */
export class Transactions {
  readonly #coordinated: Coordinated;
  #unanswered: number;

  private constructor(
    private readonly kafka: Cluster,
    private readonly generation: Generation,
    private readonly topic: string,
    private producer: Producer,
  ) {
    this.#coordinated = { kind: 'transaction', key: transactionalIdOf(generation.group, generation.partitions[0]!) };
    this.#unanswered = kafka.unanswered;
  }

  static async open(kafka: Cluster, generation: Generation, topic: string): Promise<Transactions> {
    const ids = generation.partitions.map((partition) => transactionalIdOf(generation.group, partition));
    const [producer] = await mapConcurrently(ids, (id) => claim(kafka, [id, -1n, -1], generation.over));
    return new Transactions(kafka, generation, topic, producer!);
  }

  async commit(parcels: readonly Parcel[], bookmarks: Bookmarks): Promise<void> {
    const { kafka, generation } = this;
    if (kafka.unanswered > this.#unanswered) {
      // An EndTxn that was sent twice may yet arrive, and end the next transaction halfway. A new epoch voids it.
      this.#unanswered = kafka.unanswered;
      this.producer = await claim(kafka, this.#identity);
    }
    const [of, identity] = [this.#coordinated, this.#identity];
    const how = { action: `commit the transaction ${of.key}` };
    try {
      if (parcels.length > 0) await kafka.ask(of, addPartitions, [...identity, parcels], how);
      await kafka.ask(of, addOffsets, [...identity, generation.group], how);
      await both(this.#sendOffsets(bookmarks), this.producer.send(parcels));
    } catch (error) {
      // Readers of the topics wait while it is open.
      const briefly = { ...how, signal: AbortSignal.timeout(ABORTING_MS) };
      await kafka.ask(of, endTransaction, [...identity, false], briefly).catch(() => undefined);
      throw error;
    }
    await kafka.ask(of, endTransaction, [...identity, true], how);
  }

  get #identity(): Identity {
    return [this.#coordinated.key, this.producer.author.producerId, this.producer.author.producerEpoch];
  }

  /** With the generation and the member's id, so that Kafka refuses a process that has lost its partitions. */
  async #sendOffsets(bookmarks: Bookmarks): Promise<void> {
    const { group, id, memberId } = this.generation;
    const [transactionalId, producerId, epoch] = this.#identity;
    const partitions = [...bookmarks].map(([partitionIndex, it]) => ({
      partitionIndex,
      committedOffset: it.offset,
      committedLeaderEpoch: it.epoch,
      committedMetadata: noteOf(it),
    }));
    await this.kafka.ask(
      { kind: 'group', key: group },
      commitOffsets,
      [transactionalId, group, producerId, epoch, id, memberId, null, [{ name: this.topic, partitions }]],
      { action: `commit the offsets of the group ${group}` },
    );
  }
}

/** With a producer id, it succeeds only for the id's present holder. */
async function claim(kafka: Cluster, [key, producerId, epoch]: Identity, signal?: AbortSignal): Promise<Producer> {
  const how = { action: `give out the transactional id ${key}`, signal };
  const of = { kind: 'transaction', key } as const;
  const author = await kafka.ask(of, initProducerIdV4.api, [key, TRANSACTION_TIMEOUT_MS, producerId, epoch], how);
  return new Producer(kafka, { ...author, isTransactional: true }, key);
}
