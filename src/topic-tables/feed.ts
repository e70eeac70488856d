import type { Database } from '../duckdb/database.js';
import { identifier } from '../duckdb/quote.js';
import { judgeRows, type TempRows } from '../duckdb/wide-rows.js';
import { LakejoinError } from '../errors.js';
import { Bridge } from '../events/bridge.js';
import { type Rows, Transform } from '../events/transform.js';
import type { UserFunction } from '../functions/user-function.js';
import type { Cluster } from '../kafka/cluster.js';
import { blockedBy, writeDeadLetters } from '../kafka/dead-letters.js';
import type { Message, Reject } from '../kafka/message.js';
import { type Batch, TopicReader } from '../kafka/reader.js';
import type { Log } from '../log.js';
import { sinkNames } from '../sink/output.js';
import { gapRemedy, readBacklog } from './continuity.js';
import type { TopicTable } from './plan.js';
import { advanced, type Bookmark, epochsOf } from './progress.js';
import { screenRows } from './screen.js';

export interface FeedParts {
  readonly db: Database;
  readonly kafka: Cluster;
  readonly functions: ReadonlyMap<string, UserFunction>;
  readonly log: Log;
  /** For the messages that one feed holds in JavaScript. */
  readonly bufferBytes: number;
}

/** Collecting ends with the first chunk of messages that passes one of these. */
export interface Limits {
  readonly bytes: number;
  readonly ms: number;
}

/** Slow functions must not keep commits and the other tables waiting. */
const CHUNK_MS = 2000;
/** However slow a function is, a chunk keeps all of its concurrency busy. */
const MIN_WAVES = 2;

/** Turns a topic's messages into rows that wait, in a temporary table, for one table's next commit. */
export class Feed {
  /** Covers the rows that are waiting. */
  bookmark: Bookmark;
  /** How many messages have been taken since the last `clear`. */
  messages = 0;
  readonly #parts: FeedParts;
  readonly #transform: Transform;
  readonly #waiting: string;
  #rows: number | undefined;
  /** How many messages its functions get through in `CHUNK_MS`. */
  #timelySize = Infinity;
  #goal: { readonly reader: TopicReader; readonly time: number } | undefined;

  constructor(
    parts: FeedParts,
    readonly table: TopicTable,
    bookmark: Bookmark,
  ) {
    this.bookmark = bookmark;
    this.#parts = parts;
    this.#transform = new Transform(table.query, parts.db, parts.functions, parts.log);
    this.#waiting = identifier(`waiting_${this.name}`);
  }

  get name(): string {
    return this.table.definition.name;
  }

