import { identifier } from '../duckdb/quote.js';
import type { Connection } from './connection.js';

/** A type with its domains and arrays unwrapped. */
export interface CatalogType {
  /** Of the innermost type, such as `int4` or `citext`. */
  readonly name: string;
  /** Built in, not a user's type of the same name. */
  readonly isBuiltIn: boolean;
  readonly modifier: number;
  /** 0 unless it is an array. */
  readonly dimensions: number;
  readonly isEnum: boolean;
  /**
   * What changes the text of stored values, in this type and all that it contains: each enum label by OID, as its
   * version, a space and its text, and each composite's fields.
   */
  readonly labels: Readonly<Record<string, string>>;
}

export interface CatalogColumn {
  readonly name: string;
  readonly number: number;
  readonly typeOid: number;
  readonly modifier: number;
  readonly type: CatalogType;
  /** `s` for stored, `v` for virtual, or empty. */
  readonly generated: string;
  readonly isDeterministic: boolean;
  readonly isReadable: boolean;
  /** Changes with every ALTER of the column. */
  readonly version: string;
}

/** A table, or one of its partitions. */
export interface CatalogRelation {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  /** `pg_class.relkind`. */
  readonly kind: string;
  readonly isLogged: boolean;
  /** Changes when the table is rewritten or truncated. */
  readonly file: number;
  readonly estimatedRows: number;
  /** `pg_class.relreplident`. */
  readonly identity: string;
  /** The columns that name a row in the stream, if there are any. */
  readonly key: readonly string[] | null;
  /** Changes when the key's constraint is dropped and added again. */
  readonly keyOid: number | null;
  /** Without a key: an index that would be one under another replica identity. */
  readonly spareIndex?: { readonly name: string; readonly isPrimary: boolean } | null;
  /** Changes when a partition is attached. */
  readonly attachment: string | null;
  /** A partition that was created in its parent, and so has had no rows that the stream lacks. */
  readonly isBornEmpty: boolean;
}

export interface CatalogTable extends CatalogRelation {
  /** The role that asked. */
  readonly reader: string;
  /** Whether the role may use the table's schema. */
  readonly isReachable: boolean;
  readonly hidesRows: boolean;
  readonly columns: readonly CatalogColumn[];
  /** Partitions at every level, or inheritance children. */
  readonly descendants: readonly CatalogRelation[];
}

/** A name as a query spells it. Its spellings are tried in order, through the role's search path. */
export type TableName = readonly [string, string];

/** The indexes `i` of the relation `c` that identify its rows, with their columns `k`. */
const UNIQUE_INDEXES = `pg_index i, lateral (
    select jsonb_agg(a.attname order by a.attnum) as names, count(*) filter (where a.attnotnull) as required
    from pg_attribute a where a.attrelid = c.oid and a.attnum = any ((i.indkey::int2[])[0:i.indnkeyatts - 1])) k
  where i.indrelid = c.oid and i.indisunique and i.indimmediate and i.indisvalid and i.indpred is null
    and k.required = i.indnkeyatts`;

/** Under FULL, any of those will do as a key. */
const RELATION_JSON = `jsonb_build_object(
  'oid', c.oid::bigint, 'name', c.relname, 'schema', (select nspname from pg_namespace where oid = c.relnamespace),
  'kind', c.relkind, 'isLogged', c.relpersistence = 'p', 'file', c.relfilenode::bigint, 'identity', c.relreplident,
  'estimatedRows', case when c.reltuples > 0 then c.reltuples else 0 end,
  'attachment', (select min(xmin::text) from pg_inherits where inhrelid = c.oid),
  'isBornEmpty', c.relispartition and c.relfilenode in (c.oid, 0) and exists (
    select from pg_attribute a join pg_attribute ctid on ctid.attrelid = c.oid and ctid.attname = 'ctid'
    where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped and a.xmin = ctid.xmin and a.cmin = ctid.cmin),
  'key', null, 'keyOid', null) || coalesce((
    select jsonb_build_object('key', k.names, 'keyOid', coalesce(
      (select min(oid::bigint) from pg_constraint where conrelid = c.oid and conindid = i.indexrelid and contype <> 'f'),
      i.indexrelid::bigint))
    from ${UNIQUE_INDEXES}
      and case c.relreplident when 'd' then i.indisprimary when 'i' then i.indisreplident else c.relreplident = 'f' end
    order by i.indisprimary desc, i.indexrelid limit 1), jsonb_build_object('spareIndex', (
      select jsonb_build_object('name', (select relname from pg_class where oid = i.indexrelid), 'isPrimary', i.indisprimary)
      from ${UNIQUE_INDEXES} order by i.indisprimary desc, i.indexrelid limit 1)))`;

/** Unlike `to_regclass` alone, this finds a table in a schema that the role may not use, so that we can say so. */
const oidSql = (name: string): string => `coalesce(
  case when cardinality(parse_ident(${name})) = 1 then to_regclass(${name})::oid end,
  (select r.oid from parse_ident(${name}) parts, pg_class r join pg_namespace n on n.oid = r.relnamespace
   where r.relname = parts[cardinality(parts)]::name and case when cardinality(parts) = 2 then n.nspname = parts[1]::name
     else quote_ident(n.nspname) = any (regexp_split_to_array(current_setting('search_path'), ' *, *')) end
   limit 1))`;

