/** A job's table has no standing writer. Whoever has something to do there takes a turn with the lease. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LeaseLost, probeKey } from '../../commit/head.js';
import type { Writer } from '../../commit/writer.js';
import { ReloadNeeded } from '../../errors.js';
import type { Host } from '../../host.js';
import { createLakeContext, type LakeContext } from '../../pipeline/context.js';
import { Lake } from '../../pipeline/lake.js';
import { probeConditionalWrites } from '../../storage/probe.js';
import type { Store } from '../../storage/store.js';
import { type OutputProgress, outputHeadName, readOutputHead, refuseNewerFormat } from './ledger.js';

export type OutputContext = LakeContext<OutputProgress>;
export type OutputLake = Lake<OutputProgress>;

export interface TurnOptions {
  /** Take the table even if it does not end where the head says. */
  readonly adopts?: boolean | undefined;
  /** How long to wait for the lease. By default, until the process must stop. */
  readonly patienceMs?: number;
}

const POLL_MS = 250;
/** A process that loses the lease more often than this is too slow to keep it. */
const MAX_RESTARTS = 3;

const probed = new WeakSet<Store>();

export function createOutputContext({ config, log, stop }: Host, store: Store, table: string): OutputContext {
  return createLakeContext<OutputProgress>(
    { config, log, stop, store },
    {
      name: outputHeadName(config, table),
      tables: [table],
      unrecorded: { problem: 'its head does not know it', remedy: 'Delete the head, which is then made anew.' },
      markOf: ({ last: { job, start, end }, watermark }) => ({
        position: `${job}:${new Date(start).toISOString()}/${new Date(end).toISOString()}`,
        watermark,
      }),
      reloadNeeded: (reason) => new ReloadNeeded('unavailable', `${table}: ${reason}.`, 'Run the job again.'),
    },
  );
}

/**
 * Runs the work as the table's writer, once what the last one decided is finished. The work starts again if the lease
 * is lost. Undefined if patience ran out.
 */
export async function takeTurn<Result>(
  context: OutputContext,
  { adopts = false, patienceMs = Infinity }: TurnOptions,
  work: (lake: OutputLake) => Promise<Result>,
): Promise<Result | undefined> {
  const { config, store, origin } = context;
  const table = origin.tables[0]!;
  await readOutputHead(store, config, table);
  if (!probed.has(store)) await probeConditionalWrites(store, probeKey(origin.name));
  probed.add(store);
  for (let restarts = 0; ; restarts++) {
    const writer = await acquire(context, patienceMs);
    if (!writer) return undefined;
    try {
      refuseNewerFormat(writer.progress, table);
      await writer.recover();
      const lake = new Lake(context, writer);
      // Its files say whose they are, so a table can do without the head that it has lost.
      await lake.open(adopts || !writer.progress ? [table] : []);
      return await work(lake);
    } catch (error) {
      // A writer that was paused sees its successor's work as a stranger's.
      const verdict = await writer.save().catch((failure: unknown) => failure);
      if (!(verdict instanceof LeaseLost) || restarts >= MAX_RESTARTS) throw error;
    } finally {
      // If this fails, the lease runs out.
      await writer.release().catch(() => undefined);
    }
  }
}

async function acquire(context: OutputContext, patienceMs: number): Promise<Writer<OutputProgress> | undefined> {
  const { candidate, origin, log, stop } = context;
  const deadline = performance.now() + patienceMs;
  for (let waits = 0; performance.now() < deadline; waits++) {
    stop.throwIfAborted();
    // There is no state folder whose lock could prove the last holder dead.
    const writer = await candidate.tryAcquire(randomUUID());
    if (writer) return writer;
    if (waits === 4) log.info({ table: origin.tables[0] }, 'Waiting for another process to finish with the table');
    await sleep(POLL_MS * Math.min(waits + 1, 4), undefined, { signal: stop }).catch(() => undefined);
  }
  return undefined;
}
