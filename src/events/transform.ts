import type { Database } from '../duckdb/database.js';
import { identifier } from '../duckdb/quote.js';
import type { UserFunction } from '../functions/user-function.js';
import type { Message, Reject } from '../kafka/message.js';
import type { Log } from '../log.js';
import { Batch } from './batch.js';
import type { BoundQuery } from './bind.js';
import { Bridge, OFFSET_OF, PARTITION_OF } from './bridge.js';
import { CallBook, type Callee } from './call-book.js';
import { type Destination, evaluate } from './evaluation.js';
import { Checker } from './json/checker.js';
import { JsonReader } from './json/reader.js';
import type { JsonNames } from './json/spelling.js';
import { Layout } from './layout.js';
import { type Portion, withTopic } from './query/portions.js';
import { renamedFields } from './types/shape.js';

export interface Output {
  /** The message that it comes from. */
  readonly message: Message;
  readonly value: Buffer;
}

export interface Rows {
  /**
   * A temporary table, which the caller drops. It has the query's columns, then `_lj_message` (the index),
   * `_lj_partition`, `_lj_offset`, and `_lj_position`, which orders the rows of one message.
   */
  readonly table: string;
  readonly rows: number;
  readonly rejects: Reject[];
}

const MAX_BATCH_SIZE = 100_000;
/** Until the size of the functions' results is known. */
const FIRST_BATCH_SIZE = 32;
const GROWTH = 8;
/** Of DuckDB's memory, for the results of one batch. They are copied to the output, and several batches overlap. */
const RESULTS_SHARE = 1 / 32;

/** Applies a query to messages. Calls may overlap. A message is rejected whole, or not at all. */
export class Transform {
  /** The most messages that the next call should get, so that the results of functions fit in memory. */
  batchSize: number;
  readonly #bound: BoundQuery;
  readonly #db: Database;
  readonly #bridge: Bridge;
  readonly #checker: Checker;
  readonly #callees: ReadonlyMap<string, Callee>;
  readonly #names: JsonNames;
  readonly #layout: Layout;
  /** Where the checker finds what each statement reads. */
  readonly #spans: Record<'forMessages' | 'forRows', number[]>;
  #statement: string | undefined;
  #resultBytesEach = 0;

