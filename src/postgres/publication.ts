import { literal } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { type CatalogTable, qualifiedName } from './catalog.js';
import type { Connection } from './connection.js';
import { PUBLISHES_GENERATED } from './table-rules.js';

export interface Publication {
  /** The pipeline that made it, if one did. */
  readonly owner: string | undefined;
  /** The checkpoint that the lake was at then. This database's history includes it. */
  readonly checkpoint: string | undefined;
  /** The tables whose UPDATEs or DELETEs it publishes, which therefore need a replica identity. */
  readonly tableOids: readonly number[];
  /** Changes with every edit, even one that is undone. */
  readonly version: string;
}

export async function readPublication(sql: Connection, name: string): Promise<Publication | undefined> {
  const [row] = await sql.rows<{ comment: string | null; tableOids: number[]; version: string }>(
    `select obj_description(p.oid, 'pg_publication') as comment,
            array(select prrelid from pg_publication_rel where prpubid = p.oid and (pubupdate or pubdelete)) as "tableOids",
            md5(concat(p.oid, ' ', p.xmin, array(select oid from pg_publication_rel where prpubid = p.oid order by 1))) as version
     from pg_publication p where pubname = $1`,
    [name],
  );
  const [, owner, checkpoint] = /^lakejoin pipeline (\S+)(?: after (\S+))?$/.exec(row?.comment ?? '') ?? [];
  return row && { ...row, owner, checkpoint };
}

/** Two lakes that shared a slot would each take changes away from the other. */
export function foreignOwnership(name: string): LakejoinError {
  return new LakejoinError(
    'fatal',
    `The slot or the publication ${name} exists already, and does not belong to the lake at this storage.url.`,
    'Give this pipeline another name. If the other one is no longer used, run `lakejoin teardown` first.',
  );
}

/** The names of slots are shared by a server's databases. */
export function foreignDatabase(name: string, database: string | null): LakejoinError {
  return new LakejoinError(
    'fatal',
    `The slot ${name} exists already, and belongs to ${database ? `the database ${database}` : 'a standby'}.`,
    'Give this pipeline another name. If that slot is no longer used, run `lakejoin teardown` on its database first.',
  );
}

export function publicationOptions(version: number): string {
  const generated = version >= PUBLISHES_GENERATED ? ', publish_generated_columns = stored' : '';
  return `publish = 'insert, update, delete, truncate', publish_via_partition_root = true${generated}`;
}

/** Makes the publication anew. It must exist before the slot does. */
export async function replacePublication(
  sql: Connection,
  name: string,
  { owner, checkpoint }: Pick<Publication, 'owner' | 'checkpoint'>,
  tables: readonly CatalogTable[],
  version: number,
): Promise<void> {
  const comment = `lakejoin pipeline ${owner}${checkpoint ? ` after ${checkpoint}` : ''}`;
  await sql.run(`
    drop publication if exists ${name};
    create publication ${name} with (${publicationOptions(version)});
    comment on publication ${name} is ${literal(comment)}`);
  // To hold one table's lock while waiting for another's could deadlock with a migration.
  for (const table of tables) await sql.run(`alter publication ${name} add table only ${qualifiedName(table)}`);
}

/** Unlike taking a table out, this waits for no lock, such as that of an index being built for a new key. */
export async function publishInsertsOnly(sql: Connection, name: string): Promise<void> {
  await sql.run(`alter publication ${name} set (publish = 'insert')`);
}

export async function dropPublication(sql: Connection, name: string): Promise<void> {
  await sql.run(`drop publication if exists ${name}`);
}
