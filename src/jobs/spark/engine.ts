import { storageOf } from '../../config/tables.js';
import { LakejoinError } from '../../errors.js';
import { metaColumnsIn } from '../../query/meta-columns.js';
import { openTables } from '../../query/tables.js';
import type { Attempt, Engine } from '../attempt.js';
import { withDatasets } from '../inputs/with-datasets.js';
import { nameOf } from '../schedule.js';
import { checkSparkOptions } from './command.js';
import { planSparkJob } from './plan.js';
import { literal } from './quote.js';
import { receive } from './result.js';
import { submit } from './submit.js';
import { datasetViews, tableViews } from './views.js';

export const computeWithSpark: Engine = async (attempt) => {
  const { config, store, job, params, interval } = attempt;
  checkSparkOptions(config);
  const { tables, datasets, sql } = planSparkJob(config, job, params, interval);
  const opened = await openTables(
    store,
    config,
    tables,
    { asOf: undefined, since: undefined },
    config.datasets.map(({ name }) => name),
  );
  const views = opened.flatMap((table) => tableViews(storageOf(config), table, metaColumnsIn(sql)));
  return withDatasets(attempt, datasets, (inputs) =>
    receive(attempt, (url) => {
      const insert = `INSERT OVERWRITE DIRECTORY ${literal(url)} USING parquet ${sql}`;
      return submitInTime(attempt, [...views, ...inputs.flatMap(datasetViews), insert]);
    }),
  );
};

/** The timeout holds for every caller, since other attempts delete this one's files some time after it. */
async function submitInTime(attempt: Attempt, statements: readonly string[]): Promise<void> {
  const { job, interval, folder } = attempt;
  const timeout = AbortSignal.timeout(job.timeoutMs);
  const stop = AbortSignal.any([attempt.stop, timeout]);
  await submit({ ...attempt, stop }, `${job.name} ${nameOf(interval)}`, folder, statements).catch((error) => {
    if (!timeout.aborted || attempt.stop.aborted) throw error;
    const summary = `Spark had not finished the job ${job.name} within its timeout, and was stopped.`;
    const remedy = "Check that the cluster has executors for it, or raise the job's `timeout`.";
    throw new LakejoinError('unavailable', summary, remedy, { summary });
  });
}
