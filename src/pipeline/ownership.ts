/**
 * Which lake the slot belongs to. The comment of our own publication says so. With `source.publication` we may create
 * nothing in Postgres but the slot, so the lake records a claim before it makes one.
 */
import { controlPrefix } from '../commit/head.js';
import type { Config } from '../config/config.js';
import { LakejoinError } from '../errors.js';
import type { Connection } from '../postgres/connection.js';
import { parseLsn } from '../postgres/lsn.js';
import {
  dropPublication,
  foreignDatabase,
  foreignOwnership,
  type Publication,
  readPublication,
} from '../postgres/publication.js';
import { dropSlot, readSlot } from '../postgres/slot.js';
import type { Store } from '../storage/store.js';
import { type Context, slotName } from './context.js';
import type { Progress } from './progress.js';

const CLAIM_FORMAT = 1;

type Place = Pick<Context, 'config' | 'store'>;

/** What the head says. A lake that has none has no id yet. */
export interface Claimant {
  readonly pipeline: string | undefined;
  readonly progress: Progress | null;
}

/** The publication with the slot's name, unless the config says that someone else keeps that one. */
export async function ownPublication(sql: Connection, config: Config): Promise<Publication | undefined> {
  const name = slotName(config);
  return config.source.publication === name ? undefined : readPublication(sql, name);
}

export function claimSlot(store: Store, config: Config, pipeline: string): Promise<void> {
  return store.put(claimKey(config), Buffer.from(claimOf(pipeline)));
}

function claimOf(pipeline: string): string {
  return JSON.stringify({ format: CLAIM_FORMAT, pipeline });
}

/** Whether there is a record that the slot is this lake's. */
export async function holdsSlot(sql: Connection, { config, store }: Place, lake: Claimant): Promise<boolean> {
  const owner = (await ownPublication(sql, config))?.owner;
  if (owner && owner === lake.pipeline) return true;
  if (owner && !config.source.publication) return false;
  const claim = (await store.get(claimKey(config)))?.body.toString();
  return !!lake.pipeline && claim === claimOf(lake.pipeline) && (await slotStanding(sql, config, lake)) !== 'taken';
}

/** Refuses a slot or a publication that another lake may be using. */
export async function checkOwnership(
  sql: Connection,
  place: Place,
  lake: Claimant,
  isNewSource = false,
): Promise<void> {
  const { config } = place;
  const name = slotName(config);
  const [slot, publication] = [await readSlot(sql, name), await ownPublication(sql, config)];
  if (slot?.isInThisDatabase === false) throw foreignDatabase(name, slot.database);
  if (publication && !config.source.publication) {
    if (!publication.owner) throw handMade(name);
    if (publication.owner !== lake.pipeline) throw foreignOwnership(name);
    return;
  }
  if (!slot || (await holdsSlot(sql, place, lake))) return;
  if (!lake.progress || isNewSource || publication?.owner) throw foreignOwnership(name);
  // Our publication may have been dropped, and the record with it.
  const standing = await slotStanding(sql, config, lake);
  const hadPublication = !config.source.publication && !lake.progress.fingerprint.sharedPublication;
  if (standing === 'taken' || (standing === 'ahead' && !hadPublication)) throw foreignOwnership(name);
}

/** Drops the slot, and the publication if a lakejoin made it. Tells whether there was such a one. */
export async function dropSlotAndPublication(
  sql: Connection,
  { config, store }: Place,
): Promise<{ publication: boolean }> {
  const name = slotName(config);
  const publication = (await ownPublication(sql, config))?.owner !== undefined;
  await dropSlot(sql, name);
  await store.delete([claimKey(config)]);
  if (publication) await dropPublication(sql, name);
  return { publication };
}

/** We acknowledge only what the head has, so whoever reads a slot that is further on is another lake. */
async function slotStanding(sql: Connection, config: Config, lake: Claimant): Promise<'behind' | 'ahead' | 'taken'> {
  const slot = await readSlot(sql, slotName(config));
  if (slot?.confirmed === undefined) return 'ahead';
  if (lake.progress && slot.confirmed <= parseLsn(lake.progress.position)) return 'behind';
  return slot.isActive ? 'taken' : 'ahead';
}

function claimKey({ name }: Config): string {
  return `${controlPrefix(name)}slot-owner`;
}

function handMade(name: string): LakejoinError {
  return new LakejoinError(
    'fatal',
    `The publication ${name} exists already, and has no comment that says that lakejoin made it.`,
    `To use it as it is, set source.publication to ${name}. Otherwise drop it, or give this pipeline another name.`,
  );
}
