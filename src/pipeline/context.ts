import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { Candidate } from '../commit/candidate.js';
import type { Config } from '../config/config.js';
import type { LakejoinError } from '../errors.js';
import type { Host, Standing } from '../host.js';
import type { Log } from '../log.js';
import type { Store } from '../storage/store.js';
import type { CopyProgress, PipelineEvents } from './events.js';
import type { Progress } from './progress.js';

export interface Activity extends Standing {
  /** Of the load that is under way, once it has its snapshot. */
  copy?: CopyProgress | undefined;
  /** Why the catalog is behind the lake. Ingestion goes on, so it has no bearing on the phase. */
  catalogError?: LakejoinError | undefined;
}

/** What lasts as long as the process. */
export interface Context extends Host {
  readonly store: Store;
  readonly activity: Activity;
  readonly events: EventEmitter<PipelineEvents>;
  readonly candidate: Candidate<Progress>;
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
