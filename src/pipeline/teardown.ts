import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_MS } from '../commit/candidate.js';
import { LakejoinError } from '../errors.js';
import { Connection } from '../postgres/connection.js';
import { foreignDatabase } from '../postgres/publication.js';
import { readSlot } from '../postgres/slot.js';
import { discardState } from '../state/state-file.js';
import { type Context, slotName } from './context.js';
import { fence } from './fence.js';
import { dropSlotAndPublication, holdsSlot } from './ownership.js';
import type { Progress } from './progress.js';
import { Session } from './session.js';

const POLL_MS = 500;

/** Drops the slot, a publication that lakejoin made, and the local state. Gives what it dropped on the server. */
export async function teardown(context: Context): Promise<{ slot: boolean; publication: boolean }> {
  // Long enough for the lease of a writer that died to run out.
  const deadline = performance.now() + LEASE_MS + 4 * POLL_MS;
  do {
    const done = await Session.attempt(context, dropAll);
    if (done) return done.result;
    await sleep(POLL_MS);
    context.stop.throwIfAborted();
  } while (performance.now() < deadline);
  throw new LakejoinError('fatal', `The pipeline ${context.config.name} is running.`, 'Stop it first.');
}

async function dropAll({
  context,
  writer,
  folder,
  ended,
}: Session<Progress>): Promise<{ slot: boolean; publication: boolean }> {
  const { config } = context;
  const name = slotName(config);
  await writer.recover();
  const sql = await Connection.open({ url: config.source.postgres(), signal: ended });
  await fence(sql, writer);
  const slot = await readSlot(sql, name);
  if (slot?.isInThisDatabase === false) throw foreignDatabase(name, slot.database);
  if (slot?.isActive && !(await holdsSlot(sql, context, writer))) {
    throw new LakejoinError(
      'fatal',
      `The slot ${name} is in use by another pipeline.`,
      "Stop that pipeline, and run `lakejoin teardown` with that pipeline's config.",
    );
  }
  const { publication } = await dropSlotAndPublication(sql, context);
  await sql.close();
  await discardState(folder.path);
  await rm(folder.outbox, { recursive: true, force: true });
  return { slot: slot !== undefined, publication };
}
