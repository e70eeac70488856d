import type { Database } from '../duckdb/database.js';
import { asResourceError } from '../duckdb/errors.js';
import { listLiteral } from '../duckdb/quote.js';
import { writeBaseFiles } from './base-file.js';
import type { CommitDraft } from './commit-draft.js';
import { dataFileName } from './file-names.js';
import { readSlices } from './reader.js';
import type { FileSlice, HudiTable } from './table.js';

/** Each log costs every reader a request. A large base file costs more to write again, so it may have more. */
export const MAX_LOGS = 32;
const MAX_LOGS_OF_LARGE_BASE = 96;
const BASE_BYTES_PER_LOG = 48e3;
/** Below this, logs are cheap to merge however small the base file is. */
const MIN_LOG_BYTES = 16e6;
/** A whole round takes a few seconds. */
const ROUND_BYTES = 64e6;
const ROUND_FILES = 2000;
/** From this size, sorting a slice's rows apart from the others' costs more than a statement of its own. */
const OWN_STATEMENT_BYTES = 1.5e6;

/** The slices that are worth compacting, most logs first. A log written before `staleMs` is reason enough. */
export function slicesToCompact(table: HudiTable, staleMs: number): FileSlice[] {
  return table
    .slices()
    .filter(({ base, logs }) => {
      const isLarge = totalBytes(logs) >= Math.max(base?.size ?? 0, MIN_LOG_BYTES);
      return logs.length >= logLimit(base) || isLarge || logs.some(({ modified }) => modified <= staleMs);
    })
    .sort((a, b) => b.logs.length - a.logs.length);
}

export function logLimit(base: FileSlice['base']): number {
  return Math.min(Math.max(Math.ceil((base?.size ?? 0) / BASE_BYTES_PER_LOG), MAX_LOGS), MAX_LOGS_OF_LARGE_BASE);
}

/** As many leading slices as one commit should take, or a `share` of that, and at least one. */
export function firstRound(slices: readonly FileSlice[], share = 1): FileSlice[] {
  let bytes = 0;
  let files = 0;
  return slices.filter((slice, index) => {
    bytes += sliceBytes(slice);
    files += slice.logs.length + 1;
    return index === 0 || (bytes <= share * ROUND_BYTES && files <= share * ROUND_FILES);
  });
}

export function sliceBytes({ base, logs }: FileSlice): number {
  return (base?.size ?? 0) + totalBytes(logs);
}

function totalBytes(files: readonly { readonly size: number }[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

/** Writes each slice's merged rows as a new base file. Gives the slices that have no rows left, and so get none. */
export async function writeCompacted(
  db: Database,
  draft: CommitDraft,
  slices: readonly FileSlice[],
): Promise<FileSlice[]> {
  const names = slices.map(({ partition, fileId }) => ({ partition, fileId, baseInstant: draft.instant, version: 0 }));
  const rows = await readSlices(db, draft.table, slices);
  const emptied = new Set(slices);
  async function write(batch: readonly number[]): Promise<void> {
    const only = batch.length === 1 ? batch[0] : undefined;
    const name = `${listLiteral(names.map(dataFileName))}[${only ?? '_lj_slice'} + 1]`;
    const sql = `
      select * exclude (_lj_slice) replace (${name} as _hoodie_file_name), _lj_slice as _lj_file
      from (${rows.sqlOf(batch)})`;
    const files = await writeBaseFiles(db, { sql, schema: draft.fileSchema, folder: draft.folder, only });
    for (const [index, { path, rows, bytes }] of files) {
      const previous = { baseInstant: slices[index]!.logs[0]!.baseInstant, logs: [] };
      draft.add(path, { file: names[index]!, bytes, inserts: 0, updates: rows, deletes: 0, previous });
      emptied.delete(slices[index]!);
    }
  }
  try {
    for (const batch of batchesOf(slices)) {
      await write(batch).catch(async (error: unknown) => {
        // A small file can hold many copies of a long value, which are too much to sort.
        if (batch.length === 1 || !asResourceError(error)) throw error;
        for (const index of batch) await write([index]);
      });
    }
    return [...emptied];
  } finally {
    await rows.release();
  }
}

/** The indexes of the slices that each statement writes: a large one alone, and the small ones together. */
function batchesOf(slices: readonly FileSlice[]): number[][] {
  const isLarge = (index: number): boolean => sliceBytes(slices[index]!) >= OWN_STATEMENT_BYTES;
  const indexes = [...slices.keys()];
  const small = indexes.filter((index) => !isLarge(index));
  return [...indexes.filter(isLarge).map((index) => [index]), ...(small.length > 0 ? [small] : [])];
}
