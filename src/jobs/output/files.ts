/** Writes the data files of a job's commit: one for each partition. */
import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { inBatches } from '../../catalog/batches.js';
import type { Database } from '../../duckdb/database.js';
import { identifier, literal } from '../../duckdb/quote.js';
import type { CommitDraft } from '../../hudi/commit-draft.js';
import { writeChanges } from '../../hudi/delta-commit.js';
import { readSlices } from '../../hudi/reader.js';
import type { FileSlice } from '../../hudi/table.js';
import { META_BYTES } from '../../hudi/write-passes.js';
import { castColumnSql } from '../../sink/stored-rows.js';
import { type Claim, claimedFileId, claimOfFile } from './claims.js';
import type { Partition, Result } from './result.js';

/** A partition's file. `firstNumber` counts the rows of those before it, which keeps the record keys distinct. */
interface Target extends Partition {
  readonly index: number;
  readonly firstNumber: number;
}

interface Writing {
  readonly db: Database;
  readonly draft: CommitDraft;
  readonly claim: Claim;
  readonly rowBytes: number;
}

const SAMPLE_ROWS = 256;
/** The share of DuckDB's memory that the rows of several files may take, since one statement sorts them. */
const SORTED_SHARE = 1 / 4;
const PIECES = 4;

export async function writeFiles(
  db: Database,
  draft: CommitDraft,
  claim: Claim,
  { partitions, relation }: Pick<Result, 'partitions' | 'relation'>,
): Promise<void> {
  if (partitions.length === 0) return;
  const { rowBytes } = await db.row<{ rowBytes: number }>(
    `select avg(strlen(_lj_sample::varchar)) as rowBytes from (from ${relation} limit ${SAMPLE_ROWS}) _lj_sample`,
  );
  let total = 0;
  const targets = partitions.map((it, index) => ({ ...it, index, firstNumber: (total += it.rows) - it.rows }));
  const writing = { db, draft, claim, rowBytes };
  await (fitsOneStatement(writing, targets) ? writeAtOnce : writeInPieces)(writing, relation, targets);
}

/** The rows of a single file stream through. */
function fitsOneStatement({ db, rowBytes }: Writing, targets: readonly Target[]): boolean {
  const rows = targets.reduce((sum, target) => sum + target.rows, 0);
  return targets.length === 1 || rows * (rowBytes + META_BYTES) <= db.memoryBytes * SORTED_SHARE;
}

/** DuckDB's sort runs out of memory on many wide rows. Dividing them again and again takes only scans. */
async function writeInPieces(writing: Writing, relation: string, targets: readonly Target[]): Promise<void> {
  const { db, draft } = writing;
  for (const piece of inBatches(targets, Math.ceil(targets.length / PIECES))) {
    const rows = `(from ${relation} where _lj_target between ${piece[0]!.index} and ${piece.at(-1)!.index})`;
    if (fitsOneStatement(writing, piece)) {
      await writeAtOnce(writing, rows, piece);
    } else {
      const file = join(draft.folder, randomUUID());
      await db.run(`copy ${rows} to ${literal(file)} (format parquet, row_group_size_bytes '4MB')`);
      await writeInPieces(writing, `read_parquet(${literal(file)}, hive_partitioning = false)`, piece);
      await rm(file);
    }
  }
}

function writeAtOnce({ db, draft, claim, rowBytes }: Writing, rows: string, targets: readonly Target[]): Promise<void> {
  const { index, firstNumber } = targets[0]!;
  const relation = `(
    select * replace (_lj_target - ${index} as _lj_target), ${firstNumber} + row_number() over () as _lj_number
    from ${rows})`;
  const groups = targets.map((target) => ({
    partition: target.path,
    fileId: claimedFileId(claim),
    isNew: true,
    inserts: target.rows,
    updates: 0,
    deletes: 0,
  }));
  return writeChanges(db, draft, { relation, groups, rowBytes });
}

/** Copies a file's rows into the commit's columns. They still belong to their own interval. */
export async function writeAgain(db: Database, draft: CommitDraft, slice: FileSlice): Promise<void> {
  const { table, columns } = draft;
  const stored = await readSlices(db, table, [slice]);
  try {
    const values = columns.map(({ name, type }) => `${castColumnSql(table, name, type)} as ${identifier(name)}`);
    const relation = `(select ${values.join(', ')}, 0 as _lj_target from (${stored.sql}))`;
    const { rows } = await db.row<{ rows: number }>(`select count(*)::double as rows from ${relation}`);
    await writeFiles(db, draft, claimOfFile(table, slice), { partitions: [{ path: slice.partition, rows }], relation });
  } finally {
    await stored.release();
  }
}
