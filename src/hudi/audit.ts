import { mapConcurrently } from '../concurrency.js';
import { DamagedFile, MissingFile } from './damage.js';
import { type FileGroupId, parseDataFilePath, type TimelineEntry } from './file-names.js';
import { groupKey, type HudiTable } from './table.js';

export interface BrokenGroup {
  readonly id: FileGroupId;
  readonly damage: DamagedFile;
}

interface WrittenFile {
  readonly path: string;
  readonly fileSizeInBytes: number;
}

const COMMIT_BYTES_PER_GROUP = 1000;

/**
 * Holds the listing against the timeline, for damage that reading cannot show: a slice's last log is gone, or a base
 * file has no commit and would come to life once the timeline has moved past it. Gives live groups, by `groupKey`.
 */
export async function findBrokenGroups(table: HudiTable, asOf = table.lastInstant): Promise<Map<string, BrokenGroup>> {
  const broken = new Map<string, BrokenGroup>();
  if (!asOf) return broken;
  const isCommitted = table.committedBy(asOf);
  const groups = new Map(table.groups.map((group) => [groupKey(group), group]));
  const note = ({ partition, fileId }: FileGroupId, damage: DamagedFile): void =>
    void broken.set(groupKey({ partition, fileId }), { id: { partition, fileId }, damage });

  for (const group of groups.values()) {
    const orphan = group.files.find((it) => it.version === 0 && it.baseInstant <= asOf && !isCommitted(it.baseInstant));
    if (orphan) note(group, new DamagedFile(orphan.key, 'belongs to no commit'));
  }
  const replaced = new Set<string>();
  const commits = table.timeline.filter(({ instant }) => instant <= asOf);
  const check = async (entry: TimelineEntry): Promise<void> => {
    const { written, retired } = await readFiles(table, entry);
    for (const key of retired) replaced.add(key);
    for (const { path, fileSizeInBytes } of written) {
      const name = parseDataFilePath(path)!;
      const key = table.keyOf(path);
      const files = groups.get(groupKey(name))?.files ?? [];
      const isReplaced = files.some(
        (it) => it.version === 0 && it.baseInstant > name.baseInstant && isCommitted(it.baseInstant),
      );
      const size = files.find((it) => it.key === key)?.size;
      if (isReplaced || size === fileSizeInBytes) continue;
      const sizes = `has ${size} bytes, where its commit wrote ${fileSizeInBytes}`;
      note(name, size === undefined ? new MissingFile(key) : new DamagedFile(key, sizes));
    }
  };
  await mapConcurrently(commits, check, () => groups.size * COMMIT_BYTES_PER_GROUP);
  for (const key of replaced) broken.delete(key);
  return broken;
}

/** Nothing for a commit that was archived meanwhile, or that cannot be read: no snapshot of the table depends on it. */
async function readFiles(
  table: HudiTable,
  entry: TimelineEntry,
): Promise<{ written: WrittenFile[]; retired: string[] }> {
  const commit: {
    readonly partitionToWriteStats?: Record<string, WrittenFile[]>;
    readonly partitionToReplaceFileIds?: Readonly<Record<string, readonly string[]>>;
  } = await table.readCommit(entry).catch((error: unknown) => {
    if (error instanceof DamagedFile) return {};
    throw error;
  });
  return {
    written: Object.values(commit.partitionToWriteStats ?? {}).flat(),
    retired: Object.entries(commit.partitionToReplaceFileIds ?? {}).flatMap(([partition, fileIds]) =>
      fileIds.map((fileId) => groupKey({ partition, fileId })),
    ),
  };
}