const TABLES_SQL = `
  select (
    select ${RELATION_JSON} || jsonb_build_object(
      'reader', current_user, 'isReachable', has_schema_privilege(c.relnamespace, 'usage'),
      'hidesRows', row_security_active(c.oid),
      'columns', (
        select coalesce(jsonb_agg(jsonb_build_object(
          'name', attname, 'number', attnum, 'typeOid', atttypid::bigint, 'modifier', atttypmod, 'dimensions', attndims,
          'generated', attgenerated, 'version', a.xmin::text,
          'isReadable', has_column_privilege(c.oid, attnum, 'select'),
          'isDeterministic', coalesce((select collisdeterministic from pg_collation where oid = attcollation), true)
        ) order by attnum), '[]')
        from pg_attribute a where attrelid = c.oid and attnum > 0 and not attisdropped),
      'descendants', (
        with recursive tree (oid) as (
          select inhrelid from pg_inherits where inhparent = c.oid
          union select inhrelid from pg_inherits join tree on inhparent = tree.oid)
        select coalesce(jsonb_agg(${RELATION_JSON} order by c.oid), '[]') from tree join pg_class c using (oid)))
    from pg_class c where c.oid = coalesce(${oidSql('first')}, ${oidSql('second')})) as table
  from unnest($1::text[], $2::text[]) with ordinality names (first, second, position) order by position`;

/** The types that the type `t` is made of. */
const PARTS_SQL = `array(
  select part from unnest(array[t.typbasetype, t.typelem]) part where part <> 0
  union select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped
  union select rngsubtype from pg_range r
        where t.typtype in ('r', 'm') and t.oid in (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid))`;

const TYPES_SQL = `
  with recursive used (oid) as (
    select unnest($1::oid[]) union select unnest(${PARTS_SQL}) from used join pg_type t using (oid))
  select t.oid, t.typname as name, t.typnamespace = 'pg_catalog'::regnamespace as "isBuiltIn", ${PARTS_SQL} as parts,
         t.typbasetype as base, t.typtypmod as modifier, t.typndims as dimensions, t.typtype = 'e' as "isEnum",
         case when t.typinput = 'array_in'::regproc and t.typdelim = ',' then t.typelem else 0 end as element,
         coalesce(
           (select jsonb_object_agg(e.oid, concat(e.xmin, ' ', enumlabel)) from pg_enum e where enumtypid = t.oid),
           (select jsonb_build_object(t.oid, string_agg(attnum::text, ' ' order by attnum)) from pg_attribute
            where attrelid = t.typrelid and attnum > 0 and not attisdropped having count(*) > 0),
           '{}') as labels
  from used join pg_type t using (oid)`;

interface TypeRow extends CatalogType {
  readonly oid: number;
  readonly base: number;
  readonly element: number;
  readonly parts: readonly number[];
}

type TableRow = Omit<CatalogTable, 'columns'> & { columns: (Omit<CatalogColumn, 'type'> & { dimensions: number })[] };

/** Describes tables without locking them. An unknown name gives undefined. */
export async function readCatalog(sql: Connection, names: readonly TableName[]): Promise<(CatalogTable | undefined)[]> {
  const spellings = [names.map(([first]) => first), names.map(([, second]) => second)];
  const tables = (await sql.rows<{ table: TableRow | null }>(TABLES_SQL, spellings)).map(({ table }) => table);
  const typeOids = new Set(tables.flatMap((table) => table?.columns.map(({ typeOid }) => typeOid) ?? []));
  const types = new Map((await sql.rows<TypeRow>(TYPES_SQL, [[...typeOids]])).map((type) => [type.oid, type]));

  const labelsOf = (oid: number): [string, string][] => {
    const type = types.get(oid);
    return type ? [...Object.entries(type.labels), ...type.parts.flatMap(labelsOf)] : [];
  };
  const unwrap = (oid: number, modifier: number, declared: number, dimensions: number): CatalogType => {
    const type = types.get(oid);
    // It was dropped between the two queries.
    if (!type) return { name: 'unknown', isBuiltIn: false, isEnum: false, labels: {}, modifier, dimensions };
    if (type.base) return unwrap(type.base, type.modifier, type.dimensions, dimensions);
    if (type.element && dimensions === 0) return unwrap(type.element, modifier, 0, Math.max(declared, 1));
    const { name, isBuiltIn, isEnum } = type;
    return { name, isBuiltIn, isEnum, labels: Object.fromEntries(labelsOf(oid)), modifier, dimensions };
  };
  return tables.map((table) => {
    if (!table) return undefined;
    const columns = table.columns.map((it) => ({ ...it, type: unwrap(it.typeOid, it.modifier, it.dimensions, 0) }));
    return { ...table, columns };
  });
}

/** Whether each value is one label of an enum. */
export function holdsOneLabel({ type }: CatalogColumn): boolean {
  return type.isEnum && type.dimensions === 0;
}

/** For SQL. */
export function qualifiedName({ schema, name }: CatalogRelation): string {
  return `${identifier(schema)}.${identifier(name)}`;
}

/** For people. */
export function displayName({ schema, name }: CatalogRelation): string {
  const show = (part: string): string => (/^[a-z_][a-z0-9_]*$/.test(part) ? part : identifier(part));
  return schema === 'public' ? show(name) : `${show(schema)}.${show(name)}`;
}
