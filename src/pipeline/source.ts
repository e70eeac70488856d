import { randomBytes } from 'node:crypto';
import type { Config } from '../config/config.js';
import type { Database } from '../duckdb/database.js';
import type { Log } from '../log.js';
import type { CatalogTable } from '../postgres/catalog.js';
import { Connection, type Endpoint } from '../postgres/connection.js';
import { SnapshotNeeded } from '../postgres/errors.js';
import { breakingChange, type Fingerprint } from '../postgres/fingerprint.js';
import { parseLsn } from '../postgres/lsn.js';
import {
  ensurePublication,
  foreignOwnership,
  type Publication,
  readPublication,
  unpublishTable,
} from '../postgres/publication.js';
import { checkHistory, inspectServer, refuseSynchronousRole, type Server } from '../postgres/server.js';
import { createSlot, dropSlot, type ExportedSnapshot, readSlot, slotGap } from '../postgres/slot.js';
import { blocksWriters } from '../postgres/source-table.js';
import { type Blueprint, Queries } from './blueprint.js';
import { slotName } from './context.js';
import type { Progress } from './progress.js';

export interface SourceOptions {
  readonly config: Config;
  readonly db: Database;
  readonly log: Log;
  readonly signal: AbortSignal;
  /** What the lake was made from. Null to accept any database. */
  readonly progress: Progress | null;
  /** The id of the pipeline, if the caller is its writer. */
  readonly pipeline?: string;
}

/** A snapshot that others can import until it is closed. */
export interface Export extends ExportedSnapshot {
  close(): Promise<void>;
}

/** The Postgres side of a pipeline, checked. */
export class Source {
  readonly name: string;
  blueprint!: Blueprint;
  /** Of the catalog that the blueprint was drawn from. */
  fingerprint!: Fingerprint;

  private constructor(
    readonly options: SourceOptions,
    readonly endpoint: Endpoint,
    readonly sql: Connection,
    readonly server: Server,
    readonly queries: Queries,
  ) {
    this.name = slotName(options.config);
  }

  /** Checks the server, the tables and the queries. It creates nothing. */
  static async open(options: SourceOptions): Promise<Source> {
    const { config, db, signal, progress } = options;
    const queries = await Queries.parse(db, config);
    const endpoint = { url: config.source.postgres(), signal };
    const sql = await Connection.open(endpoint);
    try {
      const server = await inspectServer(endpoint, sql);
      if (progress) await checkHistory(endpoint, sql, server, progress.source, parseLsn(progress.position));
      const source = new Source(options, endpoint, sql, server, queries);
      const { resolved, fingerprint } = await source.#readCatalog();
      source.fingerprint = fingerprint;
      source.blueprint = await queries.bind(db, sql, resolved, server.version, progress?.scales ?? {});
      return source;
    } catch (error) {
      await sql.close();
      throw error;
    }
  }

  /** Says why the stream cannot carry on from the lake's position, if it cannot. */
  async gapSince({ fingerprint, position }: Progress): Promise<string | undefined> {
    return (
      slotGap(await readSlot(this.sql, this.name), parseLsn(position)) ?? breakingChange(fingerprint, this.fingerprint)
    );
  }

  /** Gives the present fingerprint, unless something has changed in a way that the stream does not show. */
  async confirmCatalog(before: Fingerprint): Promise<Fingerprint> {
    await refuseSynchronousRole(this.sql);
    const { fingerprint } = await this.#readCatalog();
    const change = breakingChange(before, fingerprint);
    if (change) throw new SnapshotNeeded(change);
    return fingerprint;
  }

  /** Refuses a slot or a publication that another lake may be using. */
  async checkOwnership(): Promise<void> {
    const publication = await readPublication(this.sql, this.name);
    const slot = await readSlot(this.sql, this.name);
    const isOurs = publication ? this.#owns(publication) : !slot || this.options.progress !== null;
    if (!isOurs || slot?.isInThisDatabase === false) throw foreignOwnership(this.name);
  }

  /** Makes the publication and the slot anew. The stream then starts exactly where the snapshot ends. */
  async restart(): Promise<Export> {
    const tables = this.blueprint.tables.map(({ catalog }) => catalog);
    await dropSlot(this.sql, this.name);
    await ensurePublication(this.sql, this.name, this.options.pipeline!, tables, this.server.version);
    this.fingerprint = {
      ...this.fingerprint,
      publication: (await readPublication(this.sql, this.name))?.version ?? '',
    };
    return this.#export(this.name, false, this.endpoint);
  }

  /** A snapshot with a known position, which leaves the stream alone. It ends when `signal` aborts. */
  exportSnapshot(signal: AbortSignal): Promise<Export> {
    return this.#export(`lakejoin_verify_${randomBytes(8).toString('hex')}`, true, { ...this.endpoint, signal });
  }

  close(): Promise<void> {
    return this.sql.close();
  }

  async #export(name: string, isTemporary: boolean, endpoint: Endpoint): Promise<Export> {
    const replication = await Connection.open(endpoint, 'replication');
    try {
      const slot = { name, isTemporary, version: this.server.version };
      return { ...(await createSlot(replication, this.sql, slot, this.options.log)), close: () => replication.close() };
    } catch (error) {
      replication.destroy();
      throw error;
    }
  }

  async #readCatalog(): Promise<{ resolved: (CatalogTable | undefined)[]; fingerprint: Fingerprint }> {
    const resolved = await this.queries.resolve(this.sql);
    const publication = await readPublication(this.sql, this.name);
    for (const table of new Set(resolved)) {
      if (!table || !publication?.tableOids.includes(table.oid) || !this.#owns(publication)) continue;
      if (!blocksWriters(table, this.server.version)) continue;
      await unpublishTable(this.sql, this.name, table);
      this.options.log.warn(
        { table: table.name },
        'Unpublished a table that lost its replica identity, so that its writes work',
      );
    }
    return {
      resolved,
      fingerprint: { publication: publication?.version ?? '', tables: this.queries.printTables(resolved) },
    };
  }

  #owns({ owner }: Publication): boolean {
    return owner !== undefined && owner === this.options.pipeline;
  }
}
