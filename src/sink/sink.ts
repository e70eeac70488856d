import type { Database } from '../duckdb/database.js';
import { identifier, sameColumns } from '../duckdb/quote.js';
import type { CommitDraft } from '../hudi/commit-draft.js';
import { writeChanges } from '../hudi/delta-commit.js';
import { DELETED_AT } from '../hudi/deleted-at.js';
import type { Evaluation } from '../state/evaluate.js';
import type { Churn } from '../state/state-file.js';
import { carryOver, type LooseRows } from './carry-over.js';
import type { FileGroupState } from './file-groups.js';
import { createKeptIndex, keepDeparted, keptIndexOf, updateKeptIndex, withReturning } from './kept-rows.js';
import { type Output, type Shape, sinkNames } from './output.js';
import { dropPlacements, placeRows } from './placement.js';
import { anchorColumns, collectResults, refuseKeys } from './results.js';
import { liveRowsSql } from './stored-rows.js';

export interface SinkOptions {
  readonly groups: readonly FileGroupState[];
  /** The least ordering value that a written row may have. */
  readonly minOrdering: number;
  readonly churn: Churn;
  /** Called only if there is something to write. */
  readonly draft: () => Promise<CommitDraft>;
}

/** What a table holds before a load, in temporary tables. */
export interface HeldRows {
  /** The table of `readStoredRows`, unless no file group stays. */
  readonly stored: string | undefined;
  /** The rows of the file groups that go, if the table keeps deleted rows. */
  readonly loose: LooseRows | undefined;
}

/**
 * The key index of a table says, for each key, its anchor, its file group and the digest of its row. The functions here
 * compare results with it, write the difference as files, and bring it up to date. They give the table's new groups.
 * If the table keeps deleted rows, the index has whole rows, so that a checkpoint needs no file of the lake to keep one.
 */
export function indexOf({ definition }: Shape): string {
  return `state.${identifier(`index_${definition.name}`)}`;
}

/** Makes the index anew. */
export async function sinkAll(
  db: Database,
  output: Output,
  evaluation: Evaluation,
  { stored, loose }: HeldRows,
  options: SinkOptions,
): Promise<FileGroupState[]> {
  const results = await collectResults(db, output, evaluation.rows);
  await db.run(`
    create table ${indexOf(output)} as
    select ${indexColumns(output)}, 0 as _lj_group, false as _lj_dead from (${results}) limit 0`);
  const { keepsDeleted } = output.definition;
  if (keepsDeleted) options.churn.appended += await createKeptIndex(db, output, stored);
  if (!stored && !loose) {
    const inserts = `
      select *, null::integer as _lj_from, true as _lj_changed, true as _lj_stays ${deletedColumn(output)}
      from (${results})`;
    return writeDiff(db, output, inserts, options);
  }
  const previous = stored ? liveRowsSql(output, stored) : indexedSql(output);
  const diff = await collectDiff(db, output, results, previous, 'true');
  if (keepsDeleted && stored) await keepDeparted(db, output, evaluation, stored);
  if (loose) await carryOver(db, output, evaluation, loose);
  return writeDiff(db, output, diff, options);
}

export async function sinkChanges(
  db: Database,
  output: Output,
  evaluation: Evaluation,
  options: SinkOptions,
): Promise<FileGroupState[]> {
  const index = indexOf(output);
  const key = sinkNames(output.key);
  const results = await collectResults(db, output, evaluation.rows);
  const previous = evaluation.superseded(indexedSql(output));
  const isMoved = anchorColumns(output).map((name) => `f.${name} is distinct from p.${name}`);
  const diff = await collectDiff(db, output, results, previous, isMoved.join(' or '));
  options.churn.killed += await db.run(`update ${index} set _lj_dead = true where rowid in (select _lj_row from diff)`);
  if (!evaluation.ownsKeys) {
    const taken = `from ${index} where not _lj_dead`;
    await refuseKeys(
      db,
      output,
      `from diff d semi join (${taken}) i on ${sameColumns(key, 'd', 'i')} where _lj_row is null`,
    );
  }
  if (output.definition.keepsDeleted) await keepDeparted(db, output, evaluation, index);
  return writeDiff(db, output, diff, options);
}

