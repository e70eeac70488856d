import { setMaxListeners } from 'node:events';
import { asLakejoinError, messageOf } from '../errors.js';
import type { Bell } from '../bell.js';
import type { Cluster } from './cluster.js';
import { BlockedAt, describeCode, type Place, refusal } from './errors.js';
import { type Fetched, fetchRaw } from './fetch.js';
import { nameOf } from './link.js';
import { splitBatches, type StoredBatch } from './record-batch.js';
import { listOffsets, type Offsets, READ_COMMITTED, type Topic } from './topics.js';

export interface FetchOptions {
  /** Where to stop. A partition that it lacks is not read. */
  readonly until?: Offsets | undefined;
  /** Roughly how much is fetched ahead. */
  readonly bufferBytes?: number | undefined;
  /** What to do when an offset is no longer in the topic, or a batch cannot be read. */
  readonly remedy: string | ((place: Place) => string);
}

export interface FetchedBatch extends StoredBatch {
  readonly partition: number;
  /** The offset that was asked for. The batch may begin before it, or after. */
  readonly start: bigint;
}

interface Position {
  readonly topic: string;
  readonly partition: number;
  offset: bigint;
  /** The leader epoch of the last batch, by which a broker notices that its log differs from what we read. */
  epoch: number;
  /** Unknown until the first fetch. */
  lastStable?: bigint;
}

export const NO_EPOCH = -1;
const BUFFER_BYTES = 8 * 2 ** 20;
/** A broker answers as soon as there is a message. */
const IDLE_WAIT_MS = 2_000;
const BOUNDED_WAIT_MS = 50;
const NO_SESSION = [0, -1] as const;

/** Keeps a bounded queue of a topic's batches filled, with one request at a time to each leader. */
export class Fetcher {
  /** What stopped it. The queue holds all that came before. */
  failure: Error | undefined;
  readonly #queue: FetchedBatch[] = [];
  readonly #positions = new Map<number, Position>();
  readonly #fetching = new Set<Position>();
  readonly #busyBrokers = new Set<string>();
  readonly #closing = new AbortController();
  readonly #bufferBytes: number;
  #bytes = 0;

