import { setTimeout as sleep } from 'node:timers/promises';
import { LakejoinError } from '../errors.js';
import type { Log } from '../log.js';

/** However often the status is asked for, a server is asked no more often than this. */
const READING_MS = 10_000;
/** A server that is slow to answer must not make a scrape time out. */
const READING_WAIT_MS = 1000;

/** A server's latest answer to one question. */
export class Reading<Answer> {
  /** Undefined unless the server answered when it was last asked. */
  answer: Answer | undefined;
  /** Null until it has answered or failed to. */
  isUp: boolean | null = null;
  #refresh: Promise<void> | undefined;
  #refreshedAt = -Infinity;

  constructor(
    readonly ask: () => Promise<Answer>,
    readonly log: Log,
  ) {}

  async refresh(): Promise<void> {
    if (!this.#refresh && performance.now() - this.#refreshedAt >= READING_MS) {
      this.#refreshedAt = performance.now();
      this.#refresh = this.#read().finally(() => (this.#refresh = undefined));
    }
    await Promise.race([this.#refresh, sleep(READING_WAIT_MS, undefined, { ref: false })]);
  }

  async #read(): Promise<void> {
    this.answer = await this.ask().catch((error: unknown): undefined => {
      if (error instanceof LakejoinError) this.log.debug({}, error.message);
    });
    this.isUp = this.answer !== undefined;
  }
}
