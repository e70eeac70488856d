import { randomUUID } from 'node:crypto';
import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../config/config.js';
import { Database } from '../duckdb/database.js';
import { identifier, identifiers } from '../duckdb/quote.js';
import { sliceBytes } from '../hudi/compaction.js';
import { MissingFile } from '../hudi/damage.js';
import { type Fetched, fetchSlices, mergeSlices } from '../hudi/reader.js';
import type { FileSlice } from '../hudi/table.js';
import { inScratchFolder } from '../scratch.js';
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

export interface QueryOptions {
  readonly format: Format;
  readonly asOf?: string | undefined;
  readonly since?: string | undefined;
  readonly readOptimized?: boolean | undefined;
}

interface Request {
  readonly config: Config;
  readonly store: Store;
  readonly sql: string;
  readonly period: Period;
  readonly readOptimized: boolean | undefined;
  readonly encode: Encoder;
}

/** A file that is still missing after so many listings was not just cleaned away. */
const ATTEMPTS = 4;
/** A merge holds several megabytes until its query ends, however few its rows. Other tables are merged beforehand. */
const MERGES_IN_QUERY = 8;

/** Writes the result of one SELECT over the lake to `out`, and leaves it open. Ends quietly if its reader has gone. */
export async function runQuery(
  config: Config,
  sql: string,
  options: QueryOptions,
  out: NodeJS.WritableStream,
): Promise<void> {
  const period = parsePeriod(options.asOf, options.since);
  const encode = await loadEncoder(options.format, 'isTTY' in out && out.isTTY === true);
  const store = await openStore(config.storage);
  const request = { config, store, sql, period, readOptimized: options.readOptimized, encode };
  try {
    for (let attempt = 1; ; attempt++) {
      try {
        return await inScratchFolder((scratch) => answer(request, scratch, out));
      } catch (error) {
        // Every file is fetched before the first byte is written, so nothing is written twice.
        if (!(error instanceof MissingFile) || attempt === ATTEMPTS) throw error;
      }
    }
  } finally {
    store.close();
  }
}

async function answer(request: Request, scratch: string, out: NodeJS.WritableStream): Promise<void> {
  const { config, store, period, readOptimized } = request;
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

  try {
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
    await writeAll(request.encode(db, { sql, columns }), out);
  } catch (error) {
    throw await explainFailure(db, error, fetched);
  } finally {
    db.close();
  }
}

async function largestFirst(reads: readonly TableRead[]): Promise<{ lake: LakeTable; slices: FileSlice[] }[]> {
  const sized = [];
  for (const read of reads) {
    const slices = await read.slices();
    sized.push({ lake: read.lake, slices, bytes: slices.reduce((sum, slice) => sum + sliceBytes(slice), 0) });
  }
  return sized.sort((a, b) => b.bytes - a.bytes);
}
