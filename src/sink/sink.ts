import type { Database } from '../duckdb/database.js';
import { identifier, sameColumns } from '../duckdb/quote.js';
import type { CommitDraft } from '../hudi/commit-draft.js';
import { writeChanges } from '../hudi/delta-commit.js';
import type { Evaluation } from '../state/evaluate.js';
import type { Churn } from '../state/state-file.js';
import type { FileGroupState } from './file-groups.js';
import { type Output, sinkNames } from './output.js';
import { dropPlacements, placeRows } from './placement.js';
import { anchorColumns, collectResults, refuseKeys } from './results.js';

export interface SinkOptions {
  readonly groups: readonly FileGroupState[];
  /** The least ordering value that a written row may have. */
  readonly minOrdering: number;
  readonly churn: Churn;
  /** Called only if there is something to write. */
  readonly draft: () => Promise<CommitDraft>;
}

/**
 * The key index of a table says, for each key, its anchor, its file group and the digest of its row. The functions here
 * compare results with it, write the difference as files, and bring it up to date. They give the table's new groups.
 */
function indexOf({ definition }: Output): string {
  return `state.${identifier(`index_${definition.name}`)}`;
}

/** Makes the index anew. `stored` is the table of `readStoredRows`, unless there are no rows to keep. */
export async function sinkAll(
  db: Database,
  output: Output,
  { rows }: Evaluation,
  stored: string | undefined,
  options: SinkOptions,
): Promise<FileGroupState[]> {
  const results = await collectResults(db, output, rows);
  await db.run(`
    create table ${indexOf(output)} as
    select ${indexColumns(output)}, 0 as _lj_group, false as _lj_dead from (${results}) limit 0`);
  const diff = stored
    ? await collectDiff(db, output, results, `select *, null::bigint as _lj_row from ${stored}`, 'true')
    : `select *, null::integer as _lj_from, true as _lj_changed, true as _lj_stays from (${results})`;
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
  const previous = evaluation.superseded(`select rowid as _lj_row, * from ${index} where not _lj_dead`);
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
  return writeDiff(db, output, diff, options);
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
  await db.run(`
    create temp table diff as
    select ${[...values, ...anchors].join(', ')}, f._lj_time, f._lj_digest, p._lj_row, p._lj_group as _lj_from,
           f._lj_digest is distinct from p._lj_digest as _lj_changed, f._lj_digest is not null as _lj_stays
    from (${results}) f full join (${previous}) p on ${sameColumns(sinkNames(output.key), 'f', 'p')}
    where f._lj_digest is distinct from p._lj_digest or ${alsoWanted};
    drop table fresh`);
  return 'select *, rowid as _lj_position from diff';
}

async function writeDiff(db: Database, output: Output, diff: string, options: SinkOptions): Promise<FileGroupState[]> {
  const { changes, groups, rowBytes } = await placeRows(db, output, diff, options.groups);
  if (changes.length > 0) {
    const values = output.columns.map(({ name }, index) => `c${index} as ${identifier(name)}`);
    const relation = `(
      select ${values.join(', ')}, greatest(_lj_time, ${options.minOrdering}) as ${identifier(output.ordering.name)},
             _lj_number, _lj_target, _lj_leaves
      from placed)`;
    await writeChanges(db, await options.draft(), { relation, groups: changes, rowBytes });
  }
  options.churn.appended += await db.run(`
    insert into ${indexOf(output)} select ${indexColumns(output)}, _lj_group, false from placed where _lj_stays`);
  await dropPlacements(db);
  await db.run('drop table if exists diff; drop table if exists fresh');
  return groups;
}

function indexColumns(output: Output): string {
  return [...sinkNames(output.key), ...anchorColumns(output), '_lj_digest'].join(', ');
}
