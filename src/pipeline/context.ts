import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { Candidate } from '../commit/candidate.js';
import type { Config } from '../config/config.js';
import type { LakejoinError } from '../errors.js';
import type { Host, Standing } from '../host.js';
import type { Log } from '../log.js';
import { SnapshotNeeded } from '../postgres/errors.js';
import type { Store } from '../storage/store.js';
import type { CopyProgress, PipelineEvents } from './events.js';
import type { LakeProgress } from './lake-progress.js';
import type { Origin } from './origin.js';
import type { Progress } from './progress.js';

export interface Activity extends Standing {
  /** Of the load that is under way, once it has its snapshot. */
  copy?: CopyProgress | undefined;
  /** Why the catalog is behind the lake. Ingestion goes on, so it has no bearing on the phase. */
  catalogError?: LakejoinError | undefined;
}

/** What lasts as long as the process, for the tables under one head. */
export interface LakeContext<Progress extends LakeProgress = LakeProgress> extends Host {
  readonly store: Store;
  readonly origin: Origin<Progress>;
  readonly activity: Activity;
  readonly events: EventEmitter<PipelineEvents>;
  readonly candidate: Candidate<Progress>;
}

/** For the tables of Postgres. */
export type Context = LakeContext<Progress>;

export function createLakeContext<Progress extends LakeProgress>(
  { config, store, log, stop }: Host & { readonly store: Store },
  origin: Origin<Progress>,
): LakeContext<Progress> {
  return {
    config,
    store,
    log,
    stop,
    origin,
    activity: { phase: 'starting' },
    events: new EventEmitter(),
    candidate: new Candidate(store, origin.name),
  };
}

export function createContext(config: Config, store: Store, log: Log, stop: AbortSignal): Context {
  const origin: Origin<Progress> = {
    name: config.name,
    tables: config.tables.map(({ name }) => name),
    unrecorded: {
      problem: 'there is no record of the database that it was made from',
      remedy: 'To make it equal to this database, run `lakejoin teardown` and then `lakejoin resync --new-source`.',
    },
    markOf: (progress) => progress,
    reloadNeeded: (reason) => new SnapshotNeeded(reason),
  };
  return createLakeContext({ config, store, log, stop }, origin);
}

/** The name of the slot and of the publication. */
export function slotName({ name }: Config): string {
  return `lakejoin_${name}`;
}

/** Each head has a folder of its own, so several pipelines may share a `state`. */
export function statePath({ stateFolder, name }: Config, head = name): string {
  return join(stateFolder, head);
}
