import { literal } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { type CatalogTable, qualifiedName } from './catalog.js';
import type { Connection } from './connection.js';
import { PUBLISHES_GENERATED } from './source-table.js';

export interface Publication {
  /** The pipeline that made it, if one did. */
  readonly owner: string | undefined;
  readonly tableOids: readonly number[];
  /** Changes with every edit, even one that is undone. */
  readonly version: string;
}

const COMMENT_PREFIX = 'lakejoin pipeline ';

export async function readPublication(sql: Connection, name: string): Promise<Publication | undefined> {
  const [row] = await sql.rows<{ comment: string | null; tableOids: number[]; version: string }>(
    `select obj_description(p.oid, 'pg_publication') as comment,
            array(select prrelid from pg_publication_rel where prpubid = p.oid) as "tableOids",
            md5(concat(p.oid, ' ', p.xmin, array(select oid from pg_publication_rel where prpubid = p.oid order by 1))) as version
     from pg_publication p where pubname = $1`,
    [name],
  );
  if (!row) return undefined;
  return {
    ...row,
    owner: row.comment?.startsWith(COMMENT_PREFIX) ? row.comment.slice(COMMENT_PREFIX.length) : undefined,
  };
}

/** Two lakes that shared a slot would each take changes away from the other. */
export function foreignOwnership(name: string): LakejoinError {
  return new LakejoinError(
    'fatal',
    `The slot or the publication ${name} exists already, and does not belong to the lake at this storage.url.`,
    'Give this pipeline another name. If the other one is no longer used, run `lakejoin teardown` first.',
  );
}

/** Makes the publication, or puts it right. It must exist before the slot does. */
export async function ensurePublication(
  sql: Connection,
  name: string,
  owner: string,
  tables: readonly CatalogTable[],
  version: number,
): Promise<void> {
  const list = tables.map((table) => `only ${qualifiedName(table)}`).join(', ');
  const generated = version >= PUBLISHES_GENERATED ? ', publish_generated_columns = stored' : '';
  await sql.run(`
    drop publication if exists ${name};
    create publication ${name} ${list && `for table ${list}`}
      with (publish = 'insert, update, delete, truncate', publish_via_partition_root = true${generated});
    comment on publication ${name} is ${literal(COMMENT_PREFIX + owner)}`);
}

export async function unpublishTable(sql: Connection, name: string, table: CatalogTable): Promise<void> {
  await sql.run(`alter publication ${name} drop table only ${qualifiedName(table)}`);
}

export async function dropPublication(sql: Connection, name: string): Promise<void> {
  await sql.run(`drop publication if exists ${name}`);
}
