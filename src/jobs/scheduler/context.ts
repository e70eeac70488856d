import { Candidate } from '../../commit/candidate.js';
import type { Host, Standing } from '../../host.js';
import type { Store } from '../../storage/store.js';
import { type JobRecord, type Records, schedulerName } from './records.js';

/** What lasts as long as the process, for the jobs. */
export interface JobsContext extends Host {
  readonly store: Store;
  readonly activity: JobsActivity;
  readonly candidate: Candidate<Records>;
}

export interface JobsActivity extends Standing {
  /** While this process is the scheduler: they are newer than the head's. */
  records?: readonly JobRecord[] | undefined;
  /** This process's attempts, by job. */
  readonly attempts: ReadonlyMap<string, { done: number; failed: number }>;
  /** The times that it lost the storage or the lease. */
  failures: number;
}

export function createJobsContext(host: Host, store: Store): JobsContext {
  const attempts = new Map(host.config.jobs.map(({ name }) => [name, { done: 0, failed: 0 }]));
  const candidate = new Candidate<Records>(store, schedulerName(host.config));
  return { ...host, store, candidate, activity: { phase: 'starting', attempts, failures: 0 } };
}