  constructor(bound: BoundQuery, db: Database, functions: ReadonlyMap<string, UserFunction>, log?: Log) {
    const { shape, results, read, copying } = bound.plan;
    this.#bound = bound;
    this.#db = db;
    this.#bridge = Bridge.of(db);
    this.#checker = new Checker(shape, (field) =>
      log?.warn({ topic: bound.topic.name, field }, "A field is left out, since the topic's types do not declare it."),
    );
    const watch = (portions: readonly Portion[]): number[] => portions.map(({ path }) => this.#checker.watch(path));
    this.#spans = { forMessages: watch(copying.read), forRows: watch(read) };
    this.#callees = new Map(
      [...results].map(([name, result]) => {
        const reader = new JsonReader(result, (field) =>
          log?.warn({ function: name, field }, 'A field of a result is left out, since `returns` does not declare it.'),
        );
        return [name, { function: functions.get(name)!, reader }];
      }),
    );
    this.#names = new Map([shape, ...results.values()].flatMap(renamedFields).map((it) => [it.name, it.jsonName]));
    this.#layout = new Layout(bound, this.#names, this.#checker);
    this.batchSize = results.size > 0 ? FIRST_BATCH_SIZE : MAX_BATCH_SIZE;
  }

  /** How many values were left out, since no type declares their field. */
  get undeclared(): number {
    return [...this.#callees.values()].reduce((sum, { reader }) => sum + reader.undeclared, this.#checker.undeclared);
  }

  /** Both lists are in the order of the messages. */
  async toMessages(
    messages: readonly Message[],
    signal: AbortSignal,
  ): Promise<{ outputs: Output[]; rejects: Reject[] }> {
    const batch = await Batch.check(messages, this.#bound.plan, this.#checker);
    const book = this.#bookOf(batch);
    const outputs: (Output & { index: number })[] = [];
    let isInOrder = true;
    const emit = (index: number, value: Buffer): void => {
      isInOrder &&= index >= (outputs.at(-1)?.index ?? 0);
      outputs.push({ message: messages[index]!, value, index });
    };
    const run = async (): Promise<void> => {
      const result = await this.#db.connection.run(`execute ${(this.#statement ??= await this.#prepare())}`);
      for (let at = 0; at < result.chunkCount; at++) {
        this.#layout.read(result.getChunk(at), batch, (index) => book.isWaiting(index), emit);
      }
    };
    await this.#evaluate(book, { spans: this.#spans.forMessages, run, discard: () => Promise.resolve() }, signal);
    return { outputs: isInOrder ? outputs : outputs.sort((a, b) => a.index - b.index), rejects: batch.rejects };
  }

  /** Not for use within a transaction, which a failing message would abort. */
  async toRows(messages: readonly Message[], signal: AbortSignal): Promise<Rows> {
    const { columns, plan } = this.#bound;
    const db = this.#db;
    const batch = await Batch.check(messages, plan, this.#checker);
    const [table, statement] = [this.#bridge.newName(), this.#bridge.newName()];
    const selectList = [
      ...columns.map(({ name }, index) => `c${index} as ${identifier(name)}`),
      'message as _lj_message',
      `${PARTITION_OF}(message) as _lj_partition`,
      `${OFFSET_OF}(message) as _lj_offset`,
      'row_number() over () as _lj_position',
    ];
    const select = `${withTopic(plan.shape, plan.envelope, plan.read)} select ${selectList.join(', ')} from (${this.#rowsSql()})`;
    let rows = 0;
    const destination: Destination = {
      spans: this.#spans.forRows,
      run: async () => void (rows += await db.run(`execute ${statement}`)),
      discard: async (indexes) => {
        rows -= await db.run(`delete from ${table} where _lj_message in (select unnest([${indexes.join(', ')}]))`);
      },
    };
    await this.#bridge.inTurn(() =>
      db.run(
        `create temp table ${table} as ${select} with no data; prepare ${statement} as insert into ${table} ${select}`,
      ),
    );
    try {
      await this.#evaluate(this.#bookOf(batch), destination, signal);
      return { table, rows, rejects: batch.rejects };
    } catch (error) {
      await this.#bridge.inTurn(() => db.run(`drop table ${table}`)).catch(() => undefined);
      throw error;
    } finally {
      await this.#bridge.inTurn(() => db.run(`deallocate ${statement}`)).catch(() => undefined);
    }
  }

  #bookOf(batch: Batch): CallBook {
    return new CallBook(batch, this.#bound.plan.sites, this.#callees, this.#names);
  }

  async #evaluate(book: CallBook, destination: Destination, signal: AbortSignal): Promise<void> {
    await evaluate(this.#db, book.batch, book, destination, signal);
    if (book.bytes === 0) return;
    // Large results are forgotten slowly, since they tend to come again.
    this.#resultBytesEach = Math.max(book.bytes / book.callers, this.#resultBytesEach * 0.9);
    const fitting = Math.floor((this.#db.memoryBytes * RESULTS_SHARE) / this.#resultBytesEach);
    const tried = Math.max(this.batchSize, book.batch.messages.length * GROWTH);
    this.batchSize = Math.max(1, Math.min(fitting, tried, MAX_BATCH_SIZE));
  }

  /** A statement that is prepared in SQL ends with its connection. */
  async #prepare(): Promise<string> {
    const name = this.#bridge.newName();
    const { plan } = this.#bound;
    await this.#db.run(`
      prepare ${name} as ${withTopic(plan.shape, plan.envelope, plan.copying.read)}
      ${this.#rowsSql(['message', ...this.#layout.selectList])}`);
    return name;
  }

  #rowsSql(selectList: readonly string[] = ['*']): string {
    const { columns, plan } = this.#bound;
    const names = [...columns.map((_, index) => `c${index}`), 'message', 'place'];
    return `select ${selectList.join(', ')} from (${plan.sql}) result(${names.join(', ')})
      ${plan.needsSort ? 'order by message, place' : ''}`;
  }
}
