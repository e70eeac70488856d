import { sourceTable } from '../config/values.js';
import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { type CatalogTable, readCatalog, type TableName } from '../postgres/catalog.js';
import type { Connection } from '../postgres/connection.js';

export interface ForeignKey {
  readonly table: number;
  readonly columns: readonly string[];
  readonly parent: number;
  readonly parentColumns: readonly string[];
}

/** A database as `init` sees it. Tables go by their OIDs. */
export interface Survey {
  readonly database: string;
  readonly tables: readonly CatalogTable[];
  /** The tables that need no schema before their names. */
  readonly visible: readonly number[];
  readonly foreignKeys: readonly ForeignKey[];
  /** Those that no lakejoin made. */
  readonly publications: readonly string[];
}

/** Partitions come with their tables, and what an extension owns is not the user's. */
const USER_TABLES = `
  select format('%I.%I', nspname, relname) as name from pg_class c join pg_namespace n on n.oid = relnamespace
  where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition and nspname !~ '^(pg_|information_schema$)'
    and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
  order by nspname <> 'public', nspname, relname`;

const columnNames = (table: string, numbers: string): string => `array(
  select attname::text from unnest(${numbers}) with ordinality k (number, place)
  join pg_attribute on attrelid = ${table} and attnum = number order by place)`;

const FOREIGN_KEYS = `
  select distinct conrelid as table, ${columnNames('conrelid', 'conkey')} as columns, conkey,
         confrelid as parent, ${columnNames('confrelid', 'confkey')} as "parentColumns"
  from pg_constraint where contype = 'f' order by conkey, parent`;

/** Reads the catalog, and no rows. Without `wanted`, it takes every table. */
export async function survey(sql: Connection, wanted: readonly string[] | undefined): Promise<Survey> {
  const names = wanted
    ? wanted.map(spellings)
    : (await sql.rows<{ name: string }>(USER_TABLES)).map(({ name }): TableName => [name, name]);
  const found = await readCatalog(sql, names);
  const unknown = wanted?.filter((_, index) => !found[index]) ?? [];
  if (unknown.length > 0) {
    const remedy = "Spell each as in SQL, with its schema if that is not on the role's search_path.";
    throw new LakejoinError('config', `--tables names ${unknown.join(', ')}, which Postgres does not have.`, remedy);
  }
  const tables = [...new Map(found.flatMap((table) => (table ? [[table.oid, table]] : []))).values()];
  const rest = await sql.row<Pick<Survey, 'database' | 'visible' | 'publications'>>(
    `select current_database() as database,
            array(select oid from unnest($1::oid[]) oid where pg_table_is_visible(oid)) as visible,
            array(select pubname::text from pg_publication
                  where coalesce(obj_description(oid, 'pg_publication'), '') !~ '^lakejoin pipeline '
                  order by puballtables, pubname) as publications`,
    [tables.map(({ oid }) => oid)],
  );
  return { ...rest, tables, foreignKeys: await sql.rows<ForeignKey>(FOREIGN_KEYS) };
}

/** As SQL would read it, and failing that letter for letter, since a shell takes quotes away. */
function spellings(name: string): TableName {
  const exact = (name || ' ')
    .split(/(?<=.)\.(.+)/s, 2)
    .map(identifier)
    .join('.');
  try {
    return [sourceTable(name), exact];
  } catch {
    return [exact, exact];
  }
}
