/**
 * With `deletes: keep`, a row that leaves the result is written again with `_lj_deleted`. The kept index has the key and
 * the file group of each such row, so that a key that comes back replaces it. Its values are in the lake alone.
 */
import type { Database } from '../duckdb/database.js';
import { identifier, sameColumns } from '../duckdb/quote.js';
import type { Evaluation } from '../state/evaluate.js';
import type { Churn } from '../state/state-file.js';
import { type Shape, sinkNames } from './output.js';

export function keptIndexOf({ definition }: Shape): string {
  return `state.${identifier(`kept_${definition.name}`)}`;
}

/** Starts it with the kept rows of `stored`, the table of `readStoredRows`, and gives their number. */
export async function createKeptIndex(db: Database, output: Shape, stored: string | undefined): Promise<number> {
  const key = output.key.map((index) => `c${index} ${output.columns[index]!.type}`);
  await db.run(`create table ${keptIndexOf(output)} (${key.join(', ')}, _lj_group integer, _lj_dead boolean)`);
  return stored ? addKept(db, output, stored) : 0;
}

/** Adds to the rows that `fresh` is compared with the kept rows whose keys it has. Without a digest, they differ. */
export function withReturning(output: Shape, previous: string): string {
  const key = sinkNames(output.key).join(', ');
  return `
    from (${previous})
    union all by name
    select ${key}, _lj_group from ${keptIndexOf(output)} semi join fresh using (${key}) where not _lj_dead`;
}

/** Adds to `diff`, as kept rows, those that it says are gone. `_lj_row` finds their values in the table `before`. */
export async function keepDeparted(db: Database, output: Shape, { timed }: Evaluation, before: string): Promise<void> {
  const { departed } = await db.row<{ departed: bigint }>('select count(*) as departed from diff where not _lj_stays');
  if (departed === 0n) return;
  const rows = await timed(`from ${before} where rowid in (select _lj_row from diff where not _lj_stays)`);
  await addToDiff(db, output, rows, { from: '_lj_group', deleted: 'null' });
}

/** Adds kept rows to `diff`. The SQL says which group each is in now, and its time of deletion if it has one already. */
export async function addToDiff(
  db: Database,
  output: Shape,
  rows: string,
  { from, deleted }: { readonly from: string; readonly deleted: string },
): Promise<void> {
  await db.run(`
    insert into diff by name
    select ${sinkNames(output.columns.keys()).join(', ')}, _lj_time, ${from} as _lj_from, true as _lj_changed,
           true as _lj_stays, coalesce(${deleted}, make_timestamptz(_lj_time)) as _lj_deleted
    from (${rows})`);
}

/** Follows the view `placed`. */
export async function updateKeptIndex(db: Database, output: Shape, churn: Churn): Promise<void> {
  churn.killed += await db.run(`
    update ${keptIndexOf(output)} k set _lj_dead = true
    from (from placed where _lj_from is not null and _lj_changed and _lj_deleted is null) d
    where ${sameColumns(sinkNames(output.key), 'k', 'd')} and not k._lj_dead`);
  churn.appended += await addKept(db, output, 'placed');
}

function addKept(db: Database, output: Shape, rows: string): Promise<number> {
  return db.run(`
    insert into ${keptIndexOf(output)}
    select ${sinkNames(output.key).join(', ')}, _lj_group, false from ${rows} where _lj_deleted is not null`);
}
