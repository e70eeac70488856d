import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KafkaConfig } from '../config/kafka-config.js';
import { type API, findCoordinatorV4, metadataV12 } from '../packages/kafka.js';
import { tolerating } from './apis.js';
import { describeCode, hasCode, KafkaError, NO_ANSWER, refusal } from './errors.js';
import { type Broker, Link, loadSecurity, nameOf, type Security, type Sending } from './link.js';

export interface Leader {
  readonly broker: Broker;
  readonly epoch: number;
}

export interface Layout {
  readonly id: string;
  /** By partition. There is none during an election. */
  readonly leaders: readonly (Leader | undefined)[];
}

/** What a broker coordinates: a consumer group, or a transactional id. */
export interface Coordinated {
  readonly kind: 'group' | 'transaction';
  readonly key: string;
}

/** Long enough for a failed broker to be replaced as leader. */
const PATIENCE_MS = 20_000;
const FIRST_WAIT_MS = 2;
const LONGEST_WAIT_MS = 500;
const KEPT_LINKS = 4;

/** One partition with an offline replica must not hide the others. */
const metadata = tolerating(metadataV12.api, metadataV12, () => true);

/** Finds the broker in charge of each request, and tries again when that changes. It connects on first use. */
export class Cluster {
  /** Counts requests that got no answer. A broker may still act on any of them. */
  unanswered = 0;
  readonly #closing = new AbortController();
  readonly #links = new Set<Link>();
  readonly #idle = new Map<string, Link[]>();
  readonly #layouts = new Map<string, Layout>();
  readonly #coordinators = new Map<string, Broker>();
  #known: readonly Broker[];
  #security: Security | undefined;
  #wasReached = false;
  readonly #onStop = (): void => this.close(this.stop?.reason);

  constructor(
    private readonly config: KafkaConfig,
    /** Closes it. All that waits then fails with the signal's reason. */
    private readonly stop?: AbortSignal,
  ) {
    this.#known = config.brokers;
    setMaxListeners(0, this.closed);
    if (stop?.aborted) this.#onStop();
    stop?.addEventListener('abort', this.#onStop);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  close(reason?: unknown): void {
    this.stop?.removeEventListener('abort', this.#onStop);
    this.#closing.abort(reason);
    for (const link of this.#links) link.close();
  }

  /** Repeats work while its failures may pass. A cluster that has never answered is not waited for. */
  async retrying<Result>(work: () => Promise<Result>, signal?: AbortSignal, patienceMs = PATIENCE_MS): Promise<Result> {
    let deadline: number | undefined;
    for (let waitMs = FIRST_WAIT_MS; ; waitMs = Math.min(waitMs * 2, LONGEST_WAIT_MS)) {
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof KafkaError) || !error.isRetriable) throw error;
        if (hasCode(error, NO_ANSWER) && !this.#wasReached) throw error;
        if (!hasCode(error, 'CONCURRENT_TRANSACTIONS', 'UNSTABLE_OFFSET_COMMIT')) this.#forget();
        if (performance.now() > (deadline ??= performance.now() + patienceMs)) throw error;
        await sleep(waitMs, undefined, { signal: this.closed }).catch(() => this.closed.throwIfAborted());
        signal?.throwIfAborted();
      }
    }
  }

  async send<Args extends unknown[], Reply>(
    to: Broker,
    api: API<Args, Reply>,
    args: Args,
    how: Sending,
  ): Promise<Reply> {
    let link: Link | undefined;
    try {
      link = await this.#borrow(to, how.signal);
      return await link.send(api, args, how);
    } catch (error) {
      this.closed.throwIfAborted();
      if (hasCode(error, NO_ANSWER)) this.unanswered++;
      throw error;
    } finally {
      if (link) this.#giveBack(to, link);
    }
  }

  async sendToAny<Args extends unknown[], Reply>(api: API<Args, Reply>, args: Args, how: Sending): Promise<Reply> {
    let failure: unknown;
    for (const broker of this.#known) {
      try {
        const reply = await this.send(broker, api, args, how);
        this.#wasReached = true;
        return reply;
      } catch (error) {
        if (!hasCode(error, NO_ANSWER)) throw error;
        failure ??= error;
        this.#known = [...this.#known.filter((it) => it !== broker), broker];
      }
    }
    throw failure;
  }

  /** Asks a coordinator, with retries. */
  ask<Args extends unknown[], Reply>(of: Coordinated, api: API<Args, Reply>, args: Args, how: Sending): Promise<Reply> {
    return this.retrying(async () => this.send(await this.coordinator(of, how), api, args, how), how.signal);
  }

  /** As last seen, unless it must be fresh. */
  async layout(topic: string, { isFresh = false } = {}): Promise<Layout> {
    const seen = this.#layouts.get(topic);
    if (seen && !isFresh) return seen;
    const action = `describe the topic ${topic}`;
    const mayCreate = false;
    const reply = await this.sendToAny(metadata, [[topic], mayCreate], { action });
    const brokers = new Map(reply.brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]));
    const all = [...this.#known, ...brokers.values()];
    this.#known = [...new Map(all.map((it) => [nameOf(it), it])).values()];

    const { errorCode, topicId, partitions } = reply.topics[0]!;
    if (describeCode(errorCode).id === 'UNKNOWN_TOPIC_OR_PARTITION') {
      const remedy = 'Create it, or correct its name. lakejoin creates no topics.';
      throw new KafkaError('NO_TOPIC', 'config', `Kafka has no topic ${topic}.`, remedy);
    }
    if (errorCode) throw refusal(action, [errorCode]);
    const leaders = partitions
      .toSorted((a, b) => a.partitionIndex - b.partitionIndex)
      .map(
        ({ leaderId, leaderEpoch }) => brokers.get(leaderId) && { broker: brokers.get(leaderId)!, epoch: leaderEpoch },
      );
    const layout = { id: topicId, leaders };
    this.#layouts.set(topic, layout);
    return layout;
  }

