import { createAPI, initProducerIdV4, produceV9, Writer } from '../packages/kafka.js';
import type { Cluster } from './cluster.js';
import { type Destination, partitionFor } from './destination.js';
import { type Author, encodeBatch, type Outgoing } from './record-writer.js';

/** The records for one partition, in order. */
export interface Parcel {
  readonly topic: string;
  readonly partition: number;
  readonly maxBytes: number;
  readonly records: Outgoing[];
}

/** Sorts records by the partition that each goes to. */
export class Shipment {
  readonly #parcels = new Map<string, Map<number, Parcel>>();

  get parcels(): Parcel[] {
    return [...this.#parcels.values()].flatMap((it) => [...it.values()]);
  }

  /** `origin` is the partition that the record came from. */
  add(destination: Destination, record: Outgoing, origin: number): void {
    const { topic, maxBytes } = destination;
    const partition = partitionFor(record.key, origin, destination);
    const parcels = this.#parcels.get(topic) ?? this.#parcels.set(topic, new Map()).get(topic)!;
    if (!parcels.has(partition)) parcels.set(partition, { topic, partition, maxBytes, records: [] });
    parcels.get(partition)!.records.push(record);
  }
}

interface Encoded {
  readonly topic: string;
  readonly partition: number;
  readonly data: Buffer;
}

const ALL_REPLICAS = -1;
const REPLICATION_TIMEOUT_MS = 10_000;
const ROUND_BYTES = 4 * 2 ** 20;
const SEQUENCES = 2 ** 31;

const produceEncoded = createAPI<[string | null, readonly Encoded[]], unknown>(
  produceV9.api.key,
  produceV9.api.version,
  (transactionalId: string | null, batches: readonly Encoded[]) =>
    Writer.create()
      .appendString(transactionalId)
      .appendInt16(ALL_REPLICAS)
      .appendInt32(REPLICATION_TIMEOUT_MS)
      .appendArray(byTopic(batches), (topics, [topic, items]) => {
        topics
          .appendString(topic)
          .appendArray(items, (it, { partition, data }) => it.appendInt32(partition).appendBytes(data));
      })
      .appendTaggedFields(),
  produceV9.parseResponse,
);

export function byTopic<Item extends { topic: string }>(items: readonly Item[]): [string, Item[]][] {
  return [...new Set(items.map((it) => it.topic))].map((topic) => [topic, items.filter((it) => it.topic === topic)]);
}

/** Writes each record once and in order, however often a request is repeated. It is of no use after a failure. */
export class Producer {
  readonly #sequences = new Map<string, number>();
  /** Each round is encoded over the last, since fresh memory costs more than filling it. */
  #space = Buffer.alloc(0);
  #used = 0;

  constructor(
    private readonly kafka: Cluster,
    readonly author: Author,
    private readonly transactionalId: string | null,
  ) {}

  /** One that writes outside transactions. */
  static async open(kafka: Cluster): Promise<Producer> {
    const action = 'register a producer';
    const id = await kafka.retrying(() => kafka.sendToAny(initProducerIdV4.api, [null, 0, -1n, -1], { action }));
    return new Producer(kafka, { ...id, isTransactional: false }, null);
  }

  /** A request may hold one batch for each partition, so the parcels go in rounds. */
  async send(parcels: readonly Parcel[]): Promise<void> {
    const queue = parcels.map((parcel) => ({ parcel, sent: 0 }));
    while (queue.length > 0) {
      const round: Encoded[] = [];
      this.#used = 0;
      for (let bytes = 0, turns = queue.length; turns > 0 && bytes < ROUND_BYTES; turns--) {
        const { parcel, sent } = queue.shift()!;
        const { data, count } = this.#encode(parcel, sent);
        round.push({ topic: parcel.topic, partition: parcel.partition, data });
        bytes += data.length;
        if (sent + count < parcel.records.length) queue.push({ parcel, sent: sent + count });
      }
      await this.kafka.retrying(() => this.#sendRound(round));
    }
  }

  #encode({ topic, partition, maxBytes, records }: Parcel, start: number): { data: Buffer; count: number } {
    const sequence = this.#sequences.get(`${topic} ${partition}`) ?? 0;
    const batch = encodeBatch(records, start, {
      maxBytes,
      author: this.author,
      sequence,
      allocate: (it) => this.#allocate(it),
    });
    this.#sequences.set(`${topic} ${partition}`, (sequence + batch.count) % SEQUENCES);
    return batch;
  }

  #allocate(bytes: number): Buffer {
    if (this.#used + bytes > this.#space.length) {
      this.#space = Buffer.allocUnsafeSlow(
        Math.max(bytes, Math.min(2 * (this.#space.length + bytes), 2 * ROUND_BYTES)),
      );
      this.#used = 0;
    }
    return this.#space.subarray(this.#used, (this.#used += bytes));
  }

  /** Brokers know a repeated batch by its sequence number, and acknowledge it again. */
  async #sendRound(round: readonly Encoded[]): Promise<void> {
    const sending = (await this.kafka.byLeader(round)).map(([broker, batches]) => {
      const action = `write to ${byTopic(batches)
        .map(([topic]) => topic)
        .join(' and ')}`;
      return this.kafka.send(broker, produceEncoded, [this.transactionalId, batches], { action });
    });
    await Promise.allSettled(sending);
    await Promise.all(sending);
  }
}
