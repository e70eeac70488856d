import { mapLightly } from '../concurrency.js';
import { HudiTable } from '../hudi/table.js';
import { readDone, readOutputHead } from '../jobs/output/ledger.js';
import { destinationOf } from '../jobs/params.js';
import type { JobsContext } from '../jobs/scheduler/context.js';
import { recordOf, withDone } from '../jobs/scheduler/history.js';
import { type Records, recordsIn, schedulerName } from '../jobs/scheduler/records.js';
import { type JobStatus, jobStatus } from './jobs.js';
import { type Lease, watchHead } from './lease.js';
import type { Noting, State } from './survey.js';
import { type TableStatus, tableStatus } from './tables.js';

export interface JobSurvey {
  readonly state: State;
  readonly lease: Lease | null;
  readonly jobs: readonly JobStatus[];
  readonly tables: readonly TableStatus[];
}

/** It asks the ledgers themselves what is done, since a backfill needs no scheduler. */
export async function surveyJobs({ config, store, stop }: JobsContext, noting: Noting): Promise<JobSurvey> {
  const seen = await watchHead<Records>(store, schedulerName(config), stop)
    .then(({ head, lease }) => ({ records: recordsIn(head), lease }))
    .catch(noting('storage'));
  if (!seen) return { state: 'unknown', lease: null, jobs: [], tables: [] };
  const { records, lease } = seen;
  const jobs = await mapLightly(config.jobs, async (job) => {
    const stored = recordOf(job, records);
    const record = withDone(job, stored, (await readDone(store, config, job).catch(noting('table'))) ?? stored.done);
    return jobStatus(job, lease === 'held' ? record : { ...record, running: null }, Date.now());
  });
  const tables = await mapLightly(config.jobs, async (job) => {
    const name = destinationOf(job);
    const head = await readOutputHead(store, config, name).catch(noting('table'));
    return tableStatus(name, head?.progress ?? null, await HudiTable.open(store, name).catch(noting('table')));
  });
  const isNew = records.length === 0 && jobs.every(({ doneUntil }) => doneUntil === null);
  const state = lease === 'held' ? 'streaming' : isNew ? 'new' : 'stopped';
  return { state: jobs.some(({ failed }) => failed > 0) ? 'failing' : state, lease, jobs, tables };
}
