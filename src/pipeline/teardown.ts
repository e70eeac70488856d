import { LakejoinError } from '../errors.js';
import { Connection } from '../postgres/connection.js';
import { foreignDatabase } from '../postgres/publication.js';
import { readSlot } from '../postgres/slot.js';
import { type Context, slotName } from './context.js';
import { whileStopped } from './errands.js';
import { fence } from './fence.js';
import { dropSlotAndPublication, holdsSlot } from './ownership.js';
import type { Progress } from './progress.js';
import type { Session } from './session.js';

/** Drops the slot, a publication that lakejoin made, and the local state. Gives what it dropped on the server. */
export function teardown(context: Context): Promise<{ slot: boolean; publication: boolean }> {
  return whileStopped(context, dropAll);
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
  await folder.dropRows();
  return { slot: slot !== undefined, publication };
}
