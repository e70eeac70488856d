/** What `check` finds of jobs, datasets and alerts. It runs no job, and sends no alert. */
import { channelsOf } from '../alerts/alert.js';
import { readHead } from '../commit/head.js';
import type { Config } from '../config/config.js';
import type { JobConfig } from '../config/jobs-config.js';
import type { Database } from '../duckdb/database.js';
import { LakejoinError } from '../errors.js';
import { HudiTable } from '../hudi/table.js';
import { openOwnTable } from '../pipeline/open-table.js';
import { withScratchDatabase } from '../pipeline/scratch-database.js';
import type { Findings } from '../setup/findings.js';
import { sameName } from '../sql/names.js';
import { jobNamed, upstreamOf } from './dependencies.js';
import { whatIsMissing } from './inputs/ready.js';
import { checkOutput } from './output/layout.js';
import { readOutputHead } from './output/ledger.js';
import { createOutputContext } from './output/turn.js';
import { destinationOf } from './params.js';
import { intervalAt, intervalFrom, nameOf, tickAtOrBefore } from './schedule.js';
import type { JobsContext } from './scheduler/context.js';
import { type Records, recordsIn, schedulerName } from './scheduler/records.js';
import { checkSparkJob, checkSparkSubmit } from './spark/check.js';
import { aboutQueryOf, type JobPlan, planJob, refuseUnknownTables } from './sql/plan.js';

/** Needs no server, and no variable of a secret. */
export async function checkJobsOffline(db: Database, config: Config, findings: Findings): Promise<void> {
  await checkQueries(db, config, findings, (plan) => Promise.resolve(refuseUnknownTables(config, plan)));
}

export async function checkJobs(context: JobsContext, findings: Findings): Promise<void> {
  const { config, store, stop } = context;
  const isReadable = await findings.attempt('storage', async () =>
    recordsIn((await readHead<Records>(store, schedulerName(config)))?.head),
  );
  await withScratchDatabase(config.memoryBytes, stop, (db) =>
    checkQueries(db, config, findings, async (plan) => {
      for (const name of isReadable ? plan.unknown : []) {
        if (!(await HudiTable.open(store, name))) refuseUnknownTables(config, { ...plan, unknown: [name] });
      }
    }),
  );
  if (isReadable) await checkTables(context, findings);
  await checkDatasets(context, findings);
  checkAlerts(config, findings);
  if (!config.jobs.some(({ engine }) => engine === 'spark')) return;
  if (!findings.areSound('jobs')) return findings.skip('spark', 'A job has a mistake.');
  await findings.attempt('spark', async () => findings.pass('spark', await checkSparkSubmit(context)));
}

async function checkQueries(
  db: Database,
  config: Config,
  findings: Findings,
  checkUnknown: (plan: JobPlan) => Promise<void>,
): Promise<void> {
  for (const job of config.jobs) {
    await findings.attempt('jobs', () => Promise.resolve(checkOutput(config, job)));
    await findings.attempt('jobs', async () => {
      if (job.engine === 'spark') checkSparkJob(config, job);
      const plan = await planJob(db, config, job, job.params);
      checkWaits(config, job, plan, findings);
      await aboutQueryOf(job, () => checkUnknown(plan));
    });
  }
  findings.pass('jobs', 'The schedules, parameters and queries are sound, and each job waits for all that it reads.');
}

function checkWaits({ jobs }: Config, job: JobConfig, plan: JobPlan, findings: Findings): void {
  const awaited = job.waitFor.map((input) => {
    const other = jobNamed(jobs, input);
    return other ? destinationOf(other) : input;
  });
  const known = plan.tables.filter((name) => !plan.unknown.includes(name));
  for (const name of [...plan.datasets.map((it) => it.name), ...known]) {
    if (sameName(name, destinationOf(job))) {
      const message = `The job ${job.name} reads its own table, so running an interval again may give another result.`;
      findings.warn('jobs', message, 'Read only the partitions of earlier intervals.');
    } else if (!awaited.includes(name)) {
      const message = `The job ${job.name} reads ${name} but does not wait for it, so it could run on incomplete input.`;
      findings.fail('jobs', new LakejoinError('config', message, `Add ${name} to its wait_for.`));
    }
  }
  for (const other of upstreamOf(jobs, job)) {
    const [own, theirs] = [intervalFrom(job, job.start), intervalFrom(other, other.start)];
    if (own.start >= theirs.start) continue;
    const message = `The job ${job.name} starts at ${nameOf(own)}, but waits for ${other.name}, which starts at ${nameOf(theirs)}.`;
    findings.warn('jobs', message, 'Its earlier intervals would wait for ever. Give both the same start.');
  }
}

/** As a run would, it refuses a folder that another pipeline or engine has written. */
async function checkTables(context: JobsContext, findings: Findings): Promise<void> {
  const { config, store } = context;
  for (const table of config.jobs.map((job) => destinationOf(job))) {
    await findings.attempt('lake', async () => {
      if ((await readOutputHead(store, config, table))?.progress) return;
      await openOwnTable(createOutputContext(context, store, table), null, table, true);
    });
  }
  findings.pass('lake', "Each table's folder is empty, or as this pipeline left it.");
}

/** The newest partition may be on its way, so it is enough that the one before it is complete, or a job's first. */
async function checkDatasets(context: JobsContext, findings: Findings): Promise<void> {
  const { config, store } = context;
  for (const { name, partitioning: schedule } of config.datasets) {
    const last = intervalAt({ schedule }, tickAtOrBefore(schedule, Date.now()) - 1);
    const firsts = config.jobs
      .filter(({ waitFor }) => waitFor.includes(name))
      .map((job) => intervalFrom(job, job.start).start);
    const samples = [last.start, last.start - 1, ...firsts].map((time) => intervalAt({ schedule }, time));
    await findings.attempt('datasets', async () => {
      const missing = await Promise.all(samples.map((interval) => whatIsMissing(context, store, name, interval)));
      const complete = samples[missing.indexOf(undefined)];
      if (complete)
        findings.pass('datasets', `${name} can be listed, and its partition of ${nameOf(complete)} is complete.`);
      else
        findings.warn(
          'datasets',
          missing[0]!,
          'Jobs will wait. If the data is there, check its url, partitioning and where.',
        );
    });
  }
}

function checkAlerts({ alerts, jobs }: Config, findings: Findings): void {
  for (const url of [alerts.webhook, alerts.email?.smtp]) {
    try {
      url?.();
    } catch (error) {
      findings.fail('alerts', error as LakejoinError);
    }
  }
  const channels = channelsOf(alerts);
  if (channels.length > 0) findings.pass('alerts', `They go by ${channels.join(' and ')}. Nothing was sent.`);
  else if (jobs.some(({ slaMs }) => slaMs !== undefined)) {
    findings.warn('alerts', 'A missed SLA will only be logged.', 'Set alerts.webhook or alerts.email.');
  }
}
