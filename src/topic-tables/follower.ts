import { setTimeout as sleep } from 'node:timers/promises';
import { LakejoinError } from '../errors.js';
import type { UserFunction } from '../functions/user-function.js';
import { Cluster } from '../kafka/cluster.js';
import { rowCounts } from '../pipeline/events.js';
import type { Session } from '../pipeline/session.js';
import { findLosses } from './audit.js';
import { commitFeeds } from './checkpoint.js';
import { Feed, type FeedParts } from './feed.js';
import { load, type Rereading } from './load.js';
import { layoutOf, planTables, type TopicTable } from './plan.js';
import { bookmarkOf, type TopicProgress } from './progress.js';

/** The shares of DuckDB's memory that the messages of one checkpoint may take, and those that wait in JavaScript. */
const BATCH_SHARE = 1 / 4;
const BUFFER_SHARE = 1 / 40;
/** Behind a backlog, commits that come more often would only slow it down. */
const MIN_COLLECT_MS = 5000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 30_000;

/** One table's place in the loop. */
interface Lane {
  readonly feed: Feed;
  /** When it next looks at its topic. */
  dueAt: number;
  blockage?: { readonly error: LakejoinError; readonly waitMs: number } | undefined;
}

/** The checkpoint loop of the topic tables. A table that is blocked retries by itself, and holds up no other. */
export class TopicFollower {
  /** Called in each round, once Kafka has answered. */
  onReached: () => void = () => undefined;
  #lanes: Lane[] = [];

  private constructor(
    readonly session: Session<TopicProgress>,
    readonly parts: FeedParts,
    readonly tables: readonly TopicTable[],
  ) {}

  /** Plans the queries. Its connections end with the session. */
  static async open(
    session: Session<TopicProgress>,
    functions: ReadonlyMap<string, UserFunction>,
  ): Promise<TopicFollower> {
    const { db, context, ended } = session;
    const { config, log, stop } = context;
    const tables = await planTables(db, config);
    const kafka = new Cluster(config.kafka!, ended);
    // What has been read can still be committed, which takes no broker.
    const closing = new AbortController();
    stop.addEventListener('abort', () => void kafka.close(stop.reason), { signal: closing.signal });
    ended.addEventListener('abort', () => closing.abort());
    const bufferBytes = (db.memoryBytes * BUFFER_SHARE) / tables.length;
    return new TopicFollower(session, { db, kafka, functions, log, bufferBytes }, tables);
  }

  /** Makes a load if the state cannot carry on, or some tables are to read their topics again. */
  async start(rereading: Rereading): Promise<void> {
    const { session, parts, tables } = this;
    const { log, activity } = session.context;
    const reason = await this.#loadReason(rereading);
    for (const { feed } of this.#lanes) feed.abandonGoal();
    if (reason) log.info({ reason }, 'Reading the key indexes of the topic tables from the lake');
    if (reason && activity.phase !== 'blocked') activity.phase = 'loading';
    const feeds = reason
      ? await session.abandonOnStop(() => load(session, parts, tables, rereading))
      : tables.map((table) => new Feed(parts, table, bookmarkOf(session.writer.progress, table.definition.name)!));
    this.#lanes = feeds.map((feed) => ({ feed, dueAt: 0 }));
  }

  /** Checkpoints until `pause` aborts. */
  async follow(pause: AbortSignal): Promise<void> {
    const { maintenance, writer, ended } = this.session;
    const signal = AbortSignal.any([pause, ended]);
    const spareMs = (): number =>
      signal.aborted
        ? 0
        : Math.min(...this.#lanes.map(({ feed, dueAt }) => (feed.isBehind ? 0 : dueAt - performance.now())));
    while (!signal.aborted) {
      const now = performance.now();
      await this.#round(
        this.#lanes.filter(({ feed, dueAt }) => !feed.isBehind && dueAt <= now),
        signal,
      );
      if (signal.aborted) break;
      await maintenance.catchUp(spareMs);
      await sleep(Math.max(Math.ceil(spareMs()), 0), undefined, { signal }).catch(() => undefined);
    }
    ended.throwIfAborted();
    await writer.save();
  }

  /** Brings the tables up to the present ends of their topics. Throws if one of those `needed` is blocked. */
  async catchUp(needed: readonly string[]): Promise<void> {
    const { context, maintenance, writer, ended } = this.session;
    const signal = AbortSignal.any([context.stop, ended]);
    await this.#round(this.#lanes, signal);
    while (!signal.aborted && this.#lanes.some(({ feed }) => feed.isBehind)) {
      await maintenance.catchUp(() => 0);
      await this.#round([], signal);
    }
    await writer.save();
    signal.throwIfAborted();
    await maintenance.catchUp(() => (context.stop.aborted ? 0 : Infinity));
    const blockage = this.#lanes.find(({ feed, blockage }) => blockage && needed.includes(feed.name))?.blockage;
    if (blockage) throw blockage.error;
  }

  async #loadReason({ rebuild, resync }: Rereading): Promise<string | undefined> {
    const { lake, ledger, writer } = this.session;
    if (rebuild.length + resync.length > 0) return `a ${rebuild.length > 0 ? 'rebuild' : 'resync'} was asked for`;
    if (!writer.progress) return 'this is the first start';
    if (!ledger.layout) return "the state folder is not at the lake's checkpoint";
    if (ledger.layout !== layoutOf(this.tables)) return 'the tables have changed';
    if (!lake.isWhole) return 'a table is not in storage';
    return (await findLosses(this.session)).size > 0 ? 'files of a table are missing or damaged' : undefined;
  }

