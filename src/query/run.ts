import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../config/config.js';
import { Database } from '../duckdb/database.js';
import { identifier, identifiers } from '../duckdb/quote.js';
import { MissingFile } from '../hudi/damage.js';
import { type Fetched, fetchSlices, mergeSlices } from '../hudi/reader.js';
import type { FileSlice } from '../hudi/table.js';
import { openStore } from '../storage/open.js';
import type { Store } from '../storage/store.js';
import { explainFailure } from './failures.js';
import { type Encoder, type Format, loadEncoder } from './formats/index.js';
import { hideMetaColumns, metaColumnsIn } from './meta-columns.js';
import { writeAll } from './output.js';
import { planReads } from './pruning/slices.js';
import { inScratchFolder } from './scratch.js';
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
  async function defineView({ table, asOf }: LakeTable, slices: readonly FileSlice[]): Promise<void> {
    const folder = await mkdtemp(join(scratch, 'table-'));
    const files = await fetchSlices(table, slices, { asOf, since: period.since, readOptimized }, folder);
    fetched.push(files);
    const rows = await mergeSlices(db, table, files, period.since);
    const columns = identifiers([...table.columns.map(({ name }) => name), ...metaColumns]);
    await db.run(`create or replace view ${identifier(table.name)} as select ${columns} from (${rows.sql})`);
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
    for (const read of reads) await defineView(read.lake, await read.slices());
    await writeAll(request.encode(db, { sql, columns }), out);
  } catch (error) {
    throw await explainFailure(db, error, fetched);
  } finally {
    db.close();
  }
}
