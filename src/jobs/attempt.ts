import type { JobConfig } from '../config/jobs-config.js';
import type { Host } from '../host.js';
import type { Store } from '../storage/store.js';

/** From one tick of a schedule up to the next, in Unix milliseconds. */
export interface Interval {
  readonly start: number;
  readonly end: number;
}

/** One try at one interval of a job. `stop` abandons it. */
export interface Attempt extends Host {
  readonly store: Store;
  readonly job: JobConfig;
  readonly interval: Interval;
  /** The job's own, with those of `--set` over them. */
  readonly params: Readonly<Record<string, string>>;
  readonly memoryBytes: number;
  /** An empty local folder, which the caller removes. */
  readonly folder: string;
}

/** Runs the job's query. Gives Parquet files in the attempt's folder: at least one, even if there is no row. */
export type Engine = (attempt: Attempt) => Promise<string[]>;
