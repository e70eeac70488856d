import { setMaxListeners } from 'node:events';
import type { Config } from '../config/config.js';
import { storageOf } from '../config/tables.js';
import { asLakejoinError, LakejoinError } from '../errors.js';
import type { Log } from '../log.js';
import { type Activity, type Context, createContext } from '../pipeline/context.js';
import { openStore } from '../storage/open.js';

/** Work that runs as a command does in a process of its own: with its own storage client, and its own bid for the lease. */
export class Task<Result> {
  /** Settles once everything is closed. */
  readonly result: Promise<Result>;
  readonly #stopping = new AbortController();
  #context: Context | undefined;

  constructor(config: Config, log: Log, work: (context: Context) => Promise<Result>) {
    setMaxListeners(0, this.#stopping.signal);
    this.result = this.#run(config, log, work).catch((error: unknown) => Promise.reject(asLakejoinError(error)));
  }

  get activity(): Activity {
    return this.#context?.activity ?? { phase: 'starting' };
  }

  /** Resolves when the work has ended, in whatever way. */
  async stop(): Promise<void> {
    this.#stopping.abort(new LakejoinError('fatal', 'The pipeline was stopped.', 'Call it again: nothing is lost.'));
    await this.result.catch(() => undefined);
  }

  async #run(config: Config, log: Log, work: (context: Context) => Promise<Result>): Promise<Result> {
    const store = await openStore(storageOf(config));
    try {
      this.#context = createContext(config, store, log, this.#stopping.signal);
      return await work(this.#context);
    } finally {
      store.close();
    }
  }
}
