/**
 * The sink of a table whose rows compete: of those with one key, the one of the highest rank stays. Its key index has
 * each key's rank and file group. A row that loses is never written, so readers need only take the last one for a key.
 */
import type { Database } from '../duckdb/database.js';
import { identifiers, sameColumns } from '../duckdb/quote.js';
import type { TempRows } from '../duckdb/wide-rows.js';
import type { FileGroupState } from './file-groups.js';
import { type Shape, sinkNames } from './output.js';
import { indexOf, type SinkOptions, writeRows } from './sink.js';

export interface RankedShape extends Shape {
  /** Indexes into `columns`, which are compared in this order. */
  readonly rank: readonly number[];
}

/** Starts the index with the rows of `stored`, a table of `readStoredRows` that has the rank. Gives their number. */
export async function createRankIndex(db: Database, shape: RankedShape, stored: string | undefined): Promise<number> {
  const indexed = indexedColumns(shape);
  const columns = indexed.map((index) => `c${index} ${shape.columns[index]!.type}`);
  await db.run(`create table ${indexOf(shape)} (${columns.join(', ')}, _lj_group integer, _lj_dead boolean)`);
  if (!stored) return 0;
  return db.run(
    `insert into ${indexOf(shape)} select ${sinkNames(indexed).join(', ')}, _lj_group, false from ${stored}`,
  );
}

/**
 * Writes the winners among `rows`, which have the sink's columns and `_lj_tie` to order those of equal rank. A row
 * replaces a stored one of equal rank. Gives the table's new groups.
 */
export async function sinkUpserts(
  db: Database,
  shape: RankedShape,
  rows: TempRows,
  options: SinkOptions,
): Promise<FileGroupState[]> {
  const index = indexOf(shape);
  const [key, rank] = [sinkNames(shape.key), sinkNames(shape.rank)];
  const indexed = sinkNames(indexedColumns(shape)).join(', ');
  const best = `
    from (${rows.select(`${indexed}, _lj_tie, rowid as _lj_position`)})
    qualify row_number() over (partition by ${key.join(', ')} order by ${rank.join(' desc, ')} desc, _lj_tie desc) = 1`;
  await db.run(`
    create temp table diff as
    select f._lj_position, i._lj_row, i._lj_group as _lj_from
    from (${best}) f left join (select rowid as _lj_row, * from ${index} where not _lj_dead) i on ${sameColumns(key, 'f', 'i')}
    where i.${rank[0]!} is null or (${identifiers(rank, 'f')}) >= (${identifiers(rank, 'i')})`);
  options.churn.killed += await db.run(`update ${index} set _lj_dead = true where rowid in (select _lj_row from diff)`);
  const winners = `
    select f.*, _lj_from, 0::bigint as _lj_time, true as _lj_changed, true as _lj_stays
    from (${rows.select('*, rowid as _lj_position')}) f join diff using (_lj_position)`;
  return writeRows(db, shape, winners, indexed, options);
}

function indexedColumns({ key, rank }: RankedShape): number[] {
  return [...new Set([...key, ...rank])];
}