  get hasRows(): boolean {
    return Boolean(this.#rows);
  }

  /** Whether it has a goal that it has not reached. */
  get isBehind(): boolean {
    return this.#goal !== undefined;
  }

  /** Makes the topic's present end the goal. */
  async aim(): Promise<void> {
    const { kafka, bufferBytes } = this.#parts;
    this.abandonGoal();
    const { topic, from, until, time } = await readBacklog(kafka, this.table, this.bookmark);
    if (from.size === 0) return this.#reach(time);
    const options = { until, bufferBytes, epochs: epochsOf(this.bookmark), remedy: gapRemedy(this.name) };
    this.#goal = { reader: new TopicReader(kafka, topic, from, options), time };
  }

  /** Reads towards the goal, which it must have. Whatever it throws, the bookmark covers exactly the rows so far. */
  async collect(limits: Limits, signal: AbortSignal): Promise<void> {
    const { reader, time } = this.#goal!;
    const deadline = performance.now() + limits.ms;
    let taken = Promise.resolve();
    try {
      for (let bytes = 0; bytes < limits.bytes && performance.now() < deadline;) {
        const messages = Math.min(this.#transform.batchSize, this.#timelySize);
        const chunk = await reader.take({ messages, bytes: this.#parts.bufferBytes / 2 }, signal);
        if (!chunk) return await taken.then(() => this.#reach(time));
        bytes += chunk.bytes;
        // Two chunks overlap, so that JavaScript, DuckDB and the functions need not wait for each other.
        const previous = taken;
        taken = this.#take(chunk, previous, signal);
        taken.catch(() => undefined);
        await previous;
      }
      await taken;
    } catch (error) {
      // The reader is past messages that the bookmark does not cover.
      this.abandonGoal();
      await taken;
      throw error;
    }
  }

  /** Adds rows with the sink's columns and `_lj_tie` to those that wait. */
  async add(rows: string): Promise<void> {
    const statement =
      this.#rows === undefined ? `create temp table ${this.#waiting} as` : `insert into ${this.#waiting}`;
    const columns = sinkNames(this.table.columns.keys()).join(', ');
    const added = await this.#parts.db.run(`${statement} select ${columns}, _lj_tie::bigint as _lj_tie from (${rows})`);
    this.#rows = (this.#rows ?? 0) + added;
  }

  /** Only if it `hasRows`. */
  waitingRows(): Promise<TempRows> {
    return judgeRows(this.#parts.db, this.#waiting, this.#rows!);
  }

  /** Call it once the waiting rows are committed. */
  async clear(): Promise<void> {
    if (this.#rows !== undefined) await this.#parts.db.run(`drop table ${this.#waiting}`);
    this.#rows = undefined;
    this.messages = 0;
  }

  abandonGoal(): void {
    this.#goal?.reader.close();
    this.#goal = undefined;
  }

  /** It keeps nothing before `previous` has succeeded, and fails as that does. */
  async #take(chunk: Batch, previous: Promise<void>, signal: AbortSignal): Promise<void> {
    const { db } = this.#parts;
    const { messages } = chunk;
    if (messages.length > 0) {
      const startedAt = performance.now();
      const result = await this.#transform.toRows(messages, signal).catch(async (error: unknown) => {
        await previous;
        throw error;
      });
      this.#notePace(messages.length / (performance.now() - startedAt));
      await previous
        .then(() => this.#keep(messages, result))
        .finally(() => Bridge.of(db).inTurn(() => db.run(`drop table ${result.table}`)));
    }
    await previous;
    this.bookmark = advanced(this.bookmark, chunk.next, chunk.epochs);
  }

  async #keep(messages: readonly Message[], result: Rows): Promise<void> {
    const { db } = this.#parts;
    const bridge = Bridge.of(db);
    const rows = this.table.storedSql(result.table);
    const unfit = result.rows > 0 ? await bridge.inTurn(() => screenRows(db, this.table, rows, messages)) : [];
    const rejects = inOrder([...result.rejects, ...unfit], messages);
    const blocker = await this.#dispose(rejects.map(({ reject }) => reject));
    const end = blocker ? rejects[0]!.index : messages.length;
    const skipped = rejects.map(({ index }) => index).join(', ');
    const filter = skipped && `where _lj_message < ${end} and _lj_message not in (select unnest([${skipped}]))`;
    await bridge.inTurn(() => this.add(`from (${rows}) ${filter}`));
    this.messages += end;
    if (!blocker) return;
    const taken = new Map(messages.slice(0, end).map(({ partition, offset }) => [partition, offset + 1n]));
    this.bookmark = advanced(this.bookmark, taken);
    throw blocker;
  }

  /** Writes dead letters. If that cannot be done, it gives the error with which the first reject blocks the table. */
  async #dispose(rejects: readonly Reject[]): Promise<LakejoinError | undefined> {
    const { kafka, log } = this.#parts;
    const { deadLetter } = this.table.config;
    const { topic } = this.bookmark;
    const [first] = rejects;
    if (!first) return undefined;
    const remedy = `Set tables.${this.name}.dead_letter, or make the query leave the message out or allow for it, and start again.`;
    if (!deadLetter) return blockedBy(topic, first, remedy);
    try {
      await writeDeadLetters(kafka, deadLetter, topic, rejects);
    } catch (error) {
      if (!(error instanceof LakejoinError) || error.kind === 'unavailable') throw error;
      if (error.kind === 'blocked') return error;
      return blockedBy(topic, { ...first, reason: `${first.reason} ${error.message}` }, error.remedy);
    }
    log.warn(
      { table: this.name, topic: deadLetter, messages: rejects.length, first: first.summary },
      'Wrote dead letters',
    );
    return undefined;
  }

  #notePace(messagesPerMs: number): void {
    const concurrencies = this.table.query.functions.map((name) => this.#parts.functions.get(name)!.config.concurrency);
    if (concurrencies.length === 0) return;
    this.#timelySize = Math.max(Math.ceil(messagesPerMs * CHUNK_MS), MIN_WAVES * Math.max(...concurrencies));
  }

  #reach(time: number): void {
    this.abandonGoal();
    this.bookmark = { ...this.bookmark, watermark: Math.max(this.bookmark.watermark, time) };
  }
}

function inOrder(rejects: readonly Reject[], messages: readonly Message[]): { reject: Reject; index: number }[] {
  if (rejects.length === 0) return [];
  const indexes = new Map(messages.map((message, index) => [message, index]));
  return rejects.map((reject) => ({ reject, index: indexes.get(reject.message)! })).sort((a, b) => a.index - b.index);
}
