import { setTimeout as sleep } from 'node:timers/promises';
import { LeaseLost, probeKey, readHead } from '../commit/head.js';
import { ReloadNeeded } from '../errors.js';
import { keepTrying, mayPass, type Retries } from '../retry.js';
import { StateFolder } from '../state/folder.js';
import { probeConditionalWrites } from '../storage/probe.js';
import { type LakeContext, statePath } from './context.js';
import type { LakeProgress } from './lake-progress.js';
import { Session } from './session.js';

export interface Service<Progress extends LakeProgress> {
  /** For a standby, which must not find out that its config is wrong on the night that it is needed. */
  check(): Promise<void>;
  /** Works until the process must stop. It calls `onStarted` once it has reached its source. */
  serve(session: Session<Progress>, onStarted: () => void): Promise<void>;
}

const STANDBY_POLL_MS = 1000;
/** A shorter wait may be for a command, after which the state is still good. */
const KEEP_STATE_MS = 600_000;

/** Serves whenever this process can be the writer. Once it has started, it outlasts outages and blocked rows. */
export function writeOrStandBy<Progress extends LakeProgress>(
  context: LakeContext<Progress>,
  service: Service<Progress>,
): Promise<void> {
  const { store, origin, activity, events, log, stop } = context;
  let hasStarted = false;
  let servedAt = performance.now();
  const retries: Retries = {
    standing: activity,
    isPassing: (error) => error instanceof ReloadNeeded || error instanceof LeaseLost || mayPass(error, hasStarted),
    onFailure: (error) => events.emit('failure', error),
  };
  return keepTrying(context, retries, async () => {
    while (!stop.aborted) {
      const served = await Session.attempt(context, (session) =>
        service.serve(session, () => (hasStarted = true)).finally(() => (servedAt = performance.now())),
      );
      if (served) return;
      if (!hasStarted) {
        await probeConditionalWrites(store, probeKey(origin.name));
        await service.check();
      }
      await shedState(context, performance.now() - servedAt);
      if (activity.phase !== 'standby') log.info({}, 'Another process is the writer; waiting as a standby');
      Object.assign(activity, { phase: 'standby', error: undefined });
      hasStarted = true;
      await sleep(STANDBY_POLL_MS, undefined, { signal: stop }).catch(() => undefined);
    }
  });
}

/** The state of a former writer is of no more use, and would keep rows that have been deleted since. */
async function shedState({ config, store, origin }: LakeContext, waitedMs: number): Promise<void> {
  if (waitedMs < Math.min(config.retainMs, KEEP_STATE_MS)) return;
  if (!(await StateFolder.holdsRows(statePath(config, origin.name)))) return;
  const folder = await StateFolder.tryTake(statePath(config, origin.name));
  if (!folder) return;
  try {
    const lease = (await readHead(store, origin.name))?.head.lease;
    if (lease && lease.home !== folder.id) await folder.dropRows();
  } finally {
    await folder.release();
  }
}
