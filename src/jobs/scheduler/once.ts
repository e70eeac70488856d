/** `run --once`, for the jobs. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Channel, channelsOf } from '../../alerts/alert.js';
import { mapLightly } from '../../concurrency.js';
import type { JobConfig } from '../../config/jobs-config.js';
import { LakejoinError } from '../../errors.js';
import { inOrderOfNeed, upstreamOf } from '../dependencies.js';
import { readDone } from '../output/ledger.js';
import { nameOf } from '../schedule.js';
import type { JobsContext } from './context.js';
import { deliverDue, postAlerts } from './courier.js';
import { afterMiss, decide, type Lookout, newLookout } from './decide.js';
import type { Desk, Seat } from './desk.js';
import { recordOf, withDone } from './history.js';
import { findMiss } from './inputs.js';
import { prepare, STANDBY_POLL_MS, together, withDesk } from './lease.js';
import { type JobRecord, recordsIn } from './records.js';
import { someOutside } from './spans.js';
import { judgeSla, tend } from './watch.js';
import { workUntilRest } from './work.js';

/** A retry or a redelivery that is due later is left to the next run. */
const PATIENCE_MS = 10_000;
/** A scheduler polls for inputs at least once in half of this. */
const OTHERS_IDLE_MS = 120_000;

/** Runs what is due and ready, or waits for the scheduler to. Throws if an interval stands failed after that. */
export async function runJobsOnce(context: JobsContext): Promise<void> {
  const { config, candidate, stop } = context;
  const horizon = Date.now();
  const lookouts = new Map<JobConfig, Lookout>();
  let [firstWrite, busyAt] = [undefined as string | undefined, horizon];
  await prepare(context);
  while (!(await withDesk(context, (desk) => runDue(desk, horizon)))) {
    firstWrite ??= candidate.head?.write;
    // The lease may be that of a dead process, until it is seen to be renewed.
    if (candidate.head?.lease && candidate.head.write !== firstWrite) {
      const records = await readRecords(context);
      const ready = await findReady(context, records, lookouts, horizon);
      if (!ready) return refuseFailures(config.jobs, records);
      if (records.some(({ running }) => running)) busyAt = Date.now();
      if (Date.now() - busyAt > OTHERS_IDLE_MS) {
        const message = `Another process is the scheduler, and has not begun ${ready}.`;
        throw new LakejoinError('unavailable', message, 'See whether it has this config, or use `lakejoin backfill`.');
      }
    }
    await sleep(STANDBY_POLL_MS, undefined, { signal: stop }).catch(() => stop.throwIfAborted());
  }
}

async function runDue(desk: Desk, horizon: number): Promise<void> {
  const { config } = desk.context;
  const turns = new Map<Seat, Promise<void>>();
  const turnOf = (seat: Seat): Promise<void> => {
    if (!turns.has(seat))
      turns.set(
        seat,
        Promise.all(desk.upstreamOf(seat).map(turnOf)).then(() => finish(desk, seat, horizon)),
      );
    return turns.get(seat)!;
  };
  await tend(desk);
  await together(desk, desk.seats.map(turnOf));
  for (const seat of desk.seats) if (seat.record.sla) judgeSla(desk, seat);
  postAlerts(desk, ({ unposted }) => unposted);
  await together(
    desk,
    channelsOf(config.alerts).map((channel) => deliverSoon(desk, channel)),
  );
  await desk.writer.save();
  const stuck = desk.seats.find(({ unreadable }) => unreadable);
  if (stuck)
    throw new LakejoinError('unavailable', `The job ${stuck.job.name} cannot run. ${stuck.unreadable}`, 'See the log.');
  refuseFailures(
    config.jobs,
    desk.seats.map(({ record }) => record),
  );
}

async function finish(desk: Desk, seat: Seat, horizon: number): Promise<void> {
  for (;;) {
    await workUntilRest(desk, seat, horizon);
    const retryAt = Math.min(...seat.record.retries.map(({ at }) => at));
    if (seat.unreadable || retryAt > Date.now() + PATIENCE_MS) return;
    await desk.until((now) => now >= retryAt);
  }
}

async function deliverSoon(desk: Desk, channel: Channel): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    await deliverDue(desk, channel);
    const letters = desk.seats.flatMap(({ record }) => record.outbox).filter((it) => it.channel === channel);
    const next = Math.min(...letters.map(({ at }) => at));
    if (next > deadline) return;
    await desk.until((now) => now >= next);
  }
}

/** In the order of the config's jobs. */
async function readRecords({ config, store, candidate }: JobsContext): Promise<JobRecord[]> {
  const stored = recordsIn(candidate.head);
  return mapLightly(config.jobs, async (job) =>
    withDone(job, recordOf(job, stored), await readDone(store, config, job)),
  );
}

/** Names an interval that the scheduler could run now. One that was found waiting is not asked about again. */
async function findReady(
  context: JobsContext,
  records: readonly JobRecord[],
  lookouts: Map<JobConfig, Lookout>,
  horizon: number,
): Promise<string | undefined> {
  const { jobs } = context.config;
  const recordFor = (job: JobConfig): JobRecord => records[jobs.indexOf(job)]!;
  for (const job of inOrderOfNeed(jobs)) {
    const upstream = upstreamOf(jobs, job).map((it) => recordFor(it).done);
    for (;;) {
      const situation = { job, record: recordFor(job), upstream, horizon };
      const [step, lookout] = decide(situation, lookouts.get(job) ?? newLookout(horizon), Date.now());
      if (step.kind === 'rest') break;
      const miss = step.kind === 'look' && (await findMiss(context, job, step.interval));
      if (!miss) return `${nameOf(step.interval)} of the job ${job.name}`;
      lookouts.set(job, afterMiss(lookout, step.interval, miss.holdsLater));
    }
  }
  return undefined;
}

function refuseFailures(jobs: readonly JobConfig[], records: readonly JobRecord[]): void {
  const failures = jobs.flatMap((job, index) => {
    const { done, givenUp, retries } = records[index]!;
    const failed = [...someOutside(job, done, givenUp), ...retries.map(({ interval }) => interval)];
    const more = failed.length > 1 ? ` and ${failed.length - 1} more` : '';
    return failed[0] ? `The job ${job.name} has failed for ${nameOf(failed[0])}${more}.` : [];
  });
  if (failures.length === 0) return;
  const remedy =
    '`lakejoin status` says why. A later run makes the retries that are left, and `lakejoin backfill` runs an interval now.';
  throw new LakejoinError('fatal', failures.join(' '), remedy);
}
