import { randomUUID } from 'node:crypto';
import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import type { Database } from '../duckdb/database.js';
import { identifier, identifiers } from '../duckdb/quote.js';
import { sliceBytes } from '../hudi/compaction.js';
import { type Fetched, fetchSlices, mergeSlices, type ReadOptions } from '../hudi/reader.js';
import type { FileSlice } from '../hudi/table.js';
import type { TableRead } from './pruning/slices.js';
import type { LakeTable } from './tables.js';

/** A file that is still missing after so many listings was not just cleaned away. */
export const READ_ATTEMPTS = 4;
/** A merge holds several megabytes until its query ends, however few its rows. Other tables are merged beforehand. */
const MERGES_IN_QUERY = 8;

interface ViewOptions extends Pick<ReadOptions, 'since' | 'readOptimized'> {
  readonly metaColumns: readonly string[];
}

/** Makes lake tables known to a query, as views over local copies of their files. */
export class LakeViews {
  readonly fetched: Fetched[] = [];
  readonly #db: Database;
  readonly #options: ViewOptions;

  constructor(db: Database, options: ViewOptions) {
    this.#db = db;
    this.#options = options;
  }

  /** Bound to empty tables, a mistaken query fails before anything is downloaded. */
  async declare(tables: readonly LakeTable[]): Promise<void> {
    for (const table of tables) await this.#define(table, []);
  }

  async fill(reads: readonly TableRead[]): Promise<void> {
    for (const [rank, { lake, slices }] of (await largestFirst(reads)).entries()) {
      await this.#define(lake, slices, rank >= MERGES_IN_QUERY);
    }
  }

  async #define({ table, asOf }: LakeTable, slices: readonly FileSlice[], mergeNow = false): Promise<void> {
    const db = this.#db;
    const { since, readOptimized, metaColumns } = this.#options;
    const folder = await mkdtemp(join(db.scratch, 'table-'));
    const files = await fetchSlices(table, slices, { asOf, since, readOptimized }, folder);
    this.fetched.push(files);
    const rows = await mergeSlices(db, table, files, since);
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
}

async function largestFirst(reads: readonly TableRead[]): Promise<{ lake: LakeTable; slices: FileSlice[] }[]> {
  const sized = [];
  for (const read of reads) {
    const slices = await read.slices();
    sized.push({ lake: read.lake, slices, bytes: slices.reduce((sum, slice) => sum + sliceBytes(slice), 0) });
  }
  return sized.sort((a, b) => b.bytes - a.bytes);
}
