/** Gets rows back from the lake, for when it has the only copy. */
import type { Database } from '../duckdb/database.js';
import { identifiers } from '../duckdb/quote.js';
import { findBrokenGroups } from './audit.js';
import { firstRound } from './compaction.js';
import { asDamage, type DamagedFile } from './damage.js';
import type { FileGroupId } from './file-names.js';
import { readSlices } from './reader.js';
import { type DataFile, type FileSlice, groupKey, type HudiTable } from './table.js';

export interface WholeRowsOptions {
  /** By default all. */
  readonly groups?: readonly FileGroupId[];
  /** A condition on the table's columns, which must not be able to fail. */
  readonly where?: string;
}

/**
 * Reads a table's present rows into the new temporary table `into`: its own columns, and a distinct `_lj_row`. A damaged
 * file group gives what its readable files hold, which may be out of date. Gives the damage. Call it outside any
 * transaction.
 */
export async function readWholeRows(
  db: Database,
  table: HudiTable,
  into: string,
  { groups, where = 'true' }: WholeRowsOptions = {},
): Promise<DamagedFile[]> {
  let loaded = 0;
  const load = async (statement: string, slices: readonly FileSlice[], allowGaps = false): Promise<void> => {
    const rows = await readSlices(db, table, slices, { allowGaps });
    const columns = identifiers(table.columns.map(({ name }) => name));
    const select = `select ${columns}, ${loaded} + row_number() over () as _lj_row from (${rows.sql}) where ${where}`;
    loaded += await db.run(`${statement} ${select}`).finally(() => rows.release());
  };
  const wanted = groups && new Set(groups.map(groupKey));
  const isWanted = (id: FileGroupId): boolean => wanted?.has(groupKey(id)) ?? true;
  const broken = await findBrokenGroups(table);
  const sound = table.slices().filter((slice) => isWanted(slice) && !broken.has(groupKey(slice)));

  await load(`create temp table ${into} as`, []);
  const insert = `insert into ${into}`;
  const unreadable = await readInRounds(table, sound, (first, count) =>
    load(insert, sound.slice(first, first + count)),
  );
  const damaged = [
    ...[...broken.values()].filter(({ id }) => isWanted(id)),
    ...Array.from(unreadable, ([index, damage]) => ({ id: sound[index]!, damage })),
  ];
  for (const { id } of damaged) await load(insert, [await readablePart(db, table, id)], true);
  return damaged.map(({ damage }) => damage);
}

/** Loads slices a round at a time, which bounds the local copies. Gives those that cannot be read, by index. */
export async function readInRounds(
  table: HudiTable,
  slices: readonly FileSlice[],
  load: (first: number, count: number) => Promise<void>,
): Promise<Map<number, DamagedFile>> {
  const damaged = new Map<number, DamagedFile>();
  const add = async (first: number, count: number): Promise<void> => {
    try {
      await load(first, count);
    } catch (error) {
      const damage = asDamage(error, `${table.keyOf(groupKey(slices[first]!))}*`);
      if (count === 1) damaged.set(first, damage);
      else for (let index = first; index < first + count; index++) await add(index, 1);
    }
  };
  for (let first = 0, count: number; first < slices.length; first += count) {
    count = firstRound(slices.slice(first)).length;
    await add(first, count);
  }
  return damaged;
}

/** A group's newest readable base file, which may be one that compaction has replaced, and the readable logs since. */
async function readablePart(db: Database, table: HudiTable, { partition, fileId }: FileGroupId): Promise<FileSlice> {
  const files = table.groups.find((group) => group.partition === partition && group.fileId === fileId)?.files ?? [];
  const isCommitted = table.committedBy();
  const isReadable = async (file: DataFile): Promise<boolean> => {
    const alone = file.version === 0 ? { base: file, logs: [] } : { base: undefined, logs: [file] };
    try {
      const rows = await readSlices(db, table, [{ partition, fileId, ...alone }], { allowGaps: true });
      await db.run(`select max(hash(columns(*))) from (${rows.sql})`).finally(() => rows.release());
      return true;
    } catch (error) {
      asDamage(error, file.key);
      return false;
    }
  };
  const logs: DataFile[] = [];
  for (const file of files.toReversed()) {
    if ((file.version === 0 && !isCommitted(file.baseInstant)) || !(await isReadable(file))) continue;
    if (file.version === 0) return { partition, fileId, base: file, logs };
    logs.unshift(file);
  }
  return { partition, fileId, base: undefined, logs };
}
