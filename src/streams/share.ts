import type { Transform } from '../events/transform.js';
import type { UserFunction } from '../functions/user-function.js';
import { type Host, memoryShare } from '../host.js';
import type { Cluster } from '../kafka/cluster.js';
import { describeDestination } from '../kafka/destination.js';
import { BlockedAt } from '../kafka/errors.js';
import { type Bookmark, type Bookmarks, offsetsOf } from '../kafka/group-offsets.js';
import type { Generation } from '../kafka/member.js';
import { TopicReader } from '../kafka/reader.js';
import { describeTopic, listOffsets, type Offsets, type Topic } from '../kafka/topics.js';
import { Transactions } from '../kafka/transactions.js';
import type { StreamActivity } from './activity.js';
import { type Destinations, Packing } from './packing.js';
import type { Plan } from './plan.js';
import type { Progress } from './progress.js';
import { Pump, type Transformed } from './pump.js';
import { remedyForLostOffset } from './remedies.js';
import { findForeign, findStart } from './start.js';

/** What a stream keeps from one generation of its group to the next. */
export interface Stream extends Host {
  readonly kafka: Cluster;
  readonly plan: Plan;
  readonly transform: Transform;
  readonly functions: readonly UserFunction[];
  readonly activity: StreamActivity;
  readonly progress: Progress;
  /** Of the topic that it has read. */
  topicId?: string;
  generationId?: number;
}

const MEBIBYTE = 2 ** 20;
/** How soon added partitions and changed settings of the written topics count. */
const DESTINATIONS_MS = 30_000;
const DEAD_LETTER_WARNING_MS = 10_000;

export async function describeDestinations(kafka: Cluster, { into, deadLetter }: Plan): Promise<Destinations> {
  const output = await describeDestination(kafka, into);
  return { output, deadLetters: deadLetter ? await describeDestination(kafka, deadLetter) : undefined };
}

/** The work on one member's partitions, until its generation is over. */
export class Share {
  #destinations: { readonly found: Destinations; readonly at: number } | undefined;
  #warnedAt = -Infinity;

  private constructor(
    private readonly stream: Stream,
    private readonly topic: Topic,
    private readonly transactions: Transactions,
    private readonly bookmarks: Map<number, Bookmark>,
  ) {}

  /** With `until`, it also ends when those offsets are committed. */
  static async run(stream: Stream, generation: Generation, until?: Offsets): Promise<void> {
    const { kafka, plan, progress } = stream;
    const topic = await describeTopic(kafka, plan.from);
    const transactions = await Transactions.open(kafka, generation, topic.name);
    const bookmarks = await findStart({
      ...stream,
      topic,
      formerTopicId: stream.topicId,
      generation,
      transactions,
    });
    const share = new Share(stream, topic, transactions, new Map(bookmarks));
    try {
      const foreign = findForeign(plan, topic, bookmarks);
      if (foreign) throw foreign;
      stream.topicId = topic.id;
      progress.begin(offsetsOf(bookmarks), await listOffsets(kafka, topic.name, 'latest'));
      await share.#pump(generation.over, until);
    } catch (error) {
      if (error instanceof BlockedAt) await share.#noteBlock(error).catch(() => undefined);
      throw error;
    }
  }

  async #pump(over: AbortSignal, until: Offsets | undefined): Promise<void> {
    const { config, kafka, plan, transform, functions } = this.stream;
    const windowBytes = Math.min(Math.max(memoryShare(config) / 12, 8 * MEBIBYTE), 64 * MEBIBYTE);
    const reader = new TopicReader(kafka, this.topic, offsetsOf(this.bookmarks), {
      until,
      epochs: new Map([...this.bookmarks].map(([partition, { epoch }]) => [partition, epoch])),
      bufferBytes: windowBytes / 8,
      remedy: (place) => remedyForLostOffset(plan, place),
    });
    const commit = (batches: readonly Transformed[]): Promise<void> => this.#commit(batches, reader);
    await new Pump({ reader, transform, functions, windowBytes, commit }).run(over).finally(() => reader.close());
  }

  async #commit(batches: readonly Transformed[], reader: TopicReader): Promise<void> {
    const { log, plan, transform, activity, progress } = this.stream;
    const packing = new Packing(plan, this.topic.id, await this.#findDestinations(), batches);
    const { shipment, bookmarks, counts, blocked } = packing;
    if (!blocked || this.#advances(bookmarks)) {
      await this.transactions.commit(shipment.parcels, bookmarks);
      for (const entry of bookmarks) this.bookmarks.set(...entry);
      for (const name of ['read', 'written', 'deadLetters'] as const) activity[name] += counts[name];
      activity.undeclared = transform.undeclared;
      progress.commit(offsetsOf(bookmarks), reader.ends);
      log.debug(counts, 'Committed.');
      this.#warnOfDeadLetters(packing);
    }
    if (blocked) throw blocked;
  }

  #advances(bookmarks: Bookmarks): boolean {
    return [...bookmarks].some(([partition, { offset }]) => offset !== this.bookmarks.get(partition)?.offset);
  }

  async #findDestinations(): Promise<Destinations> {
    if (!this.#destinations || performance.now() > this.#destinations.at + DESTINATIONS_MS) {
      this.#destinations = {
        found: await describeDestinations(this.stream.kafka, this.stream.plan),
        at: performance.now(),
      };
    }
    return this.#destinations.found;
  }

  #warnOfDeadLetters({ firstReject }: Packing): void {
    if (!firstReject || performance.now() < this.#warnedAt + DEAD_LETTER_WARNING_MS) return;
    this.#warnedAt = performance.now();
    const [{ log, plan, activity }, { message, reason }] = [this.stream, firstReject];
    const details = {
      partition: message.partition,
      offset: Number(message.offset),
      total: activity.deadLetters,
    };
    log.warn(details, `A message of ${plan.from} went to ${plan.deadLetter}: ${reason}`);
  }

  /** Kept beside the offset, where `status` finds it from any machine. The partition's next commit clears it. */
  async #noteBlock({ place, summary = '', remedy }: BlockedAt): Promise<void> {
    const bookmark = this.bookmarks.get(place.partition);
    if (!bookmark || bookmark.blocked?.summary === summary) return;
    const noted = { ...bookmark, topicId: bookmark.topicId ?? this.topic.id, blocked: { summary, remedy } };
    await this.transactions.commit([], new Map([[place.partition, noted]]));
  }
}
