import type { Config } from './config/config.js';
import type { LakejoinError } from './errors.js';
import type { Log } from './log.js';

/** What every duty of the process has: the tables of Postgres, the tables of topics, each stream, and the jobs. */
export interface Host {
  readonly config: Config;
  readonly log: Log;
  /** Asks the process to finish what it can finish soon, and end. */
  readonly stop: AbortSignal;
}

export type Phase = 'starting' | 'standby' | 'loading' | 'streaming' | 'retrying' | 'blocked';

/** What a duty is doing, for whoever asks. Duties fail and recover apart. */
export interface Standing {
  phase: Phase;
  /** Why it is retrying or blocked. */
  error?: LakejoinError | undefined;
}

export function countDuties({ tables, topicTables, streams, jobs }: Config): number {
  return [tables, topicTables, jobs].filter(({ length }) => length > 0).length + streams.length;
}

/** Each duty's part of the memory budget, in bytes. */
export function memoryShare(config: Config): number {
  return config.memoryBytes / countDuties(config);
}