  /** Gives the lanes that are `due` new goals, reads for all that have one, and commits. */
  async #round(due: readonly Lane[], signal: AbortSignal): Promise<void> {
    const { config, log, events, activity } = this.session.context;
    const startedAt = performance.now();
    for (const lane of due) {
      lane.dueAt = startedAt + config.checkpointMs;
      await this.#attempt(lane, signal, () => lane.feed.aim());
    }
    const behind = this.#lanes.filter(({ feed }) => feed.isBehind);
    const limits = {
      bytes: (this.parts.db.memoryBytes * BATCH_SHARE) / behind.length,
      ms: Math.max(config.checkpointMs, MIN_COLLECT_MS) / behind.length,
    };
    this.onReached();
    // After a failure, only a whole round shows that it has passed.
    if (!signal.aborted && !activity.error) this.#report();
    for (const lane of behind) await this.#attempt(lane, signal, () => lane.feed.collect(limits, signal));

    const feeds = this.#lanes.map(({ feed }) => feed);
    const messages = feeds.reduce((sum, feed) => sum + feed.messages, 0);
    const commits = await commitFeeds(this.session, feeds);
    const ms = performance.now() - startedAt;
    if (messages > 0) log.info({ messages, tables: rowCounts(commits), ms: Math.round(ms) }, 'Checkpoint');
    events.emit('checkpoint', { changes: messages, ms });
    if (!signal.aborted) this.#report();
  }

  async #attempt(lane: Lane, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    const { log, events } = this.session.context;
    const { feed } = lane;
    const before = feed.bookmark;
    try {
      if (!signal.aborted) await work();
      if (feed.bookmark !== before) lane.blockage = undefined;
    } catch (error) {
      this.session.ended.throwIfAborted();
      if (signal.aborted) return void (lane.dueAt = 0);
      if (!(error instanceof LakejoinError) || error.kind !== 'blocked') throw error;
      const waitMs = Math.min(2 * (lane.blockage?.waitMs ?? 0) || FIRST_RETRY_MS, LONGEST_RETRY_MS);
      lane.blockage = { error, waitMs };
      lane.dueAt = performance.now() + waitMs;
      log.error({ table: feed.name, remedy: error.remedy, retryInMs: waitMs }, error.message);
      events.emit('failure', error);
      this.#report();
    }
  }

  #report(): void {
    const error = this.#lanes.find(({ blockage }) => blockage)?.blockage?.error;
    Object.assign(this.session.context.activity, { phase: error ? 'blocked' : 'streaming', error });
    this.session.reporter.hold(error);
  }
}
