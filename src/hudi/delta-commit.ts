import { appendFileSync, closeSync, openSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from '../duckdb/database.js';
import { identifiers, listLiteral, literal } from '../duckdb/quote.js';
import { type ParquetInput, writeBaseFiles, writeParquetFiles } from './base-file.js';
import type { CommitDraft } from './commit-draft.js';
import { MissingFile } from './damage.js';
import { type DataFileName, dataFileName, dataFilePath, type FileGroupId } from './file-names.js';
import { recordKeySql } from './keys.js';
import { dataBlockFrame, deleteBlock } from './log-block.js';
import { SAFE_PAGE_VALUES, trimPadding } from './parquet-padding.js';
import { type FileSlice, groupKey } from './table.js';
import { passesOf } from './write-passes.js';

/** A file group that a commit writes to, with the number of rows of each kind. */
export interface GroupChange extends FileGroupId {
  readonly isNew: boolean;
  readonly inserts: number;
  readonly updates: number;
  readonly deletes: number;
}

export interface NetChanges {
  /**
   * A relation with one row per changed key: the table's columns, a distinct `_lj_number`, and two indexes into
   * `groups`, each of which may be null. The row is written to `_lj_target`, and its key deleted from `_lj_leaves`.
   */
  readonly relation: string;
  readonly groups: readonly GroupChange[];
  /** The size of a typical row. */
  readonly rowBytes: number;
}

/** A short base file is sure to need its padding trimmed, so it is not written with compression first. */
type FileKind = 'base' | 'short base' | 'log';

/** Every file lists all of an enum's values. */
const MAX_ENUM_VALUES = 256;
/** Bounds the keys that are JavaScript strings at one time. */
const KEYS_PER_DELETE_BLOCK = 250_000;

/** Writes a base file for each new group, since some readers drop a group without one, and a log for each other. */
export async function writeChanges(db: Database, draft: CommitDraft, changes: NetChanges): Promise<void> {
  const { table, instant } = draft;
  const slices = new Map(table.slices().map((slice) => [groupKey(slice), slice]));
  const targets = changes.groups.map((group) => {
    const slice = slices.get(groupKey(group));
    if (!group.isNew && !slice?.base) throw new MissingFile(`${table.keyOf(groupKey(group))}_*.parquet`);
    return { ...group, slice, kind: kindOf(group), file: nextFile(group, slice, draft) };
  });
  // A log that holds only deletes keeps this path.
  const paths = targets.map(({ fileId }) => join(draft.folder, `.${fileId}.log`));
  const add = (index: number): void => {
    const path = paths[index]!;
    const { file, slice, inserts, updates, deletes } = targets[index]!;
    const previous = slice?.base && {
      baseInstant: slice.base.baseInstant,
      base: dataFilePath(slice.base),
      logs: slice.logs.map(dataFilePath),
    };
    draft.add(path, { file, bytes: statSync(path).size, inserts, updates, deletes, previous });
  };
  const rowCounts = targets.map(({ inserts, updates }) => inserts + updates);
  const isNested = draft.columns.some(({ type }) => type.includes('STRUCT'));

  for await (const pass of passesOf(db, changes.relation, rowCounts, changes.rowBytes, isNested)) {
    for (const kind of ['base', 'short base', 'log'] as const) {
      const indexes = pass.targets.filter((index) => targets[index]!.kind === kind);
      if (indexes.length === 0) continue;
      const names = new Map(indexes.map((index) => [index, targets[index]!.file]));
      const input = parquetInput(draft, pass.relation, names, kind === 'log');
      const compression = kind === 'log' ? 'snappy' : 'uncompressed';
      const files = await (kind === 'base' ? writeBaseFiles(db, input) : writeParquetFiles(db, input, compression));
      for (const index of indexes) {
        const { path } = files.get(index)!;
        if (kind === 'short base') await trimPadding(path);
        if (kind === 'log') frameAsDataBlock(path, draft);
        paths[index] = path;
        if (targets[index]!.deletes === 0) add(index);
      }
    }
  }

  // Last, so that the keys' strings are not in memory while the rows are sorted.
  if (!targets.some(({ deletes }) => deletes > 0)) return;
  for await (const [index, keys] of deletedKeys(db, draft, changes)) {
    appendFileSync(paths[index]!, deleteBlock(instant, draft.fileSchema, targets[index]!.partition, keys));
  }
  for (const [index, { deletes }] of targets.entries()) if (deletes > 0) add(index);
}

/** The rows of some targets, with Hudi's meta columns. */
function parquetInput(
  draft: CommitDraft,
  relation: string,
  files: ReadonlyMap<number, DataFileName>,
  isLog: boolean,
): ParquetInput {
  const { instant, columns, fileSchema: schema, folder } = draft;
  const targets = [...files.keys()];
  const first = targets[0]!;
  const slots = Array.from({ length: targets.at(-1)! - first + 1 }, (_, at) => files.get(first + at));
  const slot = `[_lj_target - ${first} + 1]`;
  const pick = (textOf: (file: DataFileName) => string, asEnum = false): string => {
    const texts = Array.from(files.values(), textOf);
    if (texts.length === 1) return literal(texts[0]!);
    const list = listLiteral(slots.map((file) => (file ? textOf(file) : texts[0]!)));
    return `(${list}${asEnum ? `::enum(${texts.map(literal).join(', ')})[]` : ''})${slot}`;
  };
  // An enum is quicker to write than a long text, but in an encoding that old readers of plain Parquet refuse.
  const fileName = isLog ? pick(({ fileId }) => fileId, files.size <= MAX_ENUM_VALUES) : pick(dataFileName);
  const serial = `${literal(`${instant}_0_`)} || _lj_number`;
  // Hudi's own writers make up the keys of a table without any in the same way.
  const key = draft.definition.key.length > 0 ? keySql(draft) : serial;
  const sql = `
    select ${literal(instant)} as _hoodie_commit_time,
           ${serial} as _hoodie_commit_seqno,
           ${key} as _hoodie_record_key,
           ${pick(({ partition }) => partition)} as _hoodie_partition_path,
           ${fileName} as _hoodie_file_name,
           ${identifiers(columns.map(({ name }) => name))},
           _lj_target as _lj_file
    from ${relation} where _lj_target >= ${first} and [${slots.map(Boolean).join(',')}]${slot}`;
  return { sql, schema, folder, only: files.size === 1 ? first : undefined };
}

function kindOf({ isNew, inserts, updates }: GroupChange): FileKind {
  if (!isNew) return 'log';
  return inserts + updates < SAFE_PAGE_VALUES ? 'short base' : 'base';
}

/** Turns a Parquet file into a log in place, since creating a file costs more than filling it. */
function frameAsDataBlock(path: string, { instant, fileSchema }: CommitDraft): void {
  const parquet = readFileSync(path);
  const { head, tail } = dataBlockFrame(instant, fileSchema, parquet.length);
  const descriptor = openSync(path, 'r+');
  try {
    for (const piece of [head, parquet, tail]) writeFileSync(descriptor, piece);
  } finally {
    closeSync(descriptor);
  }
}

function nextFile({ partition, fileId }: FileGroupId, slice: FileSlice | undefined, draft: CommitDraft): DataFileName {
  const last = slice?.logs.at(-1) ?? slice?.base;
  return { partition, fileId, baseInstant: last?.baseInstant ?? draft.instant, version: last ? last.version + 1 : 0 };
}

function keySql({ definition, columns }: CommitDraft): string {
  return recordKeySql(definition.key.map((key) => columns.find(({ name }) => name === key)!));
}

async function* deletedKeys(db: Database, draft: CommitDraft, changes: NetChanges): AsyncGenerator<[number, string[]]> {
  const result = await db.connection.run(`
    select _lj_leaves, to_json(list(${keySql(draft)}))::varchar
    from ${changes.relation} where _lj_leaves is not null
    group by _lj_leaves, _lj_number // ${KEYS_PER_DELETE_BLOCK}`);
  for await (const chunk of result) {
    for (let row = 0; row < chunk.rowCount; row++) {
      const [group, keys] = chunk.getRowValues(row);
      yield [Number(group), JSON.parse(String(keys)) as string[]];
    }
  }
}
