/** Runs one interval of a job: its engine computes the result, which is then published. */
import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../config/config.js';
import type { JobConfig } from '../config/jobs-config.js';
import { jobTables } from '../config/tables.js';
import { type LakejoinError, messageOf } from '../errors.js';
import type { Host } from '../host.js';
import { openOwnTable } from '../pipeline/open-table.js';
import { withScratchDatabase } from '../pipeline/scratch-database.js';
import type { Store } from '../storage/store.js';
import type { Interval } from './attempt.js';
import { loadEngine } from './engines.js';
import { claimOfFile } from './output/claims.js';
import { checkOutput, refusal } from './output/layout.js';
import { isDone, readOutputHead, spansOf, withDone } from './output/ledger.js';
import { publishResult } from './output/publish.js';
import { readResult } from './output/result.js';
import { createOutputContext, type OutputContext, type OutputLake, takeTurn } from './output/turn.js';
import { tend } from './output/upkeep.js';
import { type Params, paramsOf } from './params.js';
import { nameOf } from './schedule.js';

export interface RunRequest {
  readonly job: JobConfig;
  readonly interval: Interval;
  /** Any that differ from the job's own make the run a trial, which leaves its interval to be run by the schedule. */
  readonly overrides?: Params | undefined;
  readonly memoryBytes: number;
  /** Publish nothing if the interval is done, by whoever got there first. */
  readonly unlessDone?: boolean | undefined;
  /** Discard all that the table holds, in the same commit. */
  readonly rebuild?: boolean | undefined;
  /** Let a trial, or an interval older than the one that a whole table holds, replace the rows of a job's own table. */
  readonly force?: boolean | undefined;
}

export interface Published {
  readonly table: string;
  readonly instant: string;
  readonly rows: number;
  /** The commit stands all the same. */
  readonly catalogError?: LakejoinError | undefined;
}

export interface Target {
  readonly params: Params;
  readonly table: string;
  readonly isTrial: boolean;
}

/** Where a run would write. It refuses what the config alone shows to be wrong. */
export function targetOf(config: Config, request: Pick<RunRequest, 'job' | 'overrides' | 'force'>): Target {
  const { job, overrides, force } = request;
  const params = paramsOf(job, overrides);
  const table = checkOutput(config, job, params);
  const isTrial = Object.entries(params).some(([name, value]) => value !== job.params[name]);
  if (!isTrial || force || !jobTables(config).includes(table)) return { params, table, isTrial };
  const elsewhere = job.into.startsWith('$')
    ? `Name a scratch table with --set ${job.into.slice(1)}=scratch`
    : 'Make `into` a $parameter, and name a scratch table with --set';
  throw refusal(
    `With --set, this run of ${job.name} is a trial, but it would replace rows of the scheduled table ${table}.`,
    `${elsewhere}. If that table is meant, add --force.`,
  );
}

/** Undefined if `unlessDone` found nothing to publish. It neither waits for inputs nor times out. */
export async function runInterval(host: Host, store: Store, request: RunRequest): Promise<Published | undefined> {
  const { config, log, stop } = host;
  const { job, interval, memoryBytes, rebuild = false } = request;
  const { params, table, isTrial } = targetOf(config, request);
  const context = createOutputContext(host, store, table);
  if (!(await isWorthComputing(context, request))) return undefined;
  const engine = await loadEngine(job);
  return withScratchDatabase(memoryBytes, stop, async (db) => {
    const folder = await mkdtemp(join(db.scratch, 'attempt-'));
    const files = await engine({ config, log, stop, store, job, interval, params, memoryBytes, folder });
    const result = await readResult(db, { job, interval, table, files });
    const rows = result.partitions.reduce((sum, partition) => sum + partition.rows, 0);
    return takeTurn(context, { adopts: rebuild }, async (lake) => {
      if (!(await isWanted(context, lake, request))) return undefined;
      const published = {
        ...{ table, rows },
        instant: await publishResult(db, lake, { config, job, interval, result, isTrial, rebuild }),
      };
      // The run has succeeded, and whoever next takes a turn does what is left of this.
      const tended = await tend(context, db, lake).catch((cause: unknown) => {
        if (!stop.aborted) log.warn({ table }, `Old files were not cleaned. ${messageOf(cause)}`);
      });
      return { ...published, catalogError: tended?.catalogError };
    });
  });
}

/** Spares the engine's work if the head shows that it would be in vain. The same is asked again with the lease. */
async function isWorthComputing(context: OutputContext, request: RunRequest): Promise<boolean> {
  const { config, store, origin } = context;
  const { job, interval, unlessDone, rebuild } = request;
  const table = origin.tables[0]!;
  const progress = (await readOutputHead(store, config, table))?.progress;
  // It refuses a folder that is someone else's.
  if (!progress) await openOwnTable(context, null, table, true);
  const seemsDone = progress && unlessDone && isDone(spansOf(progress.done, job), interval);
  const seemsOld = progress && job.partitionBy.length === 0 && interval.end < progress.last.end;
  if (!seemsDone && !seemsOld) return true;
  return (await takeTurn(context, { adopts: rebuild }, (lake) => isWanted(context, lake, request)))!;
}

async function isWanted({ config, log }: OutputContext, lake: OutputLake, request: RunRequest): Promise<boolean> {
  const { job, interval, unlessDone, rebuild, force } = request;
  const { writer, tables } = lake;
  const [table] = tables;
  if (!table || rebuild) return true;
  const { progress } = writer;
  if (unlessDone && isDone(spansOf(progress?.done ?? [], job), interval)) return false;

  // A table without partitions holds one interval, which should be the latest.
  const isWhole = job.partitionBy.length + table.definition.partitionBy.length === 0;
  if (!isWhole || force || !jobTables(config).includes(table.name)) return true;
  const held = progress?.last ?? table.slices().map((slice) => claimOfFile(table, slice))[0];
  if (!held || held.end <= interval.end) return true;
  const message = `The table ${table.name} has no partitions, and holds the interval ${nameOf(held)}, which is later than ${nameOf(interval)}.`;
  if (!unlessDone) throw refusal(message, 'Backfill that later interval, or add --force to go back to the earlier.');
  // With no head to record it in, the table goes through its intervals again.
  if (!progress) return true;
  log.info({ job: job.name }, `${message} The earlier one counts as done.`);
  writer.advance({ ...progress, done: withDone(progress.done, { job: job.name, ...interval }) });
  await writer.save();
  return false;
}
