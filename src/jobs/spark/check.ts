/** What `check` can tell of jobs with `engine: spark`. */
import type { Config } from '../../config/config.js';
import type { JobConfig } from '../../config/jobs-config.js';
import { storageOf } from '../../config/tables.js';
import { LakejoinError } from '../../errors.js';
import type { Host } from '../../host.js';
import { inScratchFolder } from '../../scratch.js';
import { checkSparkOptions } from './command.js';
import { planSparkJob, type SparkPlan } from './plan.js';
import { literal } from './quote.js';
import { submit } from './submit.js';

const PATIENCE_MINUTES = 3;

/** Needs no Spark, and so judges neither syntax nor columns. */
export function checkSparkJob(config: Config, job: JobConfig): SparkPlan {
  checkSparkOptions(config);
  return planSparkJob(config, job, job.params);
}

/** Starts Spark as a job would, and has it load the libraries that the jobs need. Says what it found. */
export async function checkSparkSubmit(host: Host): Promise<string> {
  const { config } = host;
  const plans = config.jobs.filter(({ engine }) => engine === 'spark').map((job) => checkSparkJob(config, job));
  const locations = [storageOf(config), ...plans.flatMap(({ datasets }) => datasets.map(({ location }) => location))];
  const needs = Object.entries({
    ...(plans.some(({ tables }) => tables.length > 0) && { "Hudi's bundle": 'org.apache.hudi.DefaultSource' }),
    ...(locations.some(({ kind }) => kind === 's3') && { 'hadoop-aws': 'org.apache.hadoop.fs.s3a.S3AFileSystem' }),
  });
  // Declaring a function loads its class, whatever that is.
  const statements = needs.map(([, name], index) => `CREATE TEMPORARY FUNCTION probe_${index} AS ${literal(name)}`);
  const patience = AbortSignal.timeout(PATIENCE_MINUTES * 60_000);
  const stop = AbortSignal.any([host.stop, patience]);
  await inScratchFolder((folder) => submit({ ...host, stop }, 'check', folder, statements)).catch((error) => {
    if (!patience.aborted) throw error;
    const message = `Spark had not started after ${PATIENCE_MINUTES} minutes.`;
    throw new LakejoinError('unavailable', message, 'Check spark.master, and that the cluster has room for it.');
  });
  return `Spark starts${needs.length > 0 ? `, and has ${needs.map(([name]) => name).join(' and ')}` : ''}.`;
}
