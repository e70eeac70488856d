import type { UserFunction } from '../functions/user-function.js';
import { bindings, type DuckDBDataChunk, DuckDBLogicalType, type DuckDBType } from '../packages/duckdb.js';
import { cellsOf, readStrings } from '../query/formats/vectors.js';
import type { Batch } from './batch.js';
import { integersOf } from './bridge.js';
import { Misfit } from './json/misfit.js';
import type { JsonReader } from './json/reader.js';
import { type JsonNames, spellingOf } from './json/spelling.js';
import type { Site } from './query/calls.js';

/** A user's function, and the reader of its results. */
export interface Callee {
  readonly function: UserFunction;
  readonly reader: JsonReader;
}

interface Call {
  readonly name: string;
  readonly args: string;
  result?: Buffer;
  failure?: { readonly reason: string; readonly summary: string };
}

/** What a message lacks. */
interface Wait {
  readonly stage: number;
  readonly calls: Set<Call>;
  /** It has come to another stage, so anything further may stem from a stand-in. */
  isClosed: boolean;
}

const STAND_IN = Buffer.from('null');
const FIRST_TYPE_COLUMN = 3;

/**
 * The calls of one batch. DuckDB cannot wait for a result, so a message that lacks one gets a null in its place, and is
 * evaluated again once the call is made. DuckDB itself thus decides which calls a message reaches.
 */
export class CallBook {
  /** Of the results, each counted for every message that has waited for it. */
  bytes = 0;
  readonly #calls = new Map<string, Call>();
  readonly #waits = new Map<number, Wait>();
  readonly #bytesByMessage = new Map<number, number>();

  constructor(
    readonly batch: Batch,
    readonly sites: readonly Site[],
    readonly callees: ReadonlyMap<string, Callee>,
    readonly names: JsonNames,
  ) {}

  /** How many messages have waited for a result. */
  get callers(): number {
    return this.#bytesByMessage.size;
  }

  isWaiting(index: number): boolean {
    return this.#waits.has(index);
  }

  /** Of the results that a message has waited for. */
  bytesOf(index: number): number {
    return this.#bytesByMessage.get(index) ?? 0;
  }

  /** Answers `LOOK_UP`. A chunk comes from one site. */
  lookUp(chunk: DuckDBDataChunk): Buffer[] {
    const { name, stage } = this.sites[integersOf(chunk, 0)[0]!]!;
    const { bytes, offsets } = readStrings(cellsOf(chunk, 2));
    const types = Array.from({ length: chunk.columnCount - FIRST_TYPE_COLUMN }, (_, at) =>
      typeOf(chunk, FIRST_TYPE_COLUMN + at),
    );
    const spell = spellingOf(types, this.names);
    return Array.from(integersOf(chunk, 1), (index, row) => {
      const args = spell(bytes.subarray(offsets[row], offsets[row + 1])).toString();
      return this.#answer(index, stage, name, args);
    });
  }

  /** Makes all the calls that are waited for, and gives the messages that may go on. */
  async makeCalls(signal: AbortSignal): Promise<number[]> {
    const waits = [...this.#waits].filter(([index]) => !this.batch.isRejected(index)).sort(([a], [b]) => a - b);
    this.#waits.clear();
    const calls = new Set(waits.flatMap(([, wait]) => [...wait.calls]));
    await Promise.all(Array.from(calls, (call) => this.#make(call, signal)));
    for (const [index, wait] of waits) {
      for (const { args, result, failure } of wait.calls) {
        if (failure) this.batch.reject(index, failure.reason, failure.summary);
        const bytes = args.length + (result?.length ?? 0);
        this.#bytesByMessage.set(index, this.bytesOf(index) + bytes);
        this.bytes += bytes;
      }
    }
    return waits.map(([index]) => index).filter((index) => !this.batch.isRejected(index));
  }

  #answer(index: number, stage: number, name: string, args: string): Buffer {
    const key = name + args;
    const call = this.#calls.get(key) ?? { name, args };
    if (call.result) return call.result;
    const wait = this.#waits.get(index) ?? { stage, calls: new Set(), isClosed: false };
    this.#waits.set(index, wait);
    wait.isClosed ||= wait.stage !== stage;
    if (!wait.isClosed) {
      this.#calls.set(key, call);
      wait.calls.add(call);
    }
    return STAND_IN;
  }

  async #make(call: Call, signal: AbortSignal): Promise<void> {
    if (call.failure) return;
    const callee = this.callees.get(call.name)!;
    const outcome = await callee.function.call(call.args, signal);
    if ('failure' in outcome) {
      const summary = `The call of ${call.name}() failed`;
      call.failure = { summary, reason: `${summary}: ${outcome.failure}` };
      return;
    }
    try {
      call.result = callee.reader.readValue(Buffer.from(outcome.json));
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      const subject = `The result of ${call.name}()`;
      call.failure = { summary: `${subject} ${error.summary}`, reason: `${subject} ${error.message}` };
    }
  }
}

function typeOf(chunk: DuckDBDataChunk, column: number): DuckDBType {
  return DuckDBLogicalType.create(bindings.vector_get_column_type(cellsOf(chunk, column).vector)).asType();
}
