/** Opens tables, and refuses those that someone else has written. */
import { both } from '../concurrency.js';
import { LakejoinError } from '../errors.js';
import { DamagedFile } from '../hudi/damage.js';
import { TIMELINE_FOLDER } from '../hudi/file-names.js';
import type { Instant } from '../hudi/instant.js';
import { HudiTable } from '../hudi/table.js';
import type { Store } from '../storage/store.js';
import type { LakeContext } from './context.js';
import { instantOf, type LakeProgress } from './lake-progress.js';

const OWN_INSTANT = /^\d{14}\.(deltacommit|commit|replacecommit)$/;

/** A snapshot repairs data files, but needs a timeline that can be read. */
export async function openTable(store: Store, name: string): Promise<HudiTable | undefined> {
  try {
    return await HudiTable.open(store, name);
  } catch (cause) {
    if (!(cause instanceof DamagedFile)) throw cause;
    const remedy = `Restore that file, or delete the folder ${store.url}/${name} and run again to load the table anew.`;
    throw new LakejoinError('fatal', cause.message, remedy, { cause, summary: `The timeline of ${name} is damaged.` });
  }
}

/** Undefined if its folder is empty. One that is not as the head records it is refused, unless we may `adopt` it. */
export async function openOwnTable(
  { store, origin }: Pick<LakeContext, 'store' | 'origin'>,
  progress: LakeProgress | null,
  name: string,
  adopt: boolean,
): Promise<HudiTable | undefined> {
  const [table, instants] = await both(openTable(store, name), listInstants(store, name, undefined));
  if (!table) return refuseLeftovers(store, name);
  const recorded = instantOf(progress, name);
  // With Hudi 0.15, Spark's CREATE TABLE writes the properties again, without ours.
  const owner = table.properties['lakejoin.owner'] ?? (recorded && recorded === table.lastInstant ? origin.name : '');
  if (owner !== origin.name) throw foreign(store, name, describeOwner(owner, origin.name));
  if (!recorded && !adopt) {
    const { problem, remedy } = origin.unrecorded;
    throw new LakejoinError('fatal', `The table at ${store.url}/${name} exists, but ${problem}.`, remedy, {
      summary: `The table ${name} exists, but ${problem}.`,
    });
  }
  if (!table.lastInstant || (!adopt && table.lastInstant !== recorded)) {
    throw foreign(store, name, `ends at instant ${table.lastInstant ?? 'none'}, where lakejoin left it at ${recorded}`);
  }
  refuseForeignInstants(table, instants);
  return table;
}

/** Makes sure that a table in storage still ends where we left it. */
export async function refuseForeignWrites(table: HudiTable): Promise<void> {
  const { store, name, lastInstant } = table;
  if (lastInstant) refuseForeignInstants(table, await listInstants(store, name, lastInstant));
}

/** A head is named for its pipeline, and after a dot for its kind of source. */
function describeOwner(owner: string, ours: string): string {
  if (!owner) return 'belongs to another engine';
  const [pipeline] = owner.split('.');
  return pipeline === ours.split('.')[0]
    ? 'was made from another kind of source than the config now gives it'
    : `belongs to the pipeline ${pipeline}`;
}

/** The names on a table's timeline from an instant on, or all of them. */
async function listInstants(store: Store, table: string, from: Instant | undefined): Promise<string[]> {
  const folder = `${table}/${TIMELINE_FOLDER}`;
  const objects = await store.list(folder, { shallow: true, ...(from && { after: folder + from }) });
  return objects.map(({ key }) => key.slice(folder.length)).filter((name) => /^\d/.test(name));
}

function refuseForeignInstants({ store, name, lastInstant }: HudiTable, instants: readonly string[]): void {
  const stranger = instants.find((it) => !OWN_INSTANT.test(it) || it.slice(0, 14) > lastInstant!);
  if (stranger) throw foreign(store, name, `was written by someone else (${stranger})`);
  if (instants.length === 0) throw foreign(store, name, 'was deleted or rolled back by someone else');
}

async function refuseLeftovers(store: Store, name: string): Promise<undefined> {
  const [object] = await store.list(`${name}/`);
  if (object) throw foreign(store, name, `is not a Hudi table, but holds files such as ${object.key}`);
}

function foreign(store: Store, name: string, problem: string): LakejoinError {
  return new LakejoinError(
    'fatal',
    `The table at ${store.url}/${name} ${problem}.`,
    'Only lakejoin may write there. Move or delete that folder and run again, or give the table another name.',
    { summary: `The table ${name} is not as lakejoin left it.` },
  );
}
