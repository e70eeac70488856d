import { randomUUID } from 'node:crypto';
import { controlPrefix, readHead } from '../commit/head.js';
import { StateFolder } from '../state/folder.js';
import { probeConditionalWrites } from '../storage/probe.js';
import { type Context, statePath } from './context.js';
import { inspect } from './inspect.js';

/** A shorter wait may be for a command, after which the state is still good. */
const KEEP_STATE_MS = 600_000;

/** A standby must not find out that its config is wrong on the night that it is needed. */
export async function checkStandby(context: Context): Promise<void> {
  await probeConditionalWrites(context.store, `${controlPrefix(context.config.name)}probe-${randomUUID()}`);
  await inspect(context, ({ blueprint }) => context.events.emit('planned', blueprint));
}

/** The state of a former writer is of no more use, and would keep rows that have been deleted since. */
export async function shedState({ config, store }: Context, waitedMs: number): Promise<void> {
  if (waitedMs < Math.min(config.retainMs, KEEP_STATE_MS)) return;
  if (!(await StateFolder.holdsRows(statePath(config)))) return;
  const folder = await StateFolder.tryTake(statePath(config));
  if (!folder) return;
  try {
    const lease = (await readHead(store, config.name))?.head.lease;
    if (lease && lease.home !== folder.id) await folder.dropRows();
  } finally {
    await folder.release();
  }
}
