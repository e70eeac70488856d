import { setTimeout as sleep } from 'node:timers/promises';
import type { S3Client } from '../packages/s3.js';
import { LakejoinError } from '../errors.js';
import { createS3Client, type S3Location } from './s3-client.js';
import { diagnose, type Diagnosis, tooSlow } from './s3-errors.js';

export interface Patience {
  /** For `get` and `swap`, on which the writer's lease rides. */
  readonly urgentMs: number;
  /** For other requests, and for silence during a transfer of any size. */
  readonly normalMs: number;
}

export const DEFAULT_PATIENCE: Patience = { urgentMs: 5000, normalMs: 25_000 };

/** The slowest transfer that is still given time to finish: 128 kB/s. */
const SLOWEST_BYTES_PER_MS = 128;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const RETRY_PAUSES_MS = [25, 100, 400, 1000];

export interface Attempt {
  readonly client: S3Client;
  /** To pass to `client.send`. */
  readonly options: { readonly abortSignal: AbortSignal };
  /** Extends the deadline by the time that a body of this size may take. */
  readonly allow: (bytes: number) => void;
}

/** Gives each request a deadline that covers its retries and its body, and errors that say what to do. */
export class S3Requests {
  readonly #client: S3Client;
  readonly #location: S3Location;
  readonly #patience: Patience;
  #hasWorked = false;

  constructor(location: S3Location, patience: Patience) {
    this.#client = createS3Client(location, patience.normalMs);
    this.#location = location;
    this.#patience = patience;
  }

  /** `work` must be safe to repeat. A failure is reported as `Cannot <action>`. */
  async run<Result>(
    action: string,
    pace: keyof Patience,
    work: (attempt: Attempt) => Promise<Result>,
  ): Promise<Result> {
    const started = performance.now();
    const patienceMs = this.#patience[pace];
    const controller = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    let expire: () => void;
    // Raced as well as signalled, since the search for credentials does not heed the signal.
    const expiry = new Promise<never>((_, reject) => {
      expire = () => {
        reject(this.#failure(action, tooSlow(performance.now() - started)));
        controller.abort();
      };
    });
    const allow = (bytes: number): void => {
      const leftMs = started + patienceMs + bytes / SLOWEST_BYTES_PER_MS - performance.now();
      clearTimeout(timer);
      timer = setTimeout(expire, Math.min(Math.max(leftMs, 1), LONGEST_TIMER_MS));
    };
    allow(0);
    try {
      const attempt = { client: this.#client, options: { abortSignal: controller.signal }, allow };
      return await Promise.race([this.#retry(action, started + patienceMs, () => work(attempt)), expiry]);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.#client.destroy();
  }

  async #retry<Result>(action: string, lastStart: number, work: () => Promise<Result>): Promise<Result> {
    for (let retries = 0; ; retries++) {
      try {
        const result = await work();
        this.#hasWorked = true;
        return result;
      } catch (error) {
        if (error instanceof LakejoinError) throw error;
        const diagnosis = diagnose(error, this.#location, this.#hasWorked);
        const pauseMs = (RETRY_PAUSES_MS[retries] ?? Infinity) * (0.5 + Math.random() / 2);
        if (diagnosis.kind !== 'unavailable' || performance.now() + pauseMs >= lastStart) {
          throw this.#failure(action, diagnosis);
        }
        await sleep(pauseMs);
      }
    }
  }

  /** The SDK's error is not kept as the cause: for a bad signature it holds the request, session token included. */
  #failure(action: string, { kind, reason, remedy }: Diagnosis): LakejoinError {
    const place = this.#location.endpoint ? ` at ${this.#location.endpoint}` : '';
    return new LakejoinError(kind, `Cannot ${action}${place}: ${reason}.`, remedy, {
      summary: 'A request to storage failed.',
    });
  }
}
