import { posix } from 'node:path';
import { mapLightly } from '../concurrency.js';
import { messageOf } from '../errors.js';
import type { ListedObject, Store } from '../storage/store.js';
import { parseSchema } from './avro-schema.js';
import { columnOf, type StoredColumn } from './columns.js';
import { type CommitMetadata, parseCommitMetadata } from './commit-metadata.js';
import { DamagedFile, MissingFile } from './damage.js';
import {
  type DataFileName,
  type FileGroupId,
  parseDataFilePath,
  parseTimelinePath,
  TIMELINE_FOLDER,
  type TimelineEntry,
  timelinePath,
} from './file-names.js';
import type { Instant } from './instant.js';
import { isPartitionOf } from './keys.js';
import {
  definitionOf,
  PARTITION_METADATA_NAME,
  parseProperties,
  type Properties,
  PROPERTIES_PATH,
  type TableDefinition,
} from './properties.js';

export type DataFile = DataFileName & ListedObject;

export interface FileGroup extends FileGroupId {
  /** Oldest first: each base file, then its logs. */
  files: DataFile[];
  /** The replace commit that took the group out of the table. */
  retiredAt?: Instant;
}

/** What a reader merges for one file group. */
export interface FileSlice extends FileGroupId {
  readonly base: DataFile | undefined;
  readonly logs: readonly DataFile[];
}

/** A table's timeline and files as they were listed. The writer keeps its copy current with `add` and `forget`. */
export class HudiTable {
  /** Oldest first. Every instant here can be read: we archive before we clean. */
  timeline: TimelineEntry[] = [];
  /** The table's own columns, without the meta columns. */
  columns: readonly StoredColumn[] = [];
  readonly #groups = new Map<string, FileGroup>();
  readonly #partitions = new Set<string>();

  /** A table with nothing in storage yet. */
  constructor(
    readonly store: Store,
    readonly name: string,
    public properties: Properties,
  ) {}

  static async open(store: Store, name: string): Promise<HudiTable | undefined> {
    const properties = await store.get(`${name}/${PROPERTIES_PATH}`);
    if (!properties) return undefined;
    const table = new HudiTable(store, name, parseProperties(properties.body.toString()));
    // The timeline comes first, so that its files are all in place. Cleaning may spoil what was archived meanwhile.
    const timeline = await table.listTimeline();
    table.add(await store.list(`${name}/`));
    const first = (await table.listTimeline())[0]?.instant ?? '';
    table.timeline = timeline.filter(({ instant }) => instant >= first);
    // Without its replace commit, a retired group that we listed would look alive.
    const lostRetirement = timeline.some(({ instant, action }) => instant < first && action === 'replacecommit');
    if (lostRetirement || (timeline.length > 0 && table.timeline.length === 0)) return HudiTable.open(store, name);
    try {
      await table.#readCommits();
      return table;
    } catch (error) {
      if (error instanceof MissingFile && (await table.listTimeline())[0]?.instant !== first)
        return HudiTable.open(store, name);
      throw error;
    }
  }

  get definition(): TableDefinition {
    return definitionOf(this.name, this.properties);
  }

