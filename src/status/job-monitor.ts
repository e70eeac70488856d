import { mapLightly } from '../concurrency.js';
import type { JobConfig } from '../config/jobs-config.js';
import { HudiTable } from '../hudi/table.js';
import { readOutputHead } from '../jobs/output/ledger.js';
import { destinationOf } from '../jobs/params.js';
import type { JobsContext } from '../jobs/scheduler/context.js';
import { recordOf } from '../jobs/scheduler/history.js';
import { type JobRecord, recordsIn } from '../jobs/scheduler/records.js';
import type { LakeProgress } from '../pipeline/lake-progress.js';
import { type JobStatus, jobStatus } from './jobs.js';
import { type Problem, problemOf } from './problem.js';
import { Reading } from './reading.js';
import { partitionsOf, type PartitionStatus, type TableStatus, tableStatus } from './tables.js';

/** A table is listed again after a run, and otherwise this seldom, in case of a backfill. */
const RELIST_MS = 600_000;

interface Listed {
  readonly after: string;
  readonly at: number;
  readonly progress: LakeProgress | null;
  readonly table: HudiTable | undefined;
}

/** Follows the jobs from the scheduler's records, which a standby has from the head. Children write the tables. */
export class JobMonitor {
  readonly reading: Reading<unknown>;
  readonly #listed = new Map<string, Listed>();
  #problem: Problem | null = null;

  constructor(readonly context: JobsContext) {
    this.reading = new Reading(() => mapLightly(context.config.jobs, (job) => this.#list(job)), context.log);
  }

  get jobs(): JobStatus[] {
    return this.context.config.jobs.map((job) => jobStatus(job, this.#recordOf(job), Date.now()));
  }

  /** Of the scheduler itself, and not of a job. */
  get problem(): Problem | null {
    const { error } = this.context.activity;
    return (this.#problem = error ? problemOf(error, this.#problem) : null);
  }

  get tables(): TableStatus[] {
    const names = this.context.config.jobs.map((job) => destinationOf(job));
    return names.map((name) => tableStatus(name, this.#listed.get(name)?.progress ?? null, this.table(name)));
  }

  table(name: string): HudiTable | undefined {
    return this.#listed.get(name)?.table;
  }

  partitions(name: string): PartitionStatus[] {
    const table = this.table(name);
    return table ? partitionsOf(table, []) : [];
  }

  #recordOf(job: JobConfig): JobRecord {
    const { activity, candidate } = this.context;
    return recordOf(job, activity.records ?? recordsIn(candidate.head));
  }

  async #list(job: JobConfig): Promise<void> {
    const { config, store } = this.context;
    const name = destinationOf(job);
    const [after, at] = [JSON.stringify(this.#recordOf(job).done), performance.now()];
    const known = this.#listed.get(name);
    if (known?.after === after && at - known.at < RELIST_MS) return;
    const progress = (await readOutputHead(store, config, name))?.progress ?? null;
    this.#listed.set(name, { after, at, progress, table: await HudiTable.open(store, name) });
  }
}