/** Deletes kept rows for good. `keys` is a relation with their key columns, under the sink's names. */
export async function sinkForgotten(
  db: Database,
  output: Output,
  keys: string,
  options: SinkOptions,
): Promise<FileGroupState[]> {
  await db.run(`
    create temp table diff as
    select * exclude (_lj_group, _lj_dead), _lj_group as _lj_from, null::bigint as _lj_time,
           true as _lj_changed, false as _lj_stays ${deletedColumn(output)}
    from (from ${indexOf(output)} where false
          union all by name
          from ${keptIndexOf(output)} semi join ${keys} using (${sinkNames(output.key).join(', ')}) where not _lj_dead)`);
  return writeDiff(db, output, 'select *, rowid as _lj_position from diff', options);
}

function indexedSql(output: Output): string {
  return `select rowid as _lj_row, * from ${indexOf(output)} where not _lj_dead`;
}

/** Replaces `fresh` by the table `diff`: the rows that are new, changed or gone, and those that are `alsoWanted`. */
async function collectDiff(
  db: Database,
  output: Output,
  results: string,
  previous: string,
  alsoWanted: string,
): Promise<string> {
  const values = sinkNames(output.columns.keys()).map((name, index) =>
    output.key.includes(index) ? `coalesce(f.${name}, p.${name}) as ${name}` : `f.${name}`,
  );
  const anchors = anchorColumns(output).map((name) => `f.${name}`);
  const { keepsDeleted } = output.definition;
  await db.run(`
    create temp table diff as
    select ${[...values, ...anchors].join(', ')}, f._lj_time, f._lj_digest, p._lj_row, p._lj_group as _lj_from,
           f._lj_digest is distinct from p._lj_digest as _lj_changed, f._lj_digest is not null as _lj_stays
           ${deletedColumn(output)}
    from (${results}) f full join (${keepsDeleted ? withReturning(output, previous) : previous}) p
    on ${sameColumns(sinkNames(output.key), 'f', 'p')}
    where f._lj_digest is distinct from p._lj_digest or ${alsoWanted};
    drop table fresh`);
  // A row that is gone is not deleted from such a table: `keepDeparted` adds it again with its values.
  return `select *, rowid as _lj_position from diff ${keepsDeleted ? 'where _lj_stays' : ''}`;
}

function writeDiff(db: Database, output: Output, diff: string, options: SinkOptions): Promise<FileGroupState[]> {
  return writeRows(db, output, diff, indexColumns(output), options);
}

/** Places and writes the rows of `diff` (see `placeRows`), and adds their `indexed` columns to the key index. */
export async function writeRows(
  db: Database,
  output: Shape,
  diff: string,
  indexed: string,
  options: SinkOptions,
): Promise<FileGroupState[]> {
  const { changes, groups, rowBytes } = await placeRows(db, output, diff, options.groups);
  const { keepsDeleted } = output.definition;
  // Before the files: compressing the index and writing deletes each take memory that DuckDB does not count.
  options.churn.appended += await db.run(`
    insert into ${indexOf(output)} select ${indexed}, _lj_group, false
    from placed where _lj_stays ${keepsDeleted ? 'and _lj_deleted is null' : ''}`);
  if (changes.length > 0) {
    const values = output.columns.map(({ name }, index) => `c${index} as ${identifier(name)}`);
    if (keepsDeleted) values.push(`_lj_deleted as ${DELETED_AT.name}`);
    const relation = `(
      select ${values.join(', ')}, greatest(_lj_time, ${options.minOrdering}) as ${identifier(output.ordering.name)},
             _lj_number, _lj_target, _lj_leaves
      from placed)`;
    await writeChanges(db, await options.draft(), { relation, groups: changes, rowBytes });
  }
  if (keepsDeleted) await updateKeptIndex(db, output, options.churn);
  await dropPlacements(db);
  await db.run('drop table if exists diff; drop table if exists fresh');
  return groups;
}

function indexColumns(output: Output): string {
  const values = sinkNames(output.definition.keepsDeleted ? output.columns.keys() : output.key);
  return [...values, ...anchorColumns(output), '_lj_digest'].join(', ');
}

function deletedColumn({ definition }: Output): string {
  return definition.keepsDeleted ? `, null::${DELETED_AT.type} as _lj_deleted` : '';
}
