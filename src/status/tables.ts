import { sliceBytes, slicesToCompact } from '../hudi/compaction.js';
import type { FileSlice, HudiTable } from '../hudi/table.js';
import { instantOf, type LakeProgress, rowsOf } from '../pipeline/lake-progress.js';
import type { FileGroupState } from '../sink/file-groups.js';
import type { TopicStatus } from './topics.js';

/** The files that a reader of the newest commit needs. */
export interface FileCounts {
  readonly files: number;
  readonly bytes: number;
  /** The compaction debt: what readers must merge into the base files. */
  readonly logs: number;
  readonly logBytes: number;
}

export interface TableFiles extends FileCounts {
  readonly partitions: number;
  /** The file groups whose logs are so many or so large that they are due for compaction. */
  readonly dueGroups: number;
  /** With the replaced files that `retain` keeps. */
  readonly storedBytes: number;
}

export interface TableStatus {
  readonly name: string;
  /** Of the newest commit. */
  readonly instant: string | null;
  readonly rows: number | null;
  /** Null if it is not in storage, or has not been listed. */
  readonly storage: TableFiles | null;
  /** Only a table that has begun to read a topic has it. */
  readonly topic?: TopicStatus;
}

/** A partition's name is a value of its rows, so it goes by one of its file groups instead. */
export interface PartitionStatus extends FileCounts {
  readonly fileId: string;
  readonly groups: number;
  readonly rows: number | null;
}

/** The service's tables seldom change between two scrapes. */
const counted = new WeakMap<HudiTable, { readonly version: string; readonly files: TableFiles }>();

export function tableStatus(name: string, progress: LakeProgress | null, table: HudiTable | undefined): TableStatus {
  return {
    name,
    instant: table?.lastInstant ?? (instantOf(progress, name) || null),
    rows: rowsOf(progress, name) ?? null,
    storage: table?.lastInstant ? tableFiles(table) : null,
  };
}

/** Largest first. */
export function partitionsOf(table: HudiTable, groups: readonly FileGroupState[]): PartitionStatus[] {
  const rows = new Map(groups.map(({ fileId, rows }) => [fileId, rows]));
  const partitions = new Map<string, FileSlice[]>();
  for (const slice of table.slices())
    partitions.set(slice.partition, [...(partitions.get(slice.partition) ?? []), slice]);
  return Array.from(partitions.values(), (slices) => ({
    ...countFiles(slices),
    fileId: slices[0]!.fileId,
    groups: slices.length,
    rows: groups.length > 0 ? sum(slices, ({ fileId }) => rows.get(fileId) ?? 0) : null,
  })).sort((a, b) => b.bytes - a.bytes || a.fileId.localeCompare(b.fileId));
}

function tableFiles(table: HudiTable): TableFiles {
  const version = `${table.lastInstant} ${sum(table.groups, ({ files }) => files.length)}`;
  const known = counted.get(table);
  if (known?.version === version) return known.files;
  const slices = table.slices();
  const files = {
    ...countFiles(slices),
    partitions: new Set(slices.map(({ partition }) => partition)).size,
    dueGroups: slicesToCompact(table, -Infinity).length,
    storedBytes: sum(table.groups, ({ files }) => sum(files, ({ size }) => size)),
  };
  counted.set(table, { version, files });
  return files;
}

function countFiles(slices: readonly FileSlice[]): FileCounts {
  const logs = slices.flatMap((slice) => slice.logs);
  return {
    files: slices.filter(({ base }) => base).length + logs.length,
    bytes: sum(slices, sliceBytes),
    logs: logs.length,
    logBytes: sum(logs, ({ size }) => size),
  };
}

export function sum<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}