  /** Those that an earlier `partition_by` left behind. */
  get outdatedPartitions(): string[] {
    const { partitionBy } = this.definition;
    return [...this.#partitions].filter((partition) => !isPartitionOf(partitionBy, partition));
  }

  get firstInstant(): Instant | undefined {
    return this.timeline[0]?.instant;
  }

  get lastInstant(): Instant | undefined {
    return this.timeline.at(-1)?.instant;
  }

  get groups(): FileGroup[] {
    return [...this.#groups.values()];
  }

  keyOf(path: string): string {
    return `${this.name}/${path}`;
  }

  /** Whether the partition's folder has the marker file without which Java readers skip it. */
  hasPartition(partition: string): boolean {
    return this.#partitions.has(partition);
  }

  /** Hudi's rule: an instant counts if it completed, or if it is older than the timeline. */
  committedBy(asOf = this.lastInstant): (instant: string) => boolean {
    const completed = new Set<string>(this.timeline.map(({ instant }) => instant));
    const first = this.firstInstant ?? '';
    return (instant) => instant <= (asOf ?? '') && (instant < first || completed.has(instant));
  }

  /** The slices that make up the table at an instant. Their logs may hold later blocks too. */
  slices(asOf = this.lastInstant): FileSlice[] {
    if (!asOf) return [];
    const isCommitted = this.committedBy(asOf);
    return this.groups.flatMap(({ partition, fileId, files, retiredAt }) => {
      if (retiredAt && retiredAt <= asOf) return [];
      const base = files.findLast((file) => file.version === 0 && isCommitted(file.baseInstant));
      const logs = files.filter(
        (file) => file.version > 0 && file.baseInstant >= (base?.baseInstant ?? '') && file.baseInstant <= asOf,
      );
      return base || logs.length > 0 ? [{ partition, fileId, base, logs }] : [];
    });
  }

  /** Takes note of files in storage. */
  add(objects: readonly ListedObject[]): void {
    for (const object of objects) {
      const path = object.key.slice(this.name.length + 1);
      const name = parseDataFilePath(path);
      if (name) {
        const { files } = this.#group(name);
        const position = files.findLastIndex((file) => compareFiles(file, name) <= 0) + 1;
        files.splice(position, 0, { ...name, ...object });
      } else if (posix.basename(path) === PARTITION_METADATA_NAME) {
        this.#partitions.add(path.slice(0, Math.max(path.lastIndexOf('/'), 0)));
      }
    }
  }

  retire(groups: readonly FileGroupId[], instant: Instant): void {
    for (const id of groups) {
      const group = this.#groups.get(groupKey(id));
      if (group) group.retiredAt = instant;
    }
  }

  /** Takes note of data files that were deleted. */
  forget(deleted: readonly DataFile[]): void {
    for (const file of deleted) {
      const group = this.#group(file);
      group.files = group.files.filter((kept) => kept !== file);
      if (group.files.length === 0) this.#groups.delete(groupKey(group));
    }
  }

  forgetPartition(partition: string): void {
    this.#partitions.delete(partition);
  }

  async listTimeline(): Promise<TimelineEntry[]> {
    const objects = await this.store.list(this.keyOf(TIMELINE_FOLDER), { shallow: true });
    return objects.flatMap(({ key }) => parseTimelinePath(key.slice(this.name.length + 1)) ?? []);
  }

  #group({ partition, fileId }: FileGroupId): FileGroup {
    const key = groupKey({ partition, fileId });
    if (!this.#groups.has(key)) this.#groups.set(key, { partition, fileId, files: [] });
    return this.#groups.get(key)!;
  }

  async #readCommits(): Promise<void> {
    const replaceCommits = this.timeline.filter(({ action }) => action === 'replacecommit');
    await mapLightly(replaceCommits, async (entry) => {
      const { partitionToReplaceFileIds = {} } = await this.readCommit(entry);
      for (const [partition, fileIds] of Object.entries(partitionToReplaceFileIds)) {
        const groups = fileIds.map((fileId) => ({ partition, fileId }));
        this.retire(groups, entry.instant);
      }
    });
    for (const entry of this.timeline.toReversed()) {
      const schema = (await this.readCommit(entry)).extraMetadata?.schema;
      if (!schema) continue;
      this.columns = parseSchema(schema)
        .filter(({ name }) => !name.startsWith('_hoodie_'))
        .map(columnOf);
      return;
    }
  }

  async readCommit(entry: TimelineEntry): Promise<CommitMetadata> {
    const key = this.keyOf(timelinePath(entry));
    const object = await this.store.get(key);
    if (!object) throw new MissingFile(key);
    try {
      return parseCommitMetadata(object.body);
    } catch (cause) {
      throw new DamagedFile(key, `is not JSON: ${messageOf(cause)}`, { cause });
    }
  }
}

export function groupKey({ partition, fileId }: FileGroupId): string {
  return `${partition}/${fileId}`;
}

function compareFiles(a: DataFileName, b: DataFileName): number {
  if (a.baseInstant === b.baseInstant) return a.version - b.version;
  return a.baseInstant < b.baseInstant ? -1 : 1;
}
