import { randomUUID } from 'node:crypto';
import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../config/config.js';
import { storageOf } from '../config/tables.js';
import { Database } from '../duckdb/database.js';
import { identifier, identifiers } from '../duckdb/quote.js';
import { sliceBytes } from '../hudi/compaction.js';
import { MissingFile } from '../hudi/damage.js';
import { type Fetched, fetchSlices, mergeSlices } from '../hudi/reader.js';
import type { FileSlice } from '../hudi/table.js';
import { openScratchFolder } from '../scratch.js';
import { openStore } from '../storage/open.js';
import type { Store } from '../storage/store.js';
import { explainFailure } from './failures.js';
import { type Encoder, type Format, loadEncoder } from './formats/index.js';
import { hideMetaColumns, metaColumnsIn } from './meta-columns.js';
import { writeAll } from './output.js';
import { planReads, type TableRead } from './pruning/slices.js';
import { parseStatement } from './statement.js';
import { type LakeTable, openTables } from './tables.js';
import { parsePeriod, type Period } from './times.js';

export interface ReadOptions {
  readonly asOf?: string | undefined;
  readonly since?: string | undefined;
  readonly readOptimized?: boolean | undefined;
  /** Ends the query, which then throws the signal's reason. */
  readonly signal?: AbortSignal | undefined;
}

export interface QueryOptions extends ReadOptions {
  readonly format: Format;
}

interface Request<Piece> extends Pick<ReadOptions, 'readOptimized' | 'signal'> {
  readonly config: Config;
  readonly store: Store;
  readonly sql: string;
  readonly period: Period;
  readonly encode: Encoder<Piece>;
}

/** A file that is still missing after so many listings was not just cleaned away. */
const ATTEMPTS = 4;
/** A merge holds several megabytes until its query ends, however few its rows. Other tables are merged beforehand. */
const MERGES_IN_QUERY = 8;
const INTERRUPT_MS = 20;

/** Writes the result of one SELECT over the lake to `out`, and leaves it open. Ends quietly if its reader has gone. */
export async function runQuery(
  config: Config,
  sql: string,
  options: QueryOptions,
  out: NodeJS.WritableStream,
): Promise<void> {
  const encode = await loadEncoder(options.format, 'isTTY' in out && out.isTTY === true);
  await writeAll(streamQuery(config, sql, options, encode), out);
}

/** The result of one SELECT over the lake, made as it is asked for. It holds nothing before it starts or once it ends. */
export async function* streamQuery<Piece>(
  config: Config,
  sql: string,
  { asOf, since, readOptimized, signal }: ReadOptions,
  encode: Encoder<Piece>,
): AsyncGenerator<Piece, void> {
  const period = parsePeriod(asOf, since);
  const store = await openStore(storageOf(config));
  try {
    for (let attempt = 1; ; attempt++) {
      const scratch = openScratchFolder();
      try {
        return yield* answer({ config, store, sql, period, readOptimized, signal, encode }, scratch.path);
      } catch (error) {
        // Every file is fetched before the first piece is made, so none is given twice.
        if (!(error instanceof MissingFile) || attempt === ATTEMPTS) throw error;
      } finally {
        scratch.remove();
      }
    }
  } finally {
    store.close();
  }
}

async function* answer<Piece>(request: Request<Piece>, scratch: string): AsyncGenerator<Piece, void> {
  const { config, store, period, readOptimized, signal } = request;
  const db = await Database.open({ scratch, memoryBytes: config.memoryBytes });
  const metaColumns = metaColumnsIn(request.sql);
  const fetched: Fetched[] = [];
  async function defineView({ table, asOf }: LakeTable, slices: readonly FileSlice[], mergeNow = false): Promise<void> {
    const folder = await mkdtemp(join(scratch, 'table-'));
    const files = await fetchSlices(table, slices, { asOf, since: period.since, readOptimized }, folder);
    fetched.push(files);
    const rows = await mergeSlices(db, table, files, period.since);
    const columns = identifiers([...table.columns.map(({ name }) => name), ...metaColumns]);
    let select = `select ${columns} from (${rows.sql})`;
    if (mergeNow && (files.blocks.length > 0 || files.deletes)) {
      const merged = identifier(`merged_${randomUUID()}`);
      await db.run(`create temp table ${merged} as ${select}`);
      await rows.release();
      select = `from ${merged}`;
    }
    await db.run(`create or replace view ${identifier(table.name)} as ${select}`);
  }

  const stopWatching = interruptOnAbort(db, signal);
  try {
    signal?.throwIfAborted();
    const statement = await parseStatement(db, request.sql);
    const tables = await openTables(store, config, statement.tableNames, period);
    // Bound to empty tables, a mistaken query fails before anything is downloaded.
    for (const table of tables) await defineView(table, []);
    const sql = await hideMetaColumns(db, statement, metaColumns);
    const columns = await db.describe(sql);
    const reads = await planReads(db, statement.tree, tables);
    // One transaction, so that pruning and the query read the same now().
    await db.run('begin');
    for (const [rank, { lake, slices }] of (await largestFirst(reads)).entries()) {
      await defineView(lake, slices, rank >= MERGES_IN_QUERY);
    }
    for await (const piece of request.encode(db, { sql, columns })) {
      yield piece;
      signal?.throwIfAborted();
    }
    // An interrupted result may look like a complete one.
    signal?.throwIfAborted();
  } catch (error) {
    throw signal?.aborted ? signal.reason : await explainFailure(db, error, fetched);
  } finally {
    stopWatching();
    db.close();
  }
}

/** Gives a function that ends the watch. */
function interruptOnAbort(db: Database, signal: AbortSignal | undefined): () => void {
  let timer: NodeJS.Timeout | undefined;
  // DuckDB forgets an interruption that comes between two statements.
  const interrupt = (): void => void (timer = setInterval(() => db.interrupt(), INTERRUPT_MS).unref());
  signal?.addEventListener('abort', interrupt);
  return () => {
    signal?.removeEventListener('abort', interrupt);
    clearInterval(timer);
  };
}

async function largestFirst(reads: readonly TableRead[]): Promise<{ lake: LakeTable; slices: FileSlice[] }[]> {
  const sized = [];
  for (const read of reads) {
    const slices = await read.slices();
    sized.push({ lake: read.lake, slices, bytes: slices.reduce((sum, slice) => sum + sliceBytes(slice), 0) });
  }
  return sized.sort((a, b) => b.bytes - a.bytes);
}
