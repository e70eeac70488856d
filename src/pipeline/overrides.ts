import type { Database } from '../duckdb/database.js';
import { literal } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { type CatalogColumn, type CatalogTable, displayName } from '../postgres/catalog.js';

/** Checks `source.columns`, and gives the type that it sets for a column, as DuckDB spells it. */
export async function readOverrides(
  db: Database,
  overrides: Readonly<Record<string, string>>,
  tables: readonly CatalogTable[],
): Promise<(table: CatalogTable, column: CatalogColumn) => string | undefined> {
  const names = (table: CatalogTable, { name }: CatalogColumn): string[] =>
    [`${table.schema}.${table.name}`, displayName(table), table.name].map((prefix) => `${prefix}.${name}`);
  const known = new Set(tables.flatMap((table) => table.columns.flatMap((column) => names(table, column))));
  const types = new Map<string, string>();
  for (const [name, type] of Object.entries(overrides)) {
    if (!known.has(name)) {
      const message = `source.columns names ${name}, which is not a column of a table that a query reads.`;
      throw new LakejoinError('config', message, 'Correct the name, or remove it.');
    }
    const sql = `select typeof(from_json('null', ${literal(JSON.stringify(type))})) as spelled`;
    const { spelled } = await db.row<{ spelled: string }>(sql).catch(() => {
      const message = `source.columns gives ${name} a type that DuckDB does not know.`;
      throw new LakejoinError('config', message, 'Use a type such as DOUBLE, VARCHAR or DECIMAL(38,12).');
    });
    types.set(name, spelled);
  }
  return (table, column) =>
    names(table, column)
      .map((name) => types.get(name))
      .find(Boolean);
}
