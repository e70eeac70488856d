/** What can be said of a job's output from the config alone. */
import type { Config } from '../../config/config.js';
import type { JobConfig } from '../../config/jobs-config.js';
import { ingestedTables, jobTables } from '../../config/tables.js';
import { LakejoinError } from '../../errors.js';
import { destinationOf, type Params } from '../params.js';
import { intervalFrom, nameOf } from '../schedule.js';
import { stampOf, unitOf, UNITS } from './time-columns.js';

/** How far a schedule is looked at. A clash that comes later is refused when it comes. */
const SAMPLED_INTERVALS = 40;

/** Refuses a destination or a `partition_by` that cannot be. Gives the destination. */
export function checkOutput(config: Config, job: JobConfig, params: Params = job.params): string {
  const table = destinationOf(job, params);
  refuseTakenName(config, job, table);
  refuseSharedPartitions(job);
  return table;
}

/** A `config` error whose message holds no value of a row, so that alerts and the status page may show it. */
export function refusal(message: string, remedy: string): LakejoinError {
  return new LakejoinError('config', message, remedy, { summary: message });
}

function refuseTakenName(config: Config, job: JobConfig, table: string): void {
  const isSame = (name: string): boolean => name.toLowerCase() === table.toLowerCase();
  const twin = jobTables(config).find((name) => name !== table && isSame(name));
  const problem =
    (ingestedTables(config).some(isSame) && 'which is kept equal to Postgres or a topic') ||
    (config.datasets.some(({ name }) => isSame(name)) && 'which is a dataset') ||
    (twin && `which SQL cannot tell from ${twin}`);
  if (problem) throw refusal(`The job ${job.name} cannot write into ${table}, ${problem}.`, 'Choose another name.');
}

/** Any other column may tell the intervals apart, which only their rows can show. */
function refuseSharedPartitions(job: JobConfig): void {
  const units = job.partitionBy.map(unitOf);
  if (units.length === 0 || units.includes(undefined)) return;
  const finest = UNITS.findLast((unit) => units.includes(unit))!;
  let interval = intervalFrom(job, job.start);
  for (let count = 0; count < SAMPLED_INTERVALS && Number.isFinite(interval.end); count++) {
    const next = intervalFrom(job, interval.end);
    if (stampOf(finest, interval.start) === stampOf(finest, next.start)) {
      const enough = UNITS.findIndex((unit) => stampOf(unit, interval.start) !== stampOf(unit, next.start));
      throw refusal(
        `The intervals ${nameOf(interval)} and ${nameOf(next)} of ${job.name} would replace each other's rows, since its finest partition is the ${finest}.`,
        enough < 0
          ? 'Select `minute($interval_start) as minute`, and set `partition_by: [year, month, day, hour, minute]`.'
          : `Set \`partition_by: [${UNITS.slice(0, enough + 1).join(', ')}]\`, or run the job once in each ${finest}.`,
      );
    }
    interval = next;
  }
}
