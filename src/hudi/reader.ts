import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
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
  /** Merge the files that are given, though some of the slice's are missing. */
  readonly allowGaps?: boolean;
}

/** Merged rows, backed by local copies of the files until they are released. */
export interface MergedRows {
  /** A SELECT of the meta columns, the table's columns and `_lj_slice`, the index of the row's slice. */
  readonly sql: string;
  /** The same for some of the slices, which opens no file of the others. */
  sqlOf(slices: readonly number[]): string;
  release(): Promise<void>;
}

/**
 * A base file or a log's data block, as a local Parquet file. Its name, `<slice>-<order>-<name in the lake>`, tells
 * SQL where it belongs in the merge, and tells the user which file is meant if DuckDB finds it damaged.
 */
export interface Part {
  readonly file: string;
  readonly slice: number;
  readonly key: string;
  readonly size: number;
  readonly instant: string;
}

/** Local copies of some slices. */
export interface Fetched {
  readonly bases: Part[];
  readonly blocks: Part[];
  /** SQL for the keys of all delete blocks, if there are any. */
  readonly deletes: string | undefined;
}

/** Several logs up to this size are in memory at once. Larger ones wait on disk for their turn. */
const SMALL_LOG_BYTES = 2e6;
/** Each use of a file costs DuckDB an open, so data blocks up to this size in all are read once, into a table. */
const LOADED_BLOCK_BYTES = 24e6;

/** Fetches slices and merges each base file with its logs. */
export async function readSlices(
  db: Database,
  table: HudiTable,
  slices: readonly FileSlice[],
  options: ReadOptions = {},
): Promise<MergedRows> {
  const folder = await mkdtemp(join(db.scratch, 'read-'));
  const removeFolder = (): Promise<void> => rm(folder, { recursive: true });
  try {
    const rows = await mergeSlices(db, table, await fetchSlices(table, slices, options, folder), options.since);
    return { ...rows, release: () => rows.release().finally(removeFolder) };
  } catch (error) {
    await removeFolder().catch(() => undefined);
    throw error;
  }
}

/** The second half of `readSlices`: the last entry for a key decides. */
export async function mergeSlices(
  db: Database,
  table: HudiTable,
  { bases, blocks, deletes }: Fetched,
  since: Instant | undefined,
): Promise<MergedRows> {
  const latest = identifier(`latest_${randomUUID()}`);
  const loaded = identifier(`logged_${randomUUID()}`);
  const release = async (): Promise<void> => {
    await db.run(`drop table if exists ${latest}; drop table if exists ${loaded}`);
  };
  const hasLogs = blocks.length > 0 || deletes !== undefined;
  const isLoaded = blocks.reduce((sum, { size }) => sum + size, 0) <= LOADED_BLOCK_BYTES;
  const entry = '_lj_slice, _hoodie_record_key';
  if (hasLogs) {
    const logged = isLoaded ? `from ${loaded}` : scanSql(table, blocks);
    const entries = [logged, ...(deletes ? [deletes] : [])].map((sql) => `select ${entry}, _lj_order from (${sql})`);
    try {
      if (isLoaded) await db.run(`create temp table ${loaded} as ${scanSql(table, blocks)}`);
      await db.run(`
        create temp table ${latest} as
        select ${entry}, max(_lj_order) as _lj_order from (${entries.join(' union all ')}) group by all`);
    } catch (error) {
      await release().catch(() => undefined);
      throw error;
    }
  }
  const sqlOf = (slices?: readonly number[]): string => {
    const scan = (parts: Part[]): string =>
      scanSql(table, slices ? parts.filter(({ slice }) => slices.includes(slice)) : parts);
    const from = (name: string): string => `from ${name} ${slices ? `where _lj_slice in (${slices.join(', ')})` : ''}`;
    const merged = `
      from (${scan(bases)}) anti join (${from(latest)}) using (${entry})
      union all
      from (${isLoaded ? from(loaded) : scan(blocks)}) semi join (${from(latest)}) using (${entry}, _lj_order)`;
    const columns = identifiers([...META_COLUMNS, ...table.columns.map(({ name }) => name)]);
    const filter = since ? `where _hoodie_commit_time > ${literal(since)}` : '';
    return `select ${columns}, _lj_slice from (${hasLogs ? merged : scan(bases)}) ${filter}`;
  };
  return { sql: sqlOf(), sqlOf, release };
}

