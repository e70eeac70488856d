/** Writes the data files of a job's commit: one for each partition. */
import type { Database } from '../../duckdb/database.js';
import { identifier } from '../../duckdb/quote.js';
import type { CommitDraft } from '../../hudi/commit-draft.js';
import { writeChanges } from '../../hudi/delta-commit.js';
import { readSlices } from '../../hudi/reader.js';
import type { FileSlice } from '../../hudi/table.js';
import { castColumnSql } from '../../sink/stored-rows.js';
import { type Claim, claimedFileId, claimOfFile } from './claims.js';
import type { Result } from './result.js';

const SAMPLE_ROWS = 256;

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
  const groups = partitions.map(({ path, rows }) => ({
    ...{ partition: path, fileId: claimedFileId(claim), isNew: true },
    ...{ inserts: rows, updates: 0, deletes: 0 },
  }));
  const numbered = `(select *, row_number() over () as _lj_number from ${relation})`;
  await writeChanges(db, draft, { relation: numbered, groups, rowBytes });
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
