import { posix } from 'node:path';
import { type Action, type DataFileName, dataFileName, dataFilePath, type FileGroupId } from './file-names.js';

/** One data file of a commit. */
export interface WriteStat {
  readonly file: DataFileName;
  readonly bytes: number;
  readonly inserts: number;
  readonly updates: number;
  readonly deletes: number;
  /** The slice that a log extends or a compaction replaces, by its files' paths. */
  readonly previous?: { readonly baseInstant: string; readonly base?: string; readonly logs: readonly string[] };
}

export interface CommitMetadata {
  readonly extraMetadata?: Readonly<Record<string, string | undefined>>;
  readonly partitionToReplaceFileIds?: Readonly<Record<string, readonly string[]>>;
}

const OPERATIONS = { deltacommit: 'UPSERT', commit: 'COMPACT', replacecommit: 'INSERT_OVERWRITE' } as const;

export function formatCommitMetadata(
  action: Action,
  stats: readonly WriteStat[],
  retired: readonly FileGroupId[],
  extraMetadata: Readonly<Record<string, string>>,
): string {
  const partitionToWriteStats: Record<string, object[]> = {};
  for (const stat of stats) (partitionToWriteStats[stat.file.partition] ??= []).push(statJson(stat));
  const partitionToReplaceFileIds: Record<string, string[]> = {};
  for (const { partition, fileId } of retired) (partitionToReplaceFileIds[partition] ??= []).push(fileId);
  return JSON.stringify({
    partitionToWriteStats,
    compacted: action === 'commit',
    extraMetadata,
    operationType: OPERATIONS[action],
    ...(action === 'replacecommit' && { partitionToReplaceFileIds }),
  });
}

export function parseCommitMetadata(body: Buffer): CommitMetadata {
  return JSON.parse(body.toString() || '{}') as CommitMetadata;
}

/** Incremental readers take paths and sizes from here, not from a listing, so both must be exact. */
function statJson({ file, bytes, inserts, updates, deletes, previous }: WriteStat): object {
  return {
    fileId: file.fileId,
    path: dataFilePath(file),
    partitionPath: file.partition,
    prevCommit: previous?.baseInstant ?? 'null',
    numWrites: inserts + updates,
    numInserts: inserts,
    numUpdateWrites: updates,
    numDeletes: deletes,
    totalWriteBytes: bytes,
    totalWriteErrors: 0,
    fileSizeInBytes: bytes,
    ...(file.version > 0 && {
      logVersion: file.version,
      logOffset: 0,
      baseFile: posix.basename(previous?.base ?? ''),
      logFiles: [...(previous?.logs ?? []).map((path) => posix.basename(path)), dataFileName(file)],
    }),
  };
}
