import type { Config } from '../../config/config.js';
import type { DatasetConfig, JobConfig } from '../../config/jobs-config.js';
import { tableNames } from '../../config/tables.js';
import type { Database } from '../../duckdb/database.js';
import { LakejoinError } from '../../errors.js';
import { tableNamesIn } from '../../query/statement.js';
import { unknownTable } from '../../query/tables.js';
import { refuseNondeterminism, type Wording } from '../../sql/determinism.js';
import { listFunctions } from '../../sql/functions.js';
import { sameName } from '../../sql/names.js';
import type { QueryNode } from '../../sql/syntax.js';
import type { Interval } from '../attempt.js';
import type { Params } from '../params.js';
import { intervalFrom } from '../schedule.js';
import { planSparkJob } from '../spark/plan.js';
import { bindParameters, type BoundQuery } from './binding.js';
import { refuseOtherPartitions } from './other-partitions.js';
import { parametersOf } from './parameters.js';

/** What a job reads. */
export interface JobPlan {
  /** Lake tables, as the config spells them. */
  readonly tables: readonly string[];
  /** Those of `tables` that the config does not have. Only storage can tell whether they exist. */
  readonly unknown: readonly string[];
  readonly datasets: readonly DatasetConfig[];
}

const WORDING: Wording = {
  input: 'its inputs do',
  sources: 'tables, datasets',
  remedy: 'Leave it out. For the time of the run, use $interval_start or $interval_end.',
};

/** Checks a job's query as far as that needs no storage. */
export async function planJob(db: Database, config: Config, job: JobConfig, params: Params): Promise<JobPlan> {
  if (job.engine === 'spark') {
    const { tables, datasets } = planSparkJob(config, job, params);
    return sortInputs(config, [...tables, ...datasets.map(({ name }) => name)]);
  }
  return planQuery(db, config, job, params, intervalFrom(job, job.start));
}

/** The same for a query in DuckDB's dialect, at one interval. */
export function planQuery(
  db: Database,
  config: Config,
  job: JobConfig,
  params: Params,
  interval: Interval,
): Promise<JobPlan & BoundQuery> {
  return aboutQueryOf(job, async () => {
    const query = await bindParameters(db, job.query, parametersOf(params, interval));
    const inputs = sortInputs(config, tableNamesIn(query.tree));
    // A bare `user` is more likely a column than DuckDB's function. The engine asks again when it knows.
    await refuseUnstable(db, query.tree, [{ columns: [{ name: 'user' }] }]);
    for (const dataset of inputs.datasets) await refuseOtherPartitions(db, query.tree, dataset, interval);
    return { ...inputs, ...query };
  });
}

export async function refuseUnstable(
  db: Database,
  tree: QueryNode,
  inputs: Parameters<typeof refuseNondeterminism>[2],
): Promise<void> {
  refuseNondeterminism(tree, await listFunctions(db), inputs, WORDING);
}

/** For a check that has no storage to look in. */
export function refuseUnknownTables(config: Config, { unknown: [name] }: JobPlan): void {
  if (name === undefined) return;
  throw unknownTable('the config', name, [...tableNames(config), ...config.datasets.map((it) => it.name)]);
}

/** Names the job in what the work finds wrong with its query, which holds no row and so may be shown anywhere. */
export async function aboutQueryOf<Result>(job: JobConfig, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    if (!(cause instanceof LakejoinError) || cause.kind !== 'config') throw cause;
    const message = `The query of the job ${job.name} cannot run. ${cause.message}`;
    throw new LakejoinError('config', message, cause.remedy, { cause, summary: message });
  }
}

function sortInputs(config: Config, names: readonly string[]): JobPlan {
  const datasets = config.datasets.filter((dataset) => names.some((name) => sameName(name, dataset.name)));
  const known = tableNames(config);
  const tables = names
    .filter((name) => !datasets.some((dataset) => sameName(name, dataset.name)))
    .map((name) => known.find((table) => sameName(table, name)) ?? name);
  return { datasets, tables: [...new Set(tables)], unknown: tables.filter((name) => !known.includes(name)) };
}
