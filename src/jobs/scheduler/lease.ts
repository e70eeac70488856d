import { DamagedHead, probeKey } from '../../commit/head.js';
import { LakejoinError } from '../../errors.js';
import { statePath } from '../../pipeline/context.js';
import { StateFolder } from '../../state/folder.js';
import { probeConditionalWrites } from '../../storage/probe.js';
import type { JobsContext } from './context.js';
import { Desk } from './desk.js';
import { schedulerName } from './records.js';

export const STANDBY_POLL_MS = 1000;

/** Finds at the start what would otherwise be found on the night that an alert is due, or that two processes run. */
export async function prepare({ config, store }: JobsContext): Promise<void> {
  config.alerts.webhook?.();
  config.alerts.email?.smtp();
  await probeConditionalWrites(store, probeKey(schedulerName(config)));
}

/** Does the work as the scheduler. False if another process is the scheduler. */
export async function withDesk(context: JobsContext, work: (desk: Desk) => Promise<void>): Promise<boolean> {
  const { config, candidate, activity } = context;
  const folder = await StateFolder.tryTake(statePath(config, schedulerName(config)));
  if (!folder) {
    await candidate.look();
    return false;
  }
  try {
    const writer = await candidate.tryAcquire(folder.id);
    if (!writer) return false;
    let desk: Desk | undefined;
    try {
      desk = new Desk(context, writer, folder.scratch);
      await desk.open();
      Object.assign(activity, { phase: 'streaming', error: undefined });
      await work(desk);
    } finally {
      desk?.close(undefined);
      await writer.release().catch(() => undefined);
      activity.records = undefined;
    }
    return true;
  } catch (cause) {
    if (!(cause instanceof DamagedHead)) throw cause;
    const remedy = 'Delete it. What is done stays done: only the history of runs and alerts is lost.';
    throw new LakejoinError('fatal', cause.message, remedy, { cause });
  } finally {
    await folder.release();
  }
}

/** Waits for all the loops. The first to fail closes the desk, which ends the others. */
export async function together(desk: Desk, loops: readonly Promise<unknown>[]): Promise<void> {
  await Promise.all(loops.map((loop) => loop.catch((error: unknown) => desk.close(error))));
  desk.closed.throwIfAborted();
}
