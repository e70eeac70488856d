import { Bell } from '../bell.js';
import type { Cluster } from './cluster.js';
import { type FetchedBatch, Fetcher, type FetchOptions, NO_EPOCH, unreadable } from './fetcher.js';
import type { Message } from './message.js';
import { decodeBatch } from './record-batch.js';
import { lagOf, type Offsets, type Topic } from './topics.js';

export interface Batch {
  /** In order within each partition. They share the buffers in which they arrived. */
  readonly messages: Message[];
  /** Where to resume, for each partition that advanced. Markers and aborted messages advance it too. */
  readonly next: Map<number, bigint>;
  /** The leader epoch at each of `next`. */
  readonly epochs: Map<number, number>;
  readonly bytes: number;
}

export interface ReaderOptions extends FetchOptions {
  /** The `epochs` that came with the offsets. They reveal a partition that was truncated and has grown again. */
  readonly epochs?: ReadonlyMap<number, number> | undefined;
}

/** Reads a topic's committed messages from given offsets. It never skips: an offset that is gone blocks it. */
export class TopicReader {
  readonly #bell = new Bell();
  readonly #fetcher: Fetcher;
  readonly #next = new Map<number, bigint>();
  /** What is left of the first batch in the queue, last message first. Batches stay compressed until their turn. */
  #rest: Message[] | undefined;
  readonly #onClose = (): void => this.#fetcher.close(this.kafka.closed.reason);

  constructor(
    private readonly kafka: Cluster,
    topic: Topic,
    from: Offsets,
    private readonly options: ReaderOptions,
  ) {
    this.#fetcher = new Fetcher(kafka, topic, options, this.#bell);
    for (const [partition, offset] of from) this.add(partition, offset);
    kafka.closed.addEventListener('abort', this.#onClose);
    void this.#fetcher.run();
  }

  /** The offsets that are not taken yet, as of the latest fetch. */
  get lag(): number {
    return lagOf(this.#next, this.ends);
  }

  get ends(): Offsets {
    return this.#fetcher.ends;
  }

  add(partition: number, offset: bigint): void {
    this.#next.set(partition, offset);
    this.#fetcher.add(partition, offset, this.options.epochs?.get(partition) ?? NO_EPOCH);
  }

  /**
   * Waits until a partition advances, and gives what has arrived, up to the first message that reaches a limit. It gives
   * undefined once `until` is reached. A failure comes after all that preceded it. An aborted call takes nothing.
   */
  async take(limits: { messages: number; bytes: number }, signal?: AbortSignal): Promise<Batch | undefined> {
    const fetcher = this.#fetcher;
    await this.#bell.until(() => fetcher.first ?? fetcher.failure ?? fetcher.isFinished, signal);
    if (!fetcher.first && fetcher.failure) throw fetcher.failure;
    if (!fetcher.first) return undefined;

    const batch = {
      messages: [] as Message[],
      next: new Map<number, bigint>(),
      epochs: new Map<number, number>(),
      bytes: 0,
    };
    const hasRoom = (): boolean => batch.messages.length < limits.messages && batch.bytes < limits.bytes;
    for (let stored; hasRoom() && (stored = fetcher.first);) {
      try {
        this.#rest ??= this.#decode(stored);
      } catch (error) {
        if (batch.next.size > 0) break;
        throw fetcher.blocked({ partition: stored.partition, offset: stored.start }, unreadable(error));
      }
      for (let message; hasRoom() && (message = this.#rest.pop());) {
        batch.messages.push(message);
        batch.bytes += weightOf(message);
      }
      const next = this.#rest.at(-1)?.offset ?? stored.end;
      batch.next.set(stored.partition, next);
      batch.epochs.set(stored.partition, stored.leaderEpoch);
      this.#next.set(stored.partition, next);
      if (this.#rest.length > 0) break;
      this.#rest = undefined;
      fetcher.shift();
    }
    return batch;
  }

  close(): void {
    this.kafka.closed.removeEventListener('abort', this.#onClose);
    this.#fetcher.close();
  }

  #decode({ data, partition, start, end }: FetchedBatch): Message[] {
    const messages = data ? decodeBatch(data, partition) : [];
    return messages.filter(({ offset }) => offset >= start && offset < end).reverse();
  }
}

function weightOf({ key, value, headers }: Message): number {
  let bytes = (key?.length ?? 0) + (value?.length ?? 0);
  for (const [name, content] of headers) bytes += name.length + (content?.length ?? 0);
  return bytes;
}
