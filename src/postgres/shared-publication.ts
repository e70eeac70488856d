/** A publication that someone else made and keeps. It may hold other tables too, and be edited at any time. */
import { identifier } from '../duckdb/quote.js';
import { type CatalogColumn, type CatalogTable, displayName, qualifiedName } from './catalog.js';
import type { Connection } from './connection.js';
import { Unmet } from './errors.js';
import { publicationOptions } from './publication.js';
import { columnFlaw, shapeProblems } from './table-rules.js';

type Usage = ReadonlyMap<CatalogTable, readonly CatalogColumn[]>;

interface Terms {
  readonly omitted: readonly string[];
  readonly isViaRoot: boolean;
  readonly isForAll: boolean;
  /** The tables under whose names it sends changes. Before Postgres 15, all their rows and columns are sent. */
  readonly tables: readonly { schemaname: string; tablename: string; attnames?: string[]; rowfilter?: string | null }[];
}

const PUBLISHES_SCHEMAS = 15;
const OR_ANOTHER = 'That affects its other subscribers too, so you may prefer a publication for lakejoin alone.';

/**
 * Changes with whatever may have kept a change to these tables out of the stream, even if it was undone. Edits that
 * concern only other tables leave it alone.
 *
 * - A table that is not listed by name drops out while it is unlogged, which gives it a new file, or while it is in
 *   another schema, which rewrites its row in pg_depend.
 * - A partition's TRUNCATE is not sent while a table above it is published. That too gives it a new file. To be a
 *   partition for a while rewrites all its columns.
 */
export async function sharedVersion(sql: Connection, name: string, oids: number[], version: number): Promise<string> {
  const schemas = `array(select n.oid from pg_publication_namespace n where pnpubid = p.oid and pnnspid = c.relnamespace)`;
  const [row] = await sql.rows<{ version: string }>(
    `select md5(concat('shared ', p.oid, ' ', p.xmin, array(
       select row(c.oid, r.oid,
         case when r.oid is null or (pubviaroot and c.relispartition) then c.relfilenode end,
         case when pubviaroot then (
           select min(a.xmin::text::bigint) from pg_attribute a where attrelid = c.oid and attnum > 0 and not attisdropped) end,
         case when not puballtables then concat(${version >= PUBLISHES_SCHEMAS ? schemas : "''"}, array(
           select d.xmin::text from pg_depend d
           where classid = 'pg_class'::regclass and objid = c.oid and refclassid = 'pg_namespace'::regclass)) end,
         (select min(i.xmin::text) from pg_inherits i where inhrelid = c.oid))::text
       from pg_class c left join pg_publication_rel r on r.prpubid = p.oid and r.prrelid = c.oid
       where c.oid = any (array(select own from unnest($2::oid[]) own
                                union select relid::oid from unnest($2::oid[]) own, pg_partition_ancestors(own)))
       order by c.oid))) as version
     from pg_publication p where pubname = $1`,
    [name, oids],
  );
  return row?.version ?? '';
}

/** All that keeps the publication from sending every change to the used columns, under each table's own name. */
export async function sharedProblems(sql: Connection, name: string, usage: Usage, version: number): Promise<Unmet[]> {
  const terms = await readTerms(sql, name);
  if (!terms) {
    const tables = [...usage.keys()].filter((table) => mayBePublished(table, version)).map(qualifiedName);
    const list = tables.length > 0 ? ` for table ${tables.join(', ')}` : '';
    return [
      new Unmet(
        `The publication ${name}, which source.publication names, is not in this database.`,
        'Correct its name, in which case matters, or have it made: `lakejoin check --sql` prints the statement.',
        [`create publication ${identifier(name)}${list} with (${publicationOptions(version)})`],
      ),
    ];
  }
  const omission = new Unmet(
    `The publication ${name} does not publish ${terms.omitted.join(' or ')}.`,
    `Set its publish to 'insert, update, delete, truncate'. ${OR_ANOTHER}`,
  );
  return [
    ...(terms.omitted.length > 0 ? [omission] : []),
    ...[...usage].flatMap(([table, used]) => [...coverageProblems(name, terms, table, used, version)]),
  ];
}

/** Undefined if there is no such publication. */
export async function readTerms(sql: Connection, name: string): Promise<Terms | undefined> {
  const [terms] = await sql.rows<Terms>(
    `select pubviaroot as "isViaRoot", puballtables as "isForAll",
            array_remove(array[case when not pubinsert then 'insert' end, case when not pubupdate then 'update' end,
              case when not pubdelete then 'delete' end, case when not pubtruncate then 'truncate' end], null) as omitted,
            (select coalesce(jsonb_agg(t), '[]') from pg_publication_tables t where t.pubname = $1) as tables
     from pg_publication where pubname = $1`,
    [name],
  );
  return terms;
}

export function* coverageProblems(
  name: string,
  { tables, isViaRoot, isForAll }: Terms,
  table: CatalogTable,
  used: readonly CatalogColumn[],
  version: number,
): Generator<Unmet> {
  if (!'rp'.includes(table.kind)) return;
  const [subject, shown] = [`The publication ${name}`, displayName(table)];
  const entry = tables.find(({ schemaname, tablename }) => schemaname === table.schema && tablename === table.name);
  if (table.kind === 'p' && !isViaRoot) {
    const remedy = `Set its publish_via_partition_root to true. ${OR_ANOTHER}`;
    yield new Unmet(`${subject} would send the changes of ${shown} under the names of its partitions.`, remedy);
  } else if (!entry && isViaRoot && table.attachment) {
    const remedy = `Publish ${shown} without the partitioned table above it, or read that table instead.`;
    yield new Unmet(`${subject} does not send the changes of the partition ${shown} under its own name.`, remedy);
  } else if (!entry && (table.isLogged || !isForAll)) {
    const statement = `alter publication ${identifier(name)} add table ${qualifiedName(table)}`;
    const statements = mayBePublished(table, version) ? [statement] : [];
    yield new Unmet(`${subject} does not have the table ${shown}.`, `Add the table. ${OR_ANOTHER}`, statements);
  }
  if (entry?.rowfilter) {
    const remedy = `Publish all its rows, and filter in the query. ${OR_ANOTHER}`;
    yield new Unmet(`${subject} has a row filter on ${shown}.`, remedy);
  }
  const unsent = used.filter((it) => entry?.attnames?.includes(it.name) === false && !columnFlaw(it, used, version));
  if (unsent.length > 0) {
    const remedy = `Leave that out of the queries, or publish it. ${OR_ANOTHER}`;
    yield new Unmet(`${subject} leaves ${unsent.map((it) => it.name).join(', ')} out of ${shown}.`, remedy);
  }
}

/** Publishing a table without an identity makes its UPDATEs fail, so each of its problems must have a statement. */
function mayBePublished(table: CatalogTable, version: number): boolean {
  return [...shapeProblems(table, version)].every(({ statements }) => statements.length > 0);
}
