import { isDeepStrictEqual } from 'node:util';
import type { Column, PartitionInput, Table, TableInput } from '../packages/glue.js';
import { type Entry, valuesOf } from './entries.js';
import type { GlueDatabase } from './glue-database.js';
import {
  isPartitionCurrent,
  isTableCurrent,
  locationOf,
  partitionInput,
  refuseForeignTable,
  tableInput,
} from './glue-table.js';

/** What Glue was made to hold. */
export interface Registered {
  readonly entry: Entry;
  /** Tells the table from one that was dropped and declared again. */
  readonly createdAt: Date | undefined;
  /** False if it held that already. */
  readonly isChanged: boolean;
}

interface PartitionChanges {
  readonly added: PartitionInput[];
  readonly updated: PartitionInput[];
  readonly removed: string[][];
}

/**
 * Makes Glue hold an entry. With `before`, it lists no partitions if it can help it. Wherever it stops, a call without
 * `before` finishes the work. `confirm` must throw if the entry may be out of date: it is called between reading Glue
 * and undoing what was read there, which may be the work of a later writer.
 */
export async function register(
  glue: GlueDatabase,
  entry: Entry,
  before: Registered | undefined,
  confirm: () => Promise<void>,
): Promise<Registered> {
  const existing = await glue.table(entry.name);
  if (existing) refuseForeignTable(glue.name, existing, entry.location);
  const input = tableInput(entry, existing);
  const isCurrent = existing !== undefined && isTableCurrent(existing, input);
  if (!isCurrent) await confirm();
  if (!existing) await glue.createTable(input);
  else if (!isCurrent) await updateTable(glue, existing, input);
  const createdAt = (existing ?? (await glue.table(entry.name)))?.CreateTime;
  if (entry.partitionKeys.length === 0) return { entry, createdAt, isChanged: !isCurrent };

  const apply = async ({ added, updated, removed }: PartitionChanges): Promise<boolean> => {
    if (updated.length + removed.length > 0) await confirm();
    const wereNew = await glue.createPartitions(entry.name, added);
    await glue.updatePartitions(entry.name, updated);
    await glue.deletePartitions(entry.name, removed);
    return wereNew;
  };
  if (before && isCurrent && isSameTable(before, entry, createdAt)) {
    // If not all were new, someone else has added a partition, which may point anywhere.
    if (await apply(changesSince(before.entry, entry, input))) return { entry, createdAt, isChanged: true };
  }
  const changes = await changesInGlue(glue, entry, input);
  await apply(changes);
  return { entry, createdAt, isChanged: !isCurrent || Object.values(changes).flat().length > 0 };
}

function isSameTable(before: Registered, entry: Entry, createdAt: Date | undefined): boolean {
  const butPartitions = (it: Entry): Entry => ({ ...it, partitions: [] });
  return isDeepStrictEqual([butPartitions(before.entry), before.createdAt], [butPartitions(entry), createdAt]);
}

/** The table is updated, not dropped, since grants and comments would go with it. */
async function updateTable(glue: GlueDatabase, existing: Table, input: TableInput): Promise<void> {
  const names = (keys: Column[] = []): string => keys.map(({ Name }) => Name?.toLowerCase()).join();
  if (existing.PartitionKeys?.length && names(existing.PartitionKeys) !== names(input.PartitionKeys)) {
    // Their values would be taken for those of the new keys.
    const outdated: string[][] = [];
    for await (const { Values } of glue.partitions(input.Name!)) outdated.push(Values!);
    await glue.deletePartitions(input.Name!, outdated);
  }
  await glue.updateTable(input, existing.VersionId);
}

function changesSince(before: Entry, entry: Entry, table: TableInput): PartitionChanges {
  const [had, has] = [new Set(before.partitions), new Set(entry.partitions)];
  return {
    added: entry.partitions.filter((path) => !had.has(path)).map((path) => partitionInput(entry, table, path)),
    updated: [],
    removed: before.partitions.filter((path) => !has.has(path)).map((path) => valuesOf(entry, path)),
  };
}

/** A partition with other values than ours and outside the table's folder is a user's, and stays. */
async function changesInGlue(glue: GlueDatabase, entry: Entry, table: TableInput): Promise<PartitionChanges> {
  const missing = new Map(entry.partitions.map((path) => [JSON.stringify(valuesOf(entry, path)), path]));
  const updated: PartitionInput[] = [];
  const removed: string[][] = [];
  const wanted = new Map(missing);
  for await (const partition of glue.partitions(entry.name)) {
    const values = JSON.stringify(partition.Values);
    const path = wanted.get(values);
    missing.delete(values);
    if (path !== undefined) {
      const input = partitionInput(entry, table, path, partition);
      if (!isPartitionCurrent(partition, input)) updated.push(input);
    } else if (locationOf(partition.StorageDescriptor).startsWith(`${entry.location}/`)) {
      removed.push(partition.Values!);
    }
  }
  return { added: [...missing.values()].map((path) => partitionInput(entry, table, path)), updated, removed };
}
