import { identifier } from '../duckdb/quote.js';
import type { Decoding } from '../spool/changes.js';
import type { InputColumn, InputTable } from '../sql/inputs.js';
import { type CatalogColumn, type CatalogTable, displayName, qualifiedName } from './catalog.js';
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

const MIN_SCALE = 9;

export function usedColumns(table: CatalogTable, isUsed: (column: string) => boolean): CatalogColumn[] {
  return table.columns.filter(({ name }) => isUsed(name) || table.key?.includes(name));
}

/** Maps the columns' types. With a connection, it adds to `scales` what that lacks, which reads the table. */
export async function sourceTableOf(
  sql: Connection | undefined,
  table: CatalogTable,
  used: readonly CatalogColumn[],
  overrideOf: (column: CatalogColumn) => string | undefined,
  scales: Scales,
): Promise<SourceTable> {
  const name = displayName(table);
  const scaleKey = (column: CatalogColumn): string => `${name}.${column.name}`;
  const unmeasured = used.filter((it) => lacksScale(it.type) && !overrideOf(it) && !(scaleKey(it) in scales));
  if (sql && unmeasured.length > 0) {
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
