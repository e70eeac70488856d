import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { Candidate } from '../commit/candidate.js';
import type { Config } from '../config/config.js';
import type { LakejoinError } from '../errors.js';
import type { Log } from '../log.js';
import type { Store } from '../storage/store.js';
import type { CopyProgress, PipelineEvents } from './events.js';
import type { Progress } from './progress.js';

export type Phase = 'starting' | 'standby' | 'loading' | 'streaming' | 'retrying' | 'blocked';

/** What the process is doing, for whoever asks. */
export interface Activity {
  phase: Phase;
  /** Why it is retrying or blocked. */
  error?: LakejoinError | undefined;
  /** Of the load that is under way, once it has its snapshot. */
  copy?: CopyProgress | undefined;
  /** Why the catalog is behind the lake. Ingestion goes on, so it has no bearing on the phase. */
  catalogError?: LakejoinError | undefined;
}

/** What lasts as long as the process. */
export interface Context {
  readonly config: Config;
  readonly store: Store;
  readonly log: Log;
  readonly activity: Activity;
  readonly events: EventEmitter<PipelineEvents>;
  readonly candidate: Candidate<Progress>;
  /** Asks the process to finish what it can finish soon, and end. */
  readonly stop: AbortSignal;
}

export function createContext(config: Config, store: Store, log: Log, stop: AbortSignal): Context {
  return {
    config,
    store,
    log,
    stop,
    activity: { phase: 'starting' },
    events: new EventEmitter(),
    candidate: new Candidate(store, config.name),
  };
}

/** The name of the slot and of the publication. */
export function slotName({ name }: Config): string {
  return `lakejoin_${name}`;
}

/** Several pipelines may share a `state`. */
export function statePath({ stateFolder, name }: Config): string {
  return join(stateFolder, name);
}
