import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Transform } from '../events/transform.js';
import type { UserFunction } from '../functions/user-function.js';
import { Bell } from '../bell.js';
import type { Batch, TopicReader } from '../kafka/reader.js';

export type Transformed = Batch & Awaited<ReturnType<Transform['toMessages']>>;

export interface PumpParts {
  readonly reader: Pick<TopicReader, 'take'>;
  readonly transform: Pick<Transform, 'toMessages' | 'batchSize'>;
  /** Those that the query calls. */
  readonly functions: readonly UserFunction[];
  /** Bounds the input and output that is not committed yet. */
  readonly windowBytes: number;
  readonly commit: (batches: readonly Transformed[]) => Promise<void>;
}

interface Job {
  bytes: number;
  outcome?: { readonly batch: Transformed } | { readonly error: unknown };
}

/** The calls of one batch begin while the last calls of another end. */
const BATCHES_AT_ONCE = 4;
const BATCHES_IN_WINDOW = 16;
const SMALLEST_BATCH = 16;
const BATCH_TARGET_MS = 1_000;
const COMMIT_TARGET_MS = 2_000;
/** Under a light load, these gather messages, since each batch and commit has a fixed cost. The first never waits. */
const BATCH_INTERVAL_MS = 25;
const COMMIT_INTERVAL_MS = 50;
/** What the objects around a message take, which matters if messages are tiny. */
const MESSAGE_OVERHEAD_BYTES = 500;
const NOTHING = { outputs: [], rejects: [] };

/** Reads, transforms and commits at the same time, and commits in the order of reading. */
export class Pump {
  readonly #bell = new Bell();
  readonly #halt = new AbortController();
  readonly #jobs: Job[] = [];
  readonly #smallest: number;
  #transforming = 0;
  #heldBytes = 0;
  #batchSize: number;
  #isFed = false;

  constructor(private readonly parts: PumpParts) {
    this.#smallest = Math.max(SMALLEST_BATCH, ...parts.functions.map(({ config }) => config.concurrency));
    this.#batchSize = parts.functions.length > 0 ? this.#smallest : Infinity;
    setMaxListeners(0, this.#halt.signal);
  }

  /** Until the reader ends or `over` aborts. Then it commits what is ready, and abandons the rest. */
  async run(over: AbortSignal): Promise<void> {
    const halt = (): void => this.#halt.abort();
    if (over.aborted) return;
    over.addEventListener('abort', halt);
    const feeding = this.#feed();
    try {
      await this.#drain();
    } finally {
      over.removeEventListener('abort', halt);
      halt();
      await feeding;
      await this.#bell.until(() => this.#transforming === 0);
    }
  }

  async #feed(): Promise<void> {
    const { reader, transform, windowBytes } = this.parts;
    const { signal } = this.#halt;
    try {
      for (;;) {
        await this.#bell.until(() => this.#transforming < BATCHES_AT_ONCE && this.#heldBytes < windowBytes, signal);
        const limits = {
          messages: Math.min(this.#batchSize, transform.batchSize),
          bytes: windowBytes / BATCHES_IN_WINDOW,
        };
        const batch = await reader.take(limits, signal);
        if (!batch) break;
        void this.#transform(batch);
        const isFull = batch.messages.length >= limits.messages || batch.bytes >= limits.bytes;
        if (!isFull) await sleep(BATCH_INTERVAL_MS);
      }
    } catch (error) {
      this.#jobs.push({ bytes: 0, outcome: { error } });
    }
    this.#isFed = true;
    this.#bell.ring();
  }

  async #transform(batch: Batch): Promise<void> {
    const job: Job = { bytes: 0 };
    const hold = (bytes: number): void => {
      job.bytes += bytes;
      this.#heldBytes += bytes;
    };
    this.#jobs.push(job);
    this.#transforming++;
    hold(batch.bytes + batch.messages.length * MESSAGE_OVERHEAD_BYTES);
    const started = performance.now();
    try {
      const { transform } = this.parts;
      const result =
        batch.messages.length > 0 ? await transform.toMessages(batch.messages, this.#halt.signal) : NOTHING;
      hold(result.outputs.reduce((sum, { value }) => sum + value.length, 0));
      job.outcome = { batch: { ...batch, ...result } };
      this.#resize(batch.messages.length, performance.now() - started);
    } catch (error) {
      job.outcome = { error };
    }
    this.#transforming--;
    this.#bell.ring();
  }

  /** Slow calls make batches smaller, so that commits stay frequent, but never so small that a function has room left. */
  #resize(size: number, tookMs: number): void {
    const isSaturated = this.parts.functions.some(({ totals, config }) => totals.running >= config.concurrency);
    const factor = isSaturated ? Math.min(2, BATCH_TARGET_MS / tookMs) : 2;
    const fitting = Math.ceil(size * factor);
    this.#batchSize = Math.max(this.#smallest, factor < 1 ? fitting : Math.max(fitting, this.#batchSize));
  }

  async #drain(): Promise<void> {
    const { commit, windowBytes } = this.parts;
    const { signal } = this.#halt;
    // A slow network makes transactions smaller, before they can time out.
    for (let mostBytes = windowBytes / BATCHES_IN_WINDOW; ;) {
      await this.#bell.until(() => this.#jobs[0]?.outcome ?? (this.#isFed && (signal.aborted || !this.#jobs[0])));
      const isLast = signal.aborted;
      const { batches, bytes } = this.#takeReady(mostBytes);
      if (batches.length === 0) {
        const outcome = this.#jobs[0]?.outcome;
        if (outcome && 'error' in outcome && !isLast) throw outcome.error;
        return;
      }
      const started = performance.now();
      await commit(batches);
      const tookMs = performance.now() - started;
      mostBytes = tookMs > COMMIT_TARGET_MS ? bytes / 2 : Math.min(Math.max(mostBytes, 2 * bytes), windowBytes / 2);
      this.#heldBytes -= bytes;
      this.#bell.ring();
      if (isLast) return;
      const isLight = this.#heldBytes < windowBytes / 2 && !this.#isFed;
      if (isLight && tookMs < COMMIT_INTERVAL_MS) await sleep(COMMIT_INTERVAL_MS - tookMs);
    }
  }

  #takeReady(mostBytes: number): { batches: Transformed[]; bytes: number } {
    const ready = { batches: [] as Transformed[], bytes: 0 };
    for (let outcome; ready.bytes <= mostBytes && (outcome = this.#jobs[0]?.outcome) && 'batch' in outcome;) {
      ready.batches.push(outcome.batch);
      ready.bytes += this.#jobs.shift()!.bytes;
    }
    return ready;
  }
}
