/** Makes one run's result a commit, which is Hudi's insert overwrite. */
import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../../config/config.js';
import type { JobConfig } from '../../config/jobs-config.js';
import type { Database } from '../../duckdb/database.js';
import { duckdbProblem } from '../../duckdb/errors.js';
import { LakejoinError, messageOf } from '../../errors.js';
import type { Instant } from '../../hudi/instant.js';
import { tableProperties } from '../../hudi/properties.js';
import type { FileSlice, HudiTable } from '../../hudi/table.js';
import { columnsToWrite, evolutionOf } from '../../sink/evolution.js';
import type { Interval } from '../attempt.js';
import { claimOf, filesToReplace } from './claims.js';
import { writeAgain, writeFiles } from './files.js';
import { refusal } from './layout.js';
import { isDone, OUTPUT_FORMAT, type OutputProgress, spansOf, withDone } from './ledger.js';
import type { Result } from './result.js';
import type { OutputLake } from './turn.js';

export interface Publication {
  readonly config: Config;
  readonly job: JobConfig;
  readonly interval: Interval;
  readonly result: Result;
  /** Its interval does not become done. */
  readonly isTrial: boolean;
  /** All that the table holds goes, and no other interval stays done. */
  readonly rebuild: boolean;
}

export async function publishResult(db: Database, lake: OutputLake, publication: Publication): Promise<Instant> {
  const { job, interval, result, rebuild } = publication;
  const table = lake.tableFor(result.definition);
  const { replaced, rewritten } = rebuild ? { replaced: table.slices(), rewritten: [] } : plan(table, publication);
  const progress = nextProgress(lake, publication);
  const folder = await mkdtemp(join(db.scratch, 'commit-'));
  try {
    return await lake.writer.withStaging(async (staging) => {
      const properties = rebuild ? tableProperties(result.definition, lake.owner) : undefined;
      const commit = lake.nextCommit({ folder, staging }, table, columnsToWrite(table, result), properties);
      const draft = await commit.draft();
      await writeFiles(db, draft, claimOf(job, interval), result);
      for (const slice of rewritten) await writeAgain(db, draft, slice).catch(explainMisfit(publication));
      const commits = await commit.finish(progress, 'replacecommit', [...replaced, ...rewritten]);
      await lake.publish('changes', commits, progress, staging);
      return draft.instant;
    });
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** If a column becomes wider, the files that stay are written again. */
function plan(table: HudiTable, publication: Publication): { replaced: FileSlice[]; rewritten: FileSlice[] } {
  const { config, job, interval, result } = publication;
  const { obstacles, widened } = evolutionOf(table, result);
  // Another type may spell a folder differently.
  const renaming = result.columns
    .filter(
      ({ name, type }) => widened.includes(name) && result.definition.partitionBy.includes(name) && type !== 'BIGINT',
    )
    .map(({ name, type }) => `the partition column ${name} becomes ${type}`);
  if (obstacles.length + renaming.length > 0) {
    throw refusal(
      `Hudi cannot evolve the table ${table.name}: ${[...obstacles, ...renaming].join('; ')}.`,
      `Undo the change (a cast keeps a column's type, and a typed null keeps its place), or ${rebuilding(publication)}.`,
    );
  }
  const partitions = result.partitions.map(({ path }) => path);
  const overwrite = { table, job, interval, partitions, jobs: config.jobs, rebuilding: rebuilding(publication) };
  const replaced = filesToReplace(overwrite);
  const gone = new Set(replaced.map(({ fileId }) => fileId));
  return { replaced, rewritten: widened.length > 0 ? table.slices().filter(({ fileId }) => !gone.has(fileId)) : [] };
}

function nextProgress({ writer, isWhole }: OutputLake, publication: Publication): OutputProgress {
  const { job, interval, isTrial, rebuild } = publication;
  const done = rebuild || !isWhole ? [] : (writer.progress?.done ?? []);
  const span = { job: job.name, start: interval.start, end: interval.end };
  return {
    format: OUTPUT_FORMAT,
    ...{ checkpoint: randomUUID(), watermark: interval.end * 1000, ordering: 0, layout: '', instants: {} },
    done: isTrial ? done : withDone(done, span),
    last: { ...span, isNews: !isTrial && !isDone(spansOf(done, job), interval) },
    replacedAt: 0,
    catalogued: null,
  };
}

/** Completes a remedy. */
function rebuilding({ job, isTrial }: Publication): string {
  const command = isTrial ? 'add --rebuild' : `run \`lakejoin backfill ${job.name} --rebuild --from DAY\``;
  return `${command}, which discards all that the table holds`;
}

function explainMisfit(publication: Publication): (cause: unknown) => never {
  return (cause) => {
    if (!/^(Binder|Conversion|Mismatch Type) Error/.test(messageOf(cause))) throw cause;
    const summary = `The rows of ${publication.result.definition.name} do not fit its new columns`;
    const remedy = `Undo the change, or ${rebuilding(publication)}.`;
    throw new LakejoinError('config', `${summary}: ${duckdbProblem(cause)}`, remedy, { cause, summary: `${summary}.` });
  };
}
