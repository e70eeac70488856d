import { setMaxListeners } from 'node:events';
import type { Config } from '../config/config.js';
import { type Duties, standingOf, withDuties } from '../duties.js';
import { asLakejoinError, LakejoinError } from '../errors.js';
import type { Standing } from '../host.js';
import type { Log } from '../log.js';

/** Work that runs as a command does in a process of its own: with its own storage client, and its own bid for the lease. */
export class Task<Result> {
  /** Settles once everything is closed. */
  readonly result: Promise<Result>;
  readonly #stopping = new AbortController();
  #duties: Duties | undefined;

  constructor(config: Config, log: Log, work: (duties: Duties) => Promise<Result>) {
    setMaxListeners(0, this.#stopping.signal);
    this.result = withDuties({ config, log, stop: this.#stopping.signal }, (duties) =>
      work((this.#duties = duties)),
    ).catch((error: unknown) => Promise.reject(asLakejoinError(error)));
  }

  get standing(): Standing {
    return this.#duties ? standingOf(this.#duties) : { phase: 'starting' };
  }

  /** Resolves when the work has ended, in whatever way. */
  async stop(): Promise<void> {
    this.#stopping.abort(new LakejoinError('fatal', 'The pipeline was stopped.', 'Call it again: nothing is lost.'));
    await this.result.catch(() => undefined);
  }
}
