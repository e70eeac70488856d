import type { Database } from '../duckdb/database.js';
import { identifier } from '../duckdb/quote.js';
import { DataError } from '../errors.js';
import { partitionPathSql } from '../hudi/keys.js';
import { keyTextSql, rowBytesSql } from './digest.js';
import { type Allocation, allocate, type FileGroupState, type Move, type Placement } from './file-groups.js';
import { type Shape, sinkNames } from './output.js';

const TARGET_FILE_BYTES = 128e6;
/** What the meta columns add to a stored row. */
const ROW_OVERHEAD_BYTES = 16;
/** File systems, and so MinIO, refuse a longer folder name. */
export const MAX_FOLDER_BYTES = 255;

/**
 * Chooses a file group for each row of `diff` that is `_lj_changed`, by its old group `_lj_from` and whether it
 * `_lj_stays` in the table. Defines the view `placed`: the rows with `_lj_number`, `_lj_target`, `_lj_leaves` and
 * `_lj_group`. Rows are placed in runs of `_lj_position`, so none passes through JavaScript.
 */
export async function placeRows(
  db: Database,
  shape: Shape,
  diff: string,
  groups: readonly FileGroupState[],
): Promise<Allocation & { readonly rowBytes: number }> {
  const { first, rowBytes } = await db.row<{ first: bigint | null; rowBytes: number | null }>(`
    select (select min(_lj_position) from (${diff})) as first, avg(octet_length(${rowBytesSql(shape)})) as rowBytes
    from (from (${diff}) where _lj_stays limit 500)`);
  const capacity = Math.ceil(TARGET_FILE_BYTES / ((rowBytes ?? 0) + ROW_OVERHEAD_BYTES));
  // One number for the run, the old group and the fate makes the join below quicker than three would.
  const rows = `
    select *, _lj_position - ${first ?? 0} as _lj_number,
           (_lj_number // ${Math.ceil(capacity / 4)}) * ${2 ** 32} + coalesce(_lj_from + 1, 0) * 2 + _lj_stays::integer as _lj_run
    from (${diff})`;
  const partition = sinkNames(shape.partitionBy);
  const shared = [...partition, '_lj_from', '_lj_stays', '_lj_run'];
  const named = shape.partitionBy.map((index) => `c${index} as ${identifier(shape.columns[index]!.name)}`);
  await db.run(`
    create temp table moves as
    select ${shared.join(', ')}, count(*)::integer as _lj_rows, row_number() over (order by _lj_run) as _lj_move
    from (${rows}) where _lj_changed group by ${shared.join(', ')}`);
  const moves = await db.rows<Move>(`
    select _lj_from as "from", case when _lj_stays then ${partitionPathSql(shape.definition.partitionBy)} end as partition,
           _lj_rows as rows
    from (select ${[...named, '_lj_from, _lj_stays, _lj_rows, _lj_move'].join(', ')} from moves) order by _lj_move`);
  const same = ['d._lj_run = m._lj_run', ...partition.map((name) => `d.${name} is not distinct from m.${name}`)].join(
    ' and ',
  );

  const tooLong = moves.findIndex((move) =>
    move.partition?.split('/').some((it) => Buffer.byteLength(it) > MAX_FOLDER_BYTES),
  );
  if (tooLong >= 0) {
    const { key } = await db.row<{ key: string }>(`
      select ${keyTextSql(shape)} as key from (${rows}) d semi join (from moves where _lj_move = ${tooLong + 1}) m on ${same} limit 1`);
    throw new DataError(
      'blocked',
      `The partition of the row of ${shape.definition.name} with ${key} needs a folder name of over ${MAX_FOLDER_BYTES} bytes.`,
      'Correct the row in Postgres, or shorten the partition column in the query.',
      { summary: `A row of ${shape.definition.name} needs a partition folder whose name is too long.` },
    );
  }

  const allocation = allocate(groups, moves, capacity);
  const pick = (field: keyof Placement): string =>
    `('[${allocation.placements.map((placement) => placement[field] ?? 'NULL').join(',')}]'::integer[])[_lj_move]`;
  await db.run(`
    create temp table placements as
    select *, ${pick('target')} as _lj_target, ${pick('leaves')} as _lj_leaves, ${pick('home')} as _lj_home from moves;
    drop table moves;
    create temp view placed as
    select d.*, if(_lj_changed, _lj_target, null) as _lj_target, if(_lj_changed, _lj_leaves, null) as _lj_leaves,
           if(_lj_changed, _lj_home, d._lj_from) as _lj_group
    from (${rows}) d left join placements m on ${same}`);
  return { ...allocation, rowBytes: rowBytes ?? 0 };
}

export async function dropPlacements(db: Database): Promise<void> {
  await db.run('drop view placed; drop table placements');
}
