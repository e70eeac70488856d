import type { Database } from '../duckdb/database.js';
import { identifier, identifiers, sameColumns } from '../duckdb/quote.js';
import { spreadOf } from '../duckdb/wide-rows.js';
import type { TableChanges } from '../spool/changes.js';
import { readSpoolSql } from '../spool/read.js';
import type { SpoolFile } from '../spool/spool.js';
import type { InputTable } from '../sql/inputs.js';
import { decodeSql, explainDecoding, spooledColumns, type SpooledTable } from './decode.js';
import { fold } from './fold.js';
import type { Churn } from './state-file.js';

/** What a batch did to a mirror, in temporary tables. */
export interface MirrorChange {
  /** See `fold`. */
  readonly changed: string;
  /** A SELECT of the table's columns from those that are not deletes. */
  readonly live: string;
  /** The rows that those replaced, with `_lj_time`, if any of their columns were asked for. */
  readonly replaced: string | undefined;
  readonly truncatedAt: number | undefined;
}

function mirrorOf({ id }: InputTable): string {
  return `state.mirror_${id}`;
}

export function columnsSql({ columns }: InputTable): string {
  return identifiers(columns.map(({ name }) => name));
}

/** The table's present rows. */
export function mirrorSql(table: InputTable): string {
  return `select ${columnsSql(table)} from ${mirrorOf(table)} where not _lj_dead`;
}

export async function createMirror(db: Database, table: InputTable): Promise<void> {
  const columns = table.columns.map(({ name, type }) => `${identifier(name)} ${type}`);
  await db.run(`create table ${mirrorOf(table)} (${columns.join(', ')}, _lj_dead boolean)`);
}

/** Adds a segment of a snapshot, which has a filler after the table's columns. */
export async function loadSegment(db: Database, table: SpooledTable, segment: SpoolFile): Promise<void> {
  const values = table.columns.map(
    ({ name }, index) => `${decodeSql(table, index, `e.c${index}`, 'e')} as ${identifier(name)}`,
  );
  const rows = readSpoolSql(segment, [...spooledColumns(table), ['filler', 'VARCHAR']]);
  await append(
    db,
    table,
    `select ${values.join(', ')} from ${rows} e`,
    spreadOf(db, segment.bytes / (segment.rows + 1)),
  ).catch((error: unknown) => explainDecoding(table, error));
}

/** Spreads wide rows out with fillers, which have only the row's key and a null `_lj_dead`. They die with their row. */
function append(db: Database, table: InputTable, rows: string, spread: number): Promise<number> {
  if (spread === 1) return db.run(`insert into ${mirrorOf(table)} select *, false from (${rows})`);
  const values = table.columns.map(({ name }) =>
    table.key.includes(name) ? identifier(name) : `if(_lj_copy = 0, ${identifier(name)}, null)`,
  );
  return db.run(`
    insert into ${mirrorOf(table)} select ${values.join(', ')}, if(_lj_copy = 0, false, null)
    from (select *, unnest(range(${spread})) as _lj_copy from (${rows}))`);
}

export async function applyChanges(
  db: Database,
  table: SpooledTable,
  changes: TableChanges,
  oldColumns: readonly string[],
  churn: Churn,
): Promise<MirrorChange> {
  const mirror = mirrorOf(table);
  const changed = `changed_${table.id}`;
  const replaced = oldColumns.length > 0 ? `replaced_${table.id}` : undefined;
  const isChanged = sameColumns(table.key, 'm', 'c');
  if (changes.truncatedAt)
    churn.killed += await db.run(`update ${mirror} set _lj_dead = true where _lj_dead is not true`);
  const folded = await fold(db, table, changes, mirrorSql(table), changed);
  const live = `select ${columnsSql(table)} from (${folded.select()}) where _lj_live`;
  if (replaced) {
    await db.run(`
      create temp table ${replaced} as
      select ${identifiers(oldColumns, 'm')}, c._lj_time from ${mirror} m join ${changed} c on ${isChanged} and not m._lj_dead`);
  }
  churn.killed += await db.run(
    `update ${mirror} m set _lj_dead = true from ${changed} c where ${isChanged} and m._lj_dead is not true`,
  );
  churn.appended += await append(db, table, live, folded.spread);
  return { changed, live, replaced, truncatedAt: changes.truncatedAt };
}

export async function dropChange(db: Database, { changed, replaced }: MirrorChange): Promise<void> {
  await db.run(`drop table ${changed}; ${replaced ? `drop table ${replaced}` : ''}`);
}