/** The first half of `readSlices`. The caller removes the folder. */
export async function fetchSlices(
  table: HudiTable,
  slices: readonly FileSlice[],
  { asOf, since, readOptimized, allowGaps }: ReadOptions,
  folder: string,
): Promise<Fetched> {
  const wanted = slices.flatMap(({ base, logs }, slice) => {
    if (!readOptimized && !allowGaps) checkLogs(table, base, logs);
    const files = [...(base && base.baseInstant > (since ?? '') ? [base] : []), ...(readOptimized ? [] : logs)];
    return files.map((file) => ({ file, slice }));
  });
  const isCommitted = table.committedBy(asOf);
  const bases: Part[] = [];
  const blocks: Part[] = [];
  const rolledBack = new Set<string>();
  // Creating a file costs more than filling it, so the keys of all delete blocks share one.
  const deletesFile = join(folder, 'deletes.json');
  let longestLine = 0;

  async function fetchFile({ file, slice }: (typeof wanted)[number], index: number): Promise<void> {
    const { key, size, version, baseInstant } = file;
    const orderOf = (block: number): number => index * 2 ** 24 + block;
    const localFile = (order: number | 'log'): string =>
      join(folder, `${slice}-${order}-${posix.basename(key).replace(/[^\w.-]/g, '_')}`);
    if (version === 0) {
      if (!(await table.store.download(key, localFile(0)))) throw new MissingFile(key);
      bases.push({ file: localFile(0), slice, key, size, instant: baseInstant });
      return;
    }
    const isSmall = size <= SMALL_LOG_BYTES;
    const small = isSmall ? (await table.store.get(key))?.body : undefined;
    if (isSmall ? !small : !(await table.store.download(key, localFile('log')))) throw new MissingFile(key);
    // Nothing below waits, so only one large log is in memory at a time.
    for (const [number, block] of parseLogFile(small ?? readFileSync(localFile('log')), key).entries()) {
      const { instant } = block;
      if (block.kind === 'rollback') {
        rolledBack.add(block.target);
      } else if (block.kind === 'data' && isCommitted(instant)) {
        writeFileSync(localFile(orderOf(number)), block.parquet);
        blocks.push({ file: localFile(orderOf(number)), slice, key, size: block.parquet.length, instant });
      } else if (block.kind === 'delete' && isCommitted(instant)) {
        const line = Buffer.from(`${JSON.stringify({ slice, place: orderOf(number), instant, keys: block.keys })}\n`);
        appendFileSync(deletesFile, line);
        longestLine = Math.max(longestLine, line.length);
      }
    }
  }

  await mapConcurrently(wanted, fetchFile, ({ file }) => file.size);
  return {
    bases,
    blocks: blocks.filter(({ instant }) => !rolledBack.has(instant)),
    deletes: longestLine > 0 ? deletesSql(deletesFile, longestLine, [...rolledBack]) : undefined,
  };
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

function deletesSql(file: string, longestLine: number, rolledBack: readonly string[]): string {
  return `
    select slice as _lj_slice, unnest(keys) as _hoodie_record_key, place as _lj_order
    from read_json(${literal(file)}, format = 'newline_delimited', maximum_object_size = ${longestLine + 2 ** 16},
                   columns = {slice: 'integer', place: 'bigint', instant: 'varchar', keys: 'varchar[]'})
    where not list_contains(${listLiteral(rolledBack)}, instant)`;
}

/** The rows of some parts, with all the table's columns: those that a file lacks are null. */
function scanSql(table: HudiTable, parts: readonly Part[]): string {
  const columns = [...META_COLUMNS.map((name) => ({ name, type: 'VARCHAR' })), ...table.columns];
  const nulls = columns.map(({ name, type }) => `null::${type} as ${identifier(name)}`).join(', ');
  const none = `select ${nulls}, 0 as _lj_slice, 0::bigint as _lj_order where false`;
  if (parts.length === 0) return none;
  const files = listLiteral(parts.map(({ file }) => file).sort());
  const field = (index: number): string => `split_part(parse_filename(_lj_file), '-', ${index})`;
  const casts = columns.map(({ name, type }) => `cast(${identifier(name)} as ${type}) as ${identifier(name)}`);
  return `
    select ${casts.join(', ')}, _lj_slice, _lj_order
    from (${none} union all by name
          select *, ${field(1)}::integer as _lj_slice, ${field(2)}::bigint as _lj_order
          from read_parquet(${files}, union_by_name = true, filename = '_lj_file', hive_partitioning = false))`;
}
