import { randomUUID } from 'node:crypto';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { mapConcurrently } from '../concurrency.js';
import type { Database } from '../duckdb/database.js';
import { identifier, identifiers, listLiteral, literal } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { META_COLUMNS } from './columns.js';
import { MissingFile } from './damage.js';
import { dataFilePath } from './file-names.js';
import type { Instant } from './instant.js';
import { parseLogFile } from './log-block.js';
import { PAYLOAD_CLASS } from './properties.js';
import type { DataFile, FileSlice, HudiTable } from './table.js';

export interface ReadOptions {
  /** Leave out later log blocks. Pass the slices of the same instant. */
  readonly asOf?: Instant | undefined;
  /** Only rows last changed after this instant. */
  readonly since?: Instant | undefined;
  /** Base files alone. */
  readonly readOptimized?: boolean | undefined;
}

/** Merged rows, backed by local copies of the files until they are released. */
export interface MergedRows {
  /** A SELECT of the meta columns, the table's columns and `_lj_slice`, the index of the row's slice. */
  readonly sql: string;
  /** The local files that `sql` reads, each with the lake file that it came from. */
  readonly parquetFiles: readonly { readonly file: string; readonly key: string }[];
  release(): Promise<void>;
}

/**
 * A local Parquet file, or a JSON list of deleted keys. Its name, `<slice>-<file>-<block>-<name in the lake>`, tells
 * SQL where it belongs in the merge, and tells the user which file is meant if DuckDB finds it damaged.
 */
interface Part {
  readonly kind: 'base' | 'data' | 'delete';
  readonly file: string;
  readonly key: string;
  readonly instant: string;
}

/** Fetches slices and merges each base file with its logs: the last entry for a key decides. */
export async function readSlices(
  db: Database,
  table: HudiTable,
  slices: readonly FileSlice[],
  options: ReadOptions = {},
): Promise<MergedRows> {
  const folder = await mkdtemp(join(db.scratch, 'read-'));
  const latest = identifier(`latest_${randomUUID()}`);
  const release = async (): Promise<void> => {
    await db.run(`drop table if exists ${latest}`);
    await rm(folder, { recursive: true });
  };
  try {
    const parts = await fetchParts(table, slices, options, folder);
    const [bases, data, deletes] = ['base', 'data', 'delete'].map((kind) =>
      scanSql(
        table,
        parts.filter((part) => part.kind === kind),
      ),
    );
    let rows = bases;
    if (parts.some(({ kind }) => kind !== 'base')) {
      const entry = '_lj_slice, _hoodie_record_key';
      await db.run(`
        create temp table ${latest} as
        select ${entry}, max(_lj_order) as _lj_order
        from (select ${entry}, _lj_order from (${data}) union all select ${entry}, _lj_order from (${deletes}))
        group by all`);
      rows = `
        from (${bases}) anti join ${latest} using (${entry})
        union all
        from (${data}) semi join ${latest} using (${entry}, _lj_order)`;
    }
    const columns = identifiers([...META_COLUMNS, ...table.columns.map(({ name }) => name)]);
    const filter = options.since ? `where _hoodie_commit_time > ${literal(options.since)}` : '';
    const parquetFiles = parts.filter(({ kind }) => kind !== 'delete');
    return { sql: `select ${columns}, _lj_slice from (${rows}) ${filter}`, parquetFiles, release };
  } catch (error) {
    await release().catch(() => undefined);
    throw error;
  }
}

async function fetchParts(
  table: HudiTable,
  slices: readonly FileSlice[],
  { asOf, since, readOptimized }: ReadOptions,
  folder: string,
): Promise<Part[]> {
  const isCommitted = table.committedBy(asOf);
  const wanted = slices.flatMap(({ base, logs }, slice) => {
    if (!readOptimized) checkLogs(table, base, logs);
    const files = [...(base && base.baseInstant > (since ?? '') ? [base] : []), ...(readOptimized ? [] : logs)];
    return files.map((file) => ({ file, slice }));
  });
  const localFile = (index: number, block: number | 'log'): string => {
    const { file, slice } = wanted[index]!;
    return join(folder, `${slice}-${index}-${block}-${posix.basename(file.key).replace(/[^\w.-]/g, '_')}`);
  };
  await mapConcurrently(wanted, async ({ file }, index) => {
    const found = await table.store.download(file.key, localFile(index, file.version === 0 ? 0 : 'log'));
    if (!found) throw new MissingFile(file.key);
  });

  const parts: Part[] = [];
  const rolledBack = new Set<string>();
  for (const [index, { file }] of wanted.entries()) {
    if (file.version === 0) {
      parts.push({ kind: 'base', file: localFile(index, 0), key: file.key, instant: file.baseInstant });
      continue;
    }
    // One log at a time, since each is held in memory whole.
    const blocks = parseLogFile(await readFile(localFile(index, 'log')), file.key);
    for (const [number, block] of blocks.entries()) {
      if (block.kind === 'rollback') {
        rolledBack.add(block.target);
      } else {
        parts.push({ kind: block.kind, file: localFile(index, number), key: file.key, instant: block.instant });
        await writeFile(localFile(index, number), block.kind === 'data' ? block.parquet : JSON.stringify(block.keys));
      }
    }
  }
  return parts.filter(({ instant }) => isCommitted(instant) && !rolledBack.has(instant));
}

function checkLogs(table: HudiTable, base: DataFile | undefined, logs: readonly DataFile[]): void {
  const payload = table.properties['hoodie.compaction.payload.class'] ?? PAYLOAD_CLASS;
  if (logs.length > 0 && payload !== PAYLOAD_CLASS) {
    throw new LakejoinError(
      'fatal',
      `The table ${table.name} merges its logs with ${payload}, and lakejoin only knows ${PAYLOAD_CLASS}.`,
      'Use --read-optimized, or read it with the engine that wrote it.',
    );
  }
  if (!table.properties['lakejoin.owner']) return;
  // Our slices have a base file and then logs 1, 2, 3 and so on.
  const gap = [base, ...logs].findIndex((file, index) => file?.version !== index);
  if (gap >= 0) throw new MissingFile(table.keyOf(dataFilePath({ ...logs.at(-1)!, version: gap })));
}

/** The rows of parts of one kind, with all the table's columns: those that a file lacks are null. */
function scanSql(table: HudiTable, parts: readonly Part[]): string {
  const columns = [...META_COLUMNS.map((name) => ({ name, type: 'VARCHAR' })), ...table.columns];
  const nulls = columns.map(({ name, type }) => `null::${type} as ${identifier(name)}`).join(', ');
  const none = `select ${nulls}, 0 as _lj_slice, 0 as _lj_order where false`;
  if (parts.length === 0) return none;
  const files = listLiteral(parts.map(({ file }) => file));
  const options = `filename = '_lj_file', hive_partitioning = false`;
  const field = (index: number): string => `split_part(parse_filename(_lj_file), '-', ${index})::integer`;
  const origin = `${field(1)} as _lj_slice, (${field(2)}::bigint << 32) + ${field(3)} as _lj_order`;
  if (parts[0]!.kind === 'delete') {
    return `
      select _hoodie_record_key, ${origin}
      from read_json(${files}, format = 'array', records = false, columns = {_hoodie_record_key: 'varchar'}, ${options})`;
  }
  const casts = columns.map(({ name, type }) => `cast(${identifier(name)} as ${type}) as ${identifier(name)}`);
  return `
    select ${casts.join(', ')}, _lj_slice, _lj_order
    from (${none} union all by name
          select *, ${origin} from read_parquet(${files}, union_by_name = true, ${options}))`;
}
