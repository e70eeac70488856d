/**
 * DuckDB works on chunks of 2,048 rows however wide they are, and a join or a commit holds several copies of a chunk. Wide
 * rows are therefore spread out, so that a chunk has only every nth of them.
 */
import type { Database } from './database.js';

const CHUNK_ROWS = 2048;
/** How much of DuckDB's memory a chunk may take. */
const CHUNK_SHARE = 1 / 20;
/** DuckDB gathers chunks of under 64 rows into full ones again. */
const MAX_SPREAD = 30;
const SAMPLE_ROWS = 64;
const FEW_ROWS = 256;

export function spreadOf(db: Database, rowBytes: number): number {
  return Math.max(1, Math.min(Math.ceil((CHUNK_ROWS * rowBytes) / (db.memoryBytes * CHUNK_SHARE)), MAX_SPREAD));
}

/** A temporary table whose rows may be wide. */
export interface TempRows {
  readonly spread: number;
  /** Into how many slices to cut it for a statement that may hold a whole slice in several joins. */
  readonly slices: number;
  /** A SELECT from it, in chunks that are small enough. */
  select(columns?: string): string;
}

/** Stores the rows of some SELECTs, and judges them by a sample. Few rows are not looked at, unless they `mayBeWide`. */
export async function storeRows(
  db: Database,
  table: string,
  selects: readonly string[],
  mayBeWide = false,
): Promise<TempRows> {
  let rows = 0;
  for (const [index, sql] of selects.entries()) {
    rows += await db.run(`${index === 0 ? `create temp table ${table} as` : `insert into ${table}`} ${sql}`);
  }
  return judgeRows(db, table, rows, mayBeWide);
}

/** As `storeRows`, for a table that has been filled with so many rows. */
export async function judgeRows(db: Database, table: string, rows: number, mayBeWide = false): Promise<TempRows> {
  const rowBytes = rows > (mayBeWide ? 0 : FEW_ROWS) ? await sampleRowBytes(db, table, rows) : 0;
  const spread = spreadOf(db, rowBytes);
  return {
    spread,
    slices: spread > 1 ? Math.ceil((rows * rowBytes) / (db.memoryBytes * CHUNK_SHARE)) : 1,
    select: (columns = '*') =>
      sliceFilters(spread)
        .map((isIn) => `select ${columns} from ${table} where ${isIn('rowid')}`)
        .join(' union all '),
  };
}

/** For each of so many slices, a condition on a whole number. */
export function sliceFilters(slices: number): ((value: string) => string)[] {
  return Array.from(
    { length: slices },
    (_, slice) => (value) => (slices > 1 ? `${value} % ${slices} = ${slice}` : 'true'),
  );
}

async function sampleRowBytes(db: Database, table: string, rows: number): Promise<number> {
  // An odd step does not fall in with rows that alternate.
  const { bytes } = await db.row<{ bytes: number | null }>(`
    select quantile_cont(strlen(_lj_sample::varchar), 0.9) as bytes
    from (from ${table} where rowid % ${Math.floor(rows / SAMPLE_ROWS) | 1} = 0) _lj_sample`);
  return bytes ?? 0;
}
