import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import type { Decoding } from '../spool/changes.js';
import type { InputColumn, InputTable } from '../sql/inputs.js';
import { type CatalogColumn, type CatalogRelation, type CatalogTable, displayName, qualifiedName } from './catalog.js';
import { decodingOf, equalityOf, lacksScale, MAX_DIGITS } from './column-types.js';
import type { Connection } from './connection.js';

export interface SourceColumn extends InputColumn, Decoding {
  readonly catalog: CatalogColumn;
}

/** A table that we copy and follow, with the columns that are its key or that a query uses. */
export interface SourceTable extends InputTable {
  readonly catalog: CatalogTable;
  readonly columns: readonly SourceColumn[];
}

/** The scale chosen for each `numeric` column that declares none, by `table.column`. */
export type Scales = Record<string, number>;

/** From this version, stored generated columns can be published. */
export const PUBLISHES_GENERATED = 18;
const MIN_SCALE = 9;

export function usedColumns(table: CatalogTable, isUsed: (column: string) => boolean): CatalogColumn[] {
  return table.columns.filter(({ name }) => isUsed(name) || table.key?.includes(name));
}

/** Refuses a table whose stream would not tell the whole truth, or whose publication would harm its writers. */
export function checkTable(table: CatalogTable, columns: readonly CatalogColumn[], version: number): void {
  const name = displayName(table);
  const refuse = (problem: string, remedy: string): never => {
    throw new LakejoinError('fatal', `The table ${name} ${problem}.`, remedy);
  };
  if (!'rp'.includes(table.kind)) {
    refuse('is a view or a foreign table, which Postgres cannot replicate', 'Query the tables behind it.');
  }
  if (table.kind === 'r' && table.descendants.length > 0) {
    refuse('has inheritance children', 'Use declarative partitioning, or query the children with UNION ALL.');
  }
  for (const relation of [table, ...table.descendants]) {
    const subject = relation === table ? '' : `has a partition, ${displayName(relation)}, that `;
    if (relation.kind === 'f') refuse(`${subject}is a foreign table`, 'Detach it, or query the other partitions.');
    if (!relation.isLogged) refuse(`${subject}is unlogged`, `Run \`alter table ${displayName(relation)} set logged\`.`);
    if (!relation.key) {
      refuse(
        `${subject}has no primary key that can serve as its replica identity`,
        'Give it a primary key that is not deferrable, with replica identity default or full.',
      );
    }
    if (relation.identity !== 'f' && !table.key!.every((column) => relation.key!.includes(column))) {
      refuse(`${subject}has another replica identity`, 'Give the table and its partitions the same replica identity.');
    }
  }
  if (blocksWriters(table, version)) {
    refuse('has a virtual generated column and replica identity full', 'Set its replica identity to default.');
  }
  if (table.hidesRows) refuse('has row-level security, which would hide rows', 'Give the role BYPASSRLS.');
  for (const column of columns) {
    const label = `has a column, ${column.name}, that`;
    if (!column.isReadable) refuse(`${label} the role may not read`, `Run \`grant select on ${name} to\` the role.`);
    if (column.generated === 'v' || (column.generated && version < PUBLISHES_GENERATED)) {
      const remedy = `Compute it in the query instead. Leave it out of a * with \`* exclude (${column.name})\`.`;
      refuse(`${label} is generated, and so not replicated`, remedy);
    }
    const twins = columns.filter((other) => other.name.toLowerCase() === column.name.toLowerCase());
    if (twins.length > 1) refuse(`${label} differs from another only in case`, 'Rename one of them.');
    if (/^_lj_/i.test(column.name))
      refuse(`${label} starts with _lj_, which lakejoin reserves`, 'Leave it out, or rename it.');
  }
}

/** Postgres sends a partition's changes once, as its published ancestor's. */
export function checkOverlap(tables: readonly CatalogTable[]): void {
  for (const table of tables) {
    const partition = table.descendants.find(({ oid }) => tables.some((other) => other.oid === oid));
    if (!partition) continue;
    throw new LakejoinError(
      'fatal',
      `The queries read both the table ${displayName(table)} and its partition ${displayName(partition)}.`,
      `Read ${displayName(table)} with a WHERE clause in place of the partition.`,
    );
  }
}

/** Whether publishing the table makes Postgres refuse its UPDATEs and DELETEs. */
export function blocksWriters(table: CatalogTable, version: number): boolean {
  const hasVirtual = version >= PUBLISHES_GENERATED && table.columns.some(({ generated }) => generated === 'v');
  const blocks = ({ kind, identity, key }: CatalogRelation): boolean =>
    kind === 'r' && (identity === 'f' ? hasVirtual : !key);
  return [table, ...table.descendants].some(blocks);
}

/** Maps the columns' types. It adds to `scales` what that lacks, which reads the table. */
export async function sourceTableOf(
  sql: Connection,
  table: CatalogTable,
  used: readonly CatalogColumn[],
  overrideOf: (column: CatalogColumn) => string | undefined,
  scales: Scales,
): Promise<SourceTable> {
  const name = displayName(table);
  const scaleKey = (column: CatalogColumn): string => `${name}.${column.name}`;
  const unmeasured = used.filter((it) => lacksScale(it.type) && !overrideOf(it) && !(scaleKey(it) in scales));
  if (unmeasured.length > 0) {
    const { found } = await sql.row<{ found: (number | null)[] }>(
      `select array[${unmeasured.map(maxScaleSql).join(', ')}] as found from ${qualifiedName(table)}`,
    );
    for (const [at, column] of unmeasured.entries()) {
      scales[scaleKey(column)] = Math.min(Math.max(found[at] ?? 0, MIN_SCALE), MAX_DIGITS - MIN_SCALE);
    }
  }
  const columns = used.map((column) => ({
    name: column.name,
    catalog: column,
    equality: equalityOf(column),
    ...decodingOf(column.type, scales[scaleKey(column)] ?? MIN_SCALE, overrideOf(column)),
  }));
  return { id: table.oid, name, catalog: table, columns, key: table.key! };
}

function maxScaleSql({ name, type }: CatalogColumn): string {
  if (type.dimensions === 0) return `max(min_scale(${identifier(name)}))`;
  return `max((select max(min_scale(item)) from unnest(${identifier(name)}) item))`;
}
