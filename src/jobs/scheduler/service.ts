import { setTimeout as sleep } from 'node:timers/promises';
import { channelsOf } from '../../alerts/alert.js';
import { LeaseLost } from '../../commit/head.js';
import { keepTrying, mayPass, type Retries } from '../../retry.js';
import type { JobsContext } from './context.js';
import { deliverForEver, postForEver } from './courier.js';
import type { Desk } from './desk.js';
import { prepare, STANDBY_POLL_MS, together, withDesk } from './lease.js';
import { tendForEver, watchForEver } from './watch.js';
import { workForEver } from './work.js';

/** Schedules the jobs whenever this process can have the lease, until it is told to stop. */
export async function runScheduler(context: JobsContext): Promise<void> {
  const { activity, log, stop } = context;
  const retries: Retries = {
    standing: activity,
    isPassing: (error) => error instanceof LeaseLost || mayPass(error, true),
    onFailure: () => activity.failures++,
  };
  await prepare(context);
  await keepTrying(context, retries, async () => {
    while (!stop.aborted && !(await withDesk(context, schedule))) {
      if (activity.phase !== 'standby') log.info({}, 'Another process is the scheduler; waiting as a standby');
      Object.assign(activity, { phase: 'standby', error: undefined });
      await sleep(STANDBY_POLL_MS, undefined, { signal: stop }).catch(() => undefined);
    }
  });
}

function schedule(desk: Desk): Promise<void> {
  const { config, log } = desk.context;
  log.info({ jobs: config.jobs.length }, 'Scheduling');
  return together(desk, [
    ...desk.seats.flatMap((seat) => [workForEver(desk, seat), watchForEver(desk, seat)]),
    ...channelsOf(config.alerts).map((channel) => deliverForEver(desk, channel)),
    postForEver(desk),
    tendForEver(desk),
  ]);
}