  constructor(
    private readonly kafka: Cluster,
    private readonly topic: Topic,
    private readonly options: FetchOptions,
    private readonly bell: Bell,
  ) {
    this.#bufferBytes = options.bufferBytes ?? BUFFER_BYTES;
    setMaxListeners(0, this.#closing.signal);
  }

  get first(): FetchedBatch | undefined {
    return this.#queue[0];
  }

  get isFinished(): boolean {
    return this.options.until !== undefined && [...this.#positions.values()].every((it) => this.#isDone(it));
  }

  /** Where the committed messages end, as last seen, for the partitions that have been fetched. */
  get ends(): Offsets {
    const seen = [...this.#positions.values()].filter((it) => it.lastStable !== undefined);
    return new Map(seen.map((it) => [it.partition, it.lastStable!]));
  }

  add(partition: number, offset: bigint, epoch = NO_EPOCH): void {
    this.#positions.set(partition, { topic: this.topic.name, partition, offset, epoch });
    this.bell.ring();
  }

  shift(): void {
    const wasFull = this.#bytes >= this.#bufferBytes;
    this.#bytes -= weightOf(this.#queue.shift()!);
    if (wasFull && this.#bytes < this.#bufferBytes) this.bell.ring();
  }

  close(reason: unknown = new Error('The reader is closed.')): void {
    this.failure ??= reason instanceof Error ? reason : asLakejoinError(reason);
    this.#closing.abort(reason);
    this.bell.ring();
  }

  /** Runs until it is closed. */
  async run(): Promise<void> {
    const { signal } = this.#closing;
    const waiting = (): Position[] =>
      [...this.#positions.values()].filter((it) => !this.#fetching.has(it) && !this.#isDone(it));
    try {
      for (;;) {
        await this.bell.until(() => this.#bytes < this.#bufferBytes && waiting().length > 0, signal);
        const groups = await this.kafka.retrying(() => this.kafka.byLeader(waiting()), signal);
        const ready = groups.filter(([broker]) => !this.#busyBrokers.has(nameOf(broker)));
        for (const [broker, positions] of ready) void this.#fetchAll(nameOf(broker), positions);
        // The others have a leader that is busy. They join its next request.
        const busy = this.#busyBrokers.size;
        if (ready.length < groups.length) await this.bell.until(() => this.#busyBrokers.size < busy, signal);
      }
    } catch (error) {
      this.close(error);
    }
  }

  /** A position beyond the end is fetched once, since it may be beyond the partition. */
  #isDone({ partition, offset, lastStable }: Position): boolean {
    if (!this.options.until) return false;
    const end = this.options.until.get(partition) ?? offset;
    return offset === end || (offset > end && lastStable !== undefined);
  }

  async #fetchAll(broker: string, positions: readonly Position[]): Promise<void> {
    this.#busyBrokers.add(broker);
    for (const it of positions) this.#fetching.add(it);
    try {
      await this.kafka.retrying(() => this.#fetch(positions), this.#closing.signal);
    } catch (error) {
      this.close(error);
    }
    this.#busyBrokers.delete(broker);
    for (const it of positions) this.#fetching.delete(it);
    this.bell.ring();
  }

  /** If the partitions no longer have one leader, it fetches those that share the first one's. */
  async #fetch(wanted: readonly Position[]): Promise<void> {
    const { kafka, topic } = this;
    const { id, leaders } = await kafka.layout(topic.name);
    if (id !== topic.id) throw this.blocked(wanted[0]!, MADE_AGAIN);
    const [broker, positions] = (await kafka.byLeader(wanted))[0]!;
    const maxBytes = Math.ceil(this.#bufferBytes / 2);
    const partitions = positions.map(({ partition, offset, epoch }) => ({
      partition,
      currentLeaderEpoch: leaders[partition]?.epoch ?? NO_EPOCH,
      fetchOffset: offset,
      lastFetchedEpoch: epoch,
      partitionMaxBytes: maxBytes,
    }));
    const waitMs = this.options.until ? BOUNDED_WAIT_MS : IDLE_WAIT_MS;
    const action = `read the topic ${topic.name}`;
    const reply = await kafka.send(
      broker,
      fetchRaw,
      [waitMs, 1, maxBytes, READ_COMMITTED, ...NO_SESSION, [{ topicId: id, partitions }], [], ''],
      { action, signal: this.#closing.signal },
    );
    for (const fetched of reply.partitions) await this.#accept(fetched);
    const codes = [reply, ...reply.partitions].map((it) => it.errorCode).filter(Boolean);
    if (codes.length > 0) throw refusal(action, codes);
  }

  async #accept({ partition, errorCode, lastStableOffset, records, aborted, hasDiverged }: Fetched): Promise<void> {
    const position = this.#positions.get(partition)!;
    if (describeCode(errorCode).id === 'OFFSET_OUT_OF_RANGE') throw await this.#outOfRange(position);
    if (hasDiverged) throw this.blocked(position, TRUNCATED);
    if (errorCode) return;
    position.lastStable = lastStableOffset;
    const before = position.offset;
    try {
      for (const batch of records ? splitBatches(records, aborted) : []) {
        if (batch.end <= position.offset || this.#isDone(position)) continue;
        const until = this.options.until?.get(partition) ?? batch.end;
        const queued = { ...batch, partition, start: position.offset, end: batch.end < until ? batch.end : until };
        this.#queue.push(queued);
        this.#bytes += weightOf(queued);
        Object.assign(position, { offset: queued.end, epoch: batch.leaderEpoch });
      }
    } catch (error) {
      throw this.blocked(position, unreadable(error));
    }
    // A broker fills its answer in the order of the request, so a partition that was served goes to the back.
    if (position.offset > before && this.#positions.delete(partition)) this.#positions.set(partition, position);
  }

  async #outOfRange(position: Position): Promise<BlockedAt> {
    const first = (await listOffsets(this.kafka, this.topic.name, 'earliest')).get(position.partition) ?? 0n;
    const deleted = `The messages from here were deleted unread, by retention or by hand. The partition now begins at ${first}.`;
    return this.blocked(position, position.offset < first ? deleted : TRUNCATED);
  }

  blocked({ partition, offset }: Omit<Place, 'topic'>, reason: string): BlockedAt {
    const [place, { remedy }] = [{ topic: this.topic.name, partition, offset }, this.options];
    return new BlockedAt(place, reason, typeof remedy === 'string' ? remedy : remedy(place));
  }
}

export const MADE_AGAIN = 'The topic was deleted and made again.';
const TRUNCATED = 'The partition no longer reaches this point: it was truncated, or the topic was made again.';

export function unreadable(error: unknown): string {
  return `The batch of messages cannot be read: ${messageOf(error)}.`;
}

/** An entry costs memory even if its bytes are hidden. */
function weightOf({ data }: StoredBatch): number {
  return 200 + (data?.length ?? 0);
}
