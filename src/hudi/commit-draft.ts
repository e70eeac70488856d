import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { formatSchema, nullableField } from './avro-schema.js';
import { META_COLUMNS, type StoredColumn } from './columns.js';
import { formatCommitMetadata, type WriteStat } from './commit-metadata.js';
import { type Action, dataFilePath, type FileGroupId, timelinePath } from './file-names.js';
import type { Instant } from './instant.js';
import {
  definitionOf,
  formatProperties,
  PARTITION_METADATA_NAME,
  type Properties,
  PROPERTIES_PATH,
  type TableDefinition,
} from './properties.js';
import type { HudiTable } from './table.js';

/** A local file and its place in storage. */
export interface LocalFile {
  readonly key: string;
  readonly file: string;
  readonly size: number;
}

/** A whole commit as local files. It happens when `completed` reaches storage, which must be after `files` do. */
export interface PreparedCommit {
  readonly table: HudiTable;
  readonly instant: Instant;
  readonly files: readonly LocalFile[];
  readonly completed: LocalFile;
  readonly stats: readonly WriteStat[];
  /** Brings the table in memory up to date, once the commit is published. */
  record(): void;
}

/** Collects the data files of one commit, then adds the files that describe them. */
export class CommitDraft {
  /** The schema of data files, which unlike the commit's has the meta columns. */
  readonly fileSchema: string;
  readonly definition: TableDefinition;
  /** Called with each data file, which is then finished. */
  onFile: (file: LocalFile) => void = () => undefined;
  readonly #files: LocalFile[] = [];
  readonly #stats: WriteStat[] = [];

  constructor(
    readonly table: HudiTable,
    readonly instant: Instant,
    readonly columns: readonly StoredColumn[],
    /** Where the local files go. The caller removes it. */
    readonly folder: string,
    /** Other properties than the table's need a commit that retires every file group. */
    readonly properties: Properties = table.properties,
  ) {
    this.definition = definitionOf(table.name, properties);
    const metaFields = META_COLUMNS.map((name) => nullableField(name, 'string'));
    this.fileSchema = formatSchema(table.name, [...metaFields, ...columns.map(({ field }) => field)]);
  }

  add(file: string, stat: WriteStat): void {
    this.#files.push({ key: this.table.keyOf(dataFilePath(stat.file)), file, size: stat.bytes });
    this.#stats.push(stat);
    this.onFile(this.#files.at(-1)!);
  }

  async finish(
    action: Action,
    retired: readonly FileGroupId[],
    metadata: Readonly<Record<string, string>>,
  ): Promise<PreparedCommit> {
    const { table, instant, columns } = this;
    const files = [...this.#files];
    const properties = formatProperties(this.properties);
    if (!table.lastInstant || properties !== formatProperties(table.properties))
      files.push(await this.#save(PROPERTIES_PATH, properties));
    const partitions = new Set(this.#stats.map(({ file }) => file.partition).filter((it) => !table.hasPartition(it)));
    if (partitions.size > 0) {
      const text = formatProperties({ commitTime: instant, partitionDepth: `${this.definition.partitionBy.length}` });
      const marker = await this.#save(PARTITION_METADATA_NAME, text);
      for (const it of partitions) files.push({ ...marker, key: table.keyOf(posix.join(it, PARTITION_METADATA_NAME)) });
    }
    const schema = formatSchema(
      table.name,
      columns.map(({ field }) => field),
    );
    const json = formatCommitMetadata(action, this.#stats, retired, { schema, ...metadata });
    const completed = await this.#save(timelinePath({ instant, action }), json);
    const record = (): void => {
      table.add(files.map(({ key, size }) => ({ key, size, modified: Date.now() })));
      table.retire(retired, instant);
      table.timeline.push({ instant, action });
      table.columns = columns;
      table.properties = this.properties;
    };
    return { table, instant, files, completed, stats: this.#stats, record };
  }

  async #save(path: string, text: string): Promise<LocalFile> {
    const file = join(this.folder, randomUUID());
    await writeFile(file, text);
    return { key: this.table.keyOf(path), file, size: Buffer.byteLength(text) };
  }
}
