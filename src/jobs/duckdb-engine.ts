import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Column, Database } from '../duckdb/database.js';
import { LakejoinError, messageOf } from '../errors.js';
import { MissingFile } from '../hudi/damage.js';
import { explainFailure } from '../query/failures.js';
import { saveParquet } from '../query/formats/parquet.js';
import type { Result } from '../query/formats/result.js';
import { interruptOnAbort } from '../query/interrupt.js';
import { hideMetaColumns, metaColumnsIn } from '../query/meta-columns.js';
import { planReads } from '../query/pruning/slices.js';
import { openTables } from '../query/tables.js';
import { LakeViews, READ_ATTEMPTS } from '../query/views.js';
import { foldCase } from '../sql/names.js';
import { formatQuery } from '../sql/syntax.js';
import type { Attempt, Engine } from './attempt.js';
import { type DatasetFiles, DatasetView, foldersOf } from './inputs/dataset-view.js';
import { withDatasets } from './inputs/with-datasets.js';
import { settleTypes } from './sql/binding.js';
import { refuseOtherPartitions } from './sql/other-partitions.js';
import { aboutQueryOf, planQuery, refuseUnstable } from './sql/plan.js';

type Plan = Awaited<ReturnType<typeof planQuery>>;

/** How DuckDB fails on a hole in a sparse copy. */
const BAD_HEADER = /TProtocolException/;
const LATEST = { asOf: undefined, since: undefined };

export const computeWithDuckdb: Engine = async (attempt) => {
  const { config, job, params, interval, folder } = attempt;
  const file = join(folder, 'result.parquet');
  // A database is told at its start which folders it may read, and the plan decides that.
  const plan = await withDatabase(attempt, [], (db) => planQuery(db, config, job, params, interval));
  await withDatasets(attempt, plan.datasets, async (inputs) => {
    const folders = [folder, ...(await Promise.all(inputs.map(foldersOf))).flat()];
    for (let tries = 1; ; tries++) {
      try {
        return await withDatabase(attempt, folders, (db) => compute(db, attempt, structuredClone(plan), inputs, file));
      } catch (error) {
        if (!(error instanceof MissingFile) || tries === READ_ATTEMPTS) throw error;
      }
    }
  });
  return [file];
};

async function compute(
  db: Database,
  attempt: Attempt,
  plan: Plan,
  inputs: DatasetFiles[],
  file: string,
): Promise<void> {
  const { config, store, job, stop } = attempt;
  const metaColumns = metaColumnsIn(job.query);
  const lake = new LakeViews(db, { metaColumns });
  const datasets = inputs.map((input) => new DatasetView(db, input, stop));
  try {
    const datasetNames = config.datasets.map(({ name }) => name);
    const tables = await aboutQueryOf(job, () => openTables(store, config, plan.tables, LATEST, datasetNames));
    await lake.declare(tables);
    for (const dataset of datasets) await dataset.declare();
    const result = await aboutQueryOf(job, async () => {
      await refuseUnstable(db, plan.tree, [...tables.map(({ table }) => table), ...datasets]);
      // Only its folders tell whether `year` is a partition column of a monthly dataset.
      for (const { dataset, timeColumns } of inputs.filter((it) => it.dataset.partitioning === '@monthly')) {
        await refuseOtherPartitions(db, plan.tree, dataset, attempt.interval, timeColumns);
      }
      await settleTypes(db, plan);
      const statement = { sql: await formatQuery(db, plan.tree), tree: plan.tree, tableNames: plan.tables };
      const sql = await hideMetaColumns(db, statement, metaColumns);
      return { sql, columns: withDistinctNames(await db.describe(sql)) };
    });
    await lake.fill(await planReads(db, plan.tree, tables));
    for (const dataset of datasets) await dataset.fill();
    for (const dataset of datasets) await dataset.fetchFor(result.sql);
    await save(db, attempt, result, datasets, file);
  } catch (error) {
    stop.throwIfAborted();
    if (error instanceof LakejoinError) throw error;
    for (const dataset of datasets) await dataset.blameFile(error);
    throw await explainFailure(db, error, lake.fetched);
  } finally {
    for (const dataset of datasets) dataset.close();
  }
}

async function save(
  db: Database,
  { log }: Attempt,
  result: Result,
  datasets: DatasetView[],
  file: string,
): Promise<void> {
  try {
    await saveParquet(db, result, file);
  } catch (error) {
    if (!BAD_HEADER.test(messageOf(error)) || !datasets.some(({ isSparse }) => isSparse)) throw error;
    log.warn({}, 'The query has come to a column that is damaged or was not fetched. Fetching whole files');
    for (const dataset of datasets) await dataset.fetchAll();
    await saveParquet(db, result, file);
  }
}

function withDistinctNames(columns: Column[]): Column[] {
  const names = columns.map(({ name }) => foldCase(name));
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated === undefined) return columns;
  throw new LakejoinError('config', `It gives two columns named ${repeated}.`, 'Rename one with AS, or leave it out.');
}

/** Its copies of the inputs and what it has spilled go with it. */
async function withDatabase<Value>(
  { folder, memoryBytes, stop }: Attempt,
  folders: readonly string[],
  work: (db: Database) => Promise<Value>,
): Promise<Value> {
  const scratch = await mkdtemp(join(folder, 'engine-'));
  const db = await Database.open({ scratch, folders, memoryBytes });
  const stopWatching = interruptOnAbort(db, stop);
  try {
    stop.throwIfAborted();
    // An interrupted result may look like a complete one.
    return await work(db).finally(() => stop.throwIfAborted());
  } finally {
    stopWatching();
    db.close();
    await rm(scratch, { recursive: true, force: true });
  }
}
