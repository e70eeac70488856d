import type { Database } from '../src/duckdb/database.js';
import type { Traffic } from './bucket.js';
import type { Usage } from './measure.js';
import type { Changes } from './workloads/workload.js';

/** The figures of one run. */
export interface Sample extends Usage, Partial<Traffic> {
  readonly p99Seconds?: number;
  /** What the writer of a steady load achieved. */
  readonly changesPerSecond?: number;
  readonly eventsPerSecond?: number;
  /** The peak in the rest of a run, over that in its first third. */
  readonly memoryGrowth?: number;
  readonly commits?: number;
  readonly partitionFiles?: number;
  /** Requests for files that a job had no need of. */
  readonly strayReads?: number;
}

/** Something that keeps a workload's table on a rig. Call `load` first. */
export interface Engine {
  /** The table's folder in the bucket. */
  readonly path: string;
  load(): Promise<Sample>;
  /** Stands still during `write`, and is timed until those changes are committed. */
  catchUp(write: () => Promise<Changes>): Promise<Sample>;
  /** Runs during `write`, and until those changes are committed. */
  follow(write: () => Promise<Changes>): Promise<Sample>;
  /** As `checkTable`. */
  check<Result = void>(inspect?: (database: Database) => Promise<Result>): Promise<Result>;
}