  async leader(topic: string, partition: number): Promise<Leader> {
    const leader = (await this.layout(topic)).leaders[partition];
    if (leader) return leader;
    const message = `Partition ${partition} of the topic ${topic} has no leader.`;
    throw new KafkaError('LEADER_NOT_AVAILABLE', 'unavailable', message, 'Start the brokers that hold it.', true);
  }

  /** Sorts items by the broker that leads the partition of each. */
  async byLeader<Item extends { topic: string; partition: number }>(
    items: readonly Item[],
  ): Promise<[Broker, Item[]][]> {
    const groups = new Map<string, [Broker, Item[]]>();
    for (const item of items) {
      const { broker } = await this.leader(item.topic, item.partition);
      if (!groups.has(nameOf(broker))) groups.set(nameOf(broker), [broker, []]);
      groups.get(nameOf(broker))![1].push(item);
    }
    return [...groups.values()];
  }

  async coordinator({ kind, key }: Coordinated, { action, signal }: Sending): Promise<Broker> {
    const known = this.#coordinators.get(`${kind} ${key}`);
    if (known) return known;
    const reply = await this.sendToAny(findCoordinatorV4.api, [kind === 'group' ? 0 : 1, [key]], { action, signal });
    this.#coordinators.set(`${kind} ${key}`, reply.coordinators[0]!);
    return reply.coordinators[0]!;
  }

  #forget(): void {
    this.#layouts.clear();
    this.#coordinators.clear();
  }

  async #borrow(broker: Broker, signal?: AbortSignal): Promise<Link> {
    this.#security ??= await loadSecurity(this.config);
    this.closed.throwIfAborted();
    for (let link; (link = this.#idle.get(nameOf(broker))?.pop()); this.#discard(link)) if (link.isUsable) return link;
    const link = new Link(broker, this.#security);
    this.#links.add(link);
    try {
      await link.open(signal);
      return link;
    } catch (error) {
      this.#discard(link);
      throw error;
    }
  }

  #giveBack(broker: Broker, link: Link): void {
    const idle = this.#idle.get(nameOf(broker)) ?? [];
    if (link.isUsable && idle.length < KEPT_LINKS) this.#idle.set(nameOf(broker), [...idle, link]);
    else this.#discard(link);
  }

  #discard(link: Link): void {
    link.close();
    this.#links.delete(link);
  }
}
