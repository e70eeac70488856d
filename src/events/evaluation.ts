import type { Database } from '../duckdb/database.js';
import { asResourceError, duckdbProblem } from '../duckdb/errors.js';
import { messageOf } from '../errors.js';
import { oneLine } from '../text.js';
import type { Batch } from './batch.js';
import { Bridge } from './bridge.js';
import type { CallBook } from './call-book.js';

/** Where a query's rows go. */
export interface Destination {
  /** The parts of each message that the statement reads. */
  readonly spans: readonly number[];
  /** Runs the statement over the feed. If it throws, it must have kept nothing. */
  run(): Promise<void>;
  /** Drops the rows of some messages. */
  discard(indexes: readonly number[]): Promise<void>;
}

const MAX_SLICE_MESSAGES = 2048;
/** DuckDB holds a slice as text, parsed, as vectors, and as JSON again. */
const SLICE_SHARE = 1 / 32;
/** Into how many parts a failing slice is cut. More than two saves statements when most of its messages are bad. */
const PARTS = 8;
const MAX_PROBLEM_LENGTH = 500;
/** Failures that are no message's fault. */
const NOT_OF_A_MESSAGE =
  /^(INTERRUPT|INTERNAL|FATAL|IO|Connection|Transaction\w*|Catalog) Error|^Out of Memory Error: failed to offload/i;

/** Evaluates a query for each valid message of a batch, until each has its rows or is rejected. */
export async function evaluate(
  db: Database,
  batch: Batch,
  book: CallBook,
  destination: Destination,
  signal: AbortSignal,
): Promise<void> {
  const bridge = Bridge.of(db);

  const attempt = async (slice: readonly number[]): Promise<void> => {
    signal.throwIfAborted();
    const supply = {
      messages: batch.messages,
      feed: batch.feed(slice, destination.spans),
      lookUp: book.lookUp.bind(book),
    };
    try {
      await bridge.inTurn(async () => {
        await destination.run();
        const waiting = slice.filter((index) => book.isWaiting(index));
        if (waiting.length > 0) await destination.discard(waiting);
      }, supply);
    } catch (error) {
      await isolate(slice, error);
    }
  };

  const isolate = async (slice: readonly number[], error: unknown): Promise<void> => {
    const message = messageOf(error).replace(/^Failed to [^:]*: /, '');
    if (!/^[\w ]+ Error: /.test(message) || NOT_OF_A_MESSAGE.test(message)) throw asResourceError(error) ?? error;
    if (slice.length > 1) {
      const size = Math.ceil(slice.length / PARTS);
      for (let at = 0; at < slice.length; at += size) await attempt(slice.slice(at, at + size));
    } else if (!book.isWaiting(slice[0]!)) {
      const summary = 'The query fails on the message';
      batch.reject(slice[0]!, `${summary}: ${oneLine(duckdbProblem(error).slice(0, MAX_PROBLEM_LENGTH))}`, summary);
    }
  };

  let pending = [...batch.messages.keys()].filter((index) => !batch.isRejected(index));
  while (pending.length > 0) {
    const weigh = (index: number): number => batch.values[index]!.length + book.bytesOf(index);
    for (const slice of slicesOf(pending, weigh, db.memoryBytes * SLICE_SHARE)) await attempt(slice);
    pending = await book.makeCalls(signal);
  }
}

function slicesOf(indexes: readonly number[], weigh: (index: number) => number, maxBytes: number): number[][] {
  const slices: number[][] = [];
  let bytes = Infinity;
  for (const index of indexes) {
    bytes += weigh(index);
    if (bytes > maxBytes || slices.at(-1)!.length >= MAX_SLICE_MESSAGES) {
      slices.push([]);
      bytes = weigh(index);
    }
    slices.at(-1)!.push(index);
  }
  return slices;
}
