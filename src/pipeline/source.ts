import { randomBytes } from 'node:crypto';
import type { Config } from '../config/config.js';
import type { Database } from '../duckdb/database.js';
import type { Log } from '../log.js';
import { type CatalogTable, displayName } from '../postgres/catalog.js';
import { Connection, type Endpoint } from '../postgres/connection.js';
import { proveContinuity } from '../postgres/continuity.js';
import { SnapshotNeeded } from '../postgres/errors.js';
import { breakingChange, type Fingerprint } from '../postgres/fingerprint.js';
import { parseLsn } from '../postgres/lsn.js';
import { dropPublication, publishInsertsOnly, readPublication, replacePublication } from '../postgres/publication.js';
import { checkHistory, inspectServer, refuseSynchronousRole, type Server } from '../postgres/server.js';
import { sharedProblems, sharedVersion } from '../postgres/shared-publication.js';
import { createSlot, dropSlot, type ExportedSnapshot, readSlot, slotGap } from '../postgres/slot.js';
import { blocksWriters } from '../postgres/table-rules.js';
import type { Store } from '../storage/store.js';
import { type Blueprint, Queries } from './blueprint.js';
import { slotName } from './context.js';
import { claimSlot, ownPublication } from './ownership.js';
import { cursorOf, type Progress } from './progress.js';

export interface SourceOptions {
  readonly config: Config;
  readonly store: Store;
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
  /** Of the latest catalog that the blueprint is known to fit. */
  fingerprint!: Fingerprint;
  /** The lake's checkpoint, once the server's history is known to include it. */
  #provenCheckpoint: string | undefined;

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
      const { version } = server;
      source.blueprint = await queries.bind(db, resolved, { sql, version, scales: progress?.scales ?? {} });
      // After its version was read, so that an edit cannot slip in between.
      const { publication } = config.source;
      const [problem] = publication ? await sharedProblems(sql, publication, queries.usage(resolved), version) : [];
      if (problem) throw problem;
      // Writers must not have to wait for a checkpoint.
      if (options.pipeline) sql.watch(() => source.#protectWriters());
      return source;
    } catch (error) {
      await sql.close();
      throw error;
    }
  }

  /** Says why the stream cannot carry on from the lake's position, if it cannot. */
  gapSince(progress: Progress): Promise<string | undefined> {
    return gapSince(progress, this.sql, this.name, this.fingerprint);
  }

  /** Gives the present fingerprint, unless something has changed in a way that the stream does not show. */
  async confirmCatalog(before: Fingerprint): Promise<Fingerprint> {
    const { fingerprint } = await this.#readCatalog();
    const change = breakingChange(before, fingerprint);
    if (change) throw new SnapshotNeeded(change);
    return (this.fingerprint = fingerprint);
  }

  /** Refuses to take a snapshot of what may be a restored backup, unless any database is accepted. */
  async checkContinuity(progress: Progress | null): Promise<void> {
    if (!progress || !this.options.progress) return;
    const { endpoint, sql, name } = this;
    const { source: identity, checkpoint, fingerprint } = progress;
    const recorded = { identity, checkpoint, cursor: cursorOf(progress), fingerprint };
    await proveContinuity({ endpoint, sql, name, folder: this.options.db.scratch }, this.server.identity, recorded);
    this.#provenCheckpoint = checkpoint;
  }

  /** Makes the slot anew, and the publication if it is ours. The stream then starts exactly where the snapshot ends. */
  async restart(): Promise<Export> {
    await (this.options.config.source.publication ? this.#useSharedPublication() : this.#replacePublication());
    await dropSlot(this.sql, this.name);
    return this.#export(this.name, false, this.endpoint);
  }

  /** A snapshot with a known position, which leaves the stream alone. It ends when `signal` aborts. */
  exportSnapshot(signal: AbortSignal): Promise<Export> {
    return this.#export(`lakejoin_verify_${randomBytes(8).toString('hex')}`, true, { ...this.endpoint, signal });
  }

  close(): Promise<void> {
    return this.sql.close();
  }

  async #replacePublication(): Promise<void> {
    const tables = this.blueprint.tables.map(({ catalog }) => catalog);
    const label = { owner: this.options.pipeline, checkpoint: this.#provenCheckpoint };
    await replacePublication(this.sql, this.name, label, tables, this.server.version);
    this.fingerprint = {
      ...this.fingerprint,
      publication: (await readPublication(this.sql, this.name))?.version ?? '',
    };
  }

  async #useSharedPublication(): Promise<void> {
    const { config, store, pipeline, log } = this.options;
    await claimSlot(store, config, pipeline!);
    if ((await ownPublication(this.sql, config))?.owner !== pipeline) return;
    await dropPublication(this.sql, this.name).catch(() =>
      log.warn({ remedy: `As its owner, run \`drop publication ${this.name}\`.` }, 'The former publication is left'),
    );
  }

  async #export(name: string, isTemporary: boolean, endpoint: Endpoint): Promise<Export> {
    const replication = await Connection.open(endpoint, 'replication');
    try {
      const slot = { name, isTemporary, version: this.server.version };
      return { ...(await createSlot(replication, this.sql, slot, this.options.log)), close: () => replication.close() };
    } catch (error) {
      replication.destroy();
      // A server that is waiting for a transaction does not notice that we have gone.
      await dropSlot(this.sql, name).catch(() => undefined);
      throw error;
    }
  }

  async #protectWriters(): Promise<void> {
    await refuseSynchronousRole(this.sql);
    await this.#readCatalog();
  }

  /** Postgres refuses UPDATEs and DELETEs of a published table that has lost its identity, so this also ends that. */
  async #readCatalog(): Promise<{ resolved: (CatalogTable | undefined)[]; fingerprint: Fingerprint }> {
    const resolved = await this.queries.resolve(this.sql);
    const blocked = await this.#firstBlocked(resolved);
    if (blocked) {
      await publishInsertsOnly(this.sql, this.name);
      this.options.log.warn(
        { table: displayName(blocked) },
        'Stopped publishing updates and deletes, which would fail on a table that has lost its replica identity',
      );
      return this.#readCatalog();
    }
    return { resolved, fingerprint: await fingerprintOf(this.sql, this.queries, resolved, this.server.version) };
  }

  /** A shared publication is not ours to edit. */
  async #firstBlocked(resolved: readonly (CatalogTable | undefined)[]): Promise<CatalogTable | undefined> {
    const { config, pipeline } = this.options;
    const keyless = resolved.filter((table) => table && blocksWriters(table, this.server.version));
    if (keyless.length === 0 || !pipeline || config.source.publication) return undefined;
    const publication = await readPublication(this.sql, this.name);
    return keyless.find((table) => publication?.owner === pipeline && publication.tableOids.includes(table!.oid));
  }
}

export async function fingerprintOf(
  sql: Connection,
  queries: Queries,
  resolved: readonly (CatalogTable | undefined)[],
  version: number,
): Promise<Fingerprint> {
  const { config } = queries;
  const shared = config.source.publication;
  const tables = queries.printTables(resolved);
  if (!shared) return { publication: (await ownPublication(sql, config))?.version ?? '', tables };
  const oids = Object.values(tables).map(({ oid }) => oid);
  return { publication: await sharedVersion(sql, shared, oids, version), sharedPublication: shared, tables };
}

/** Says why a slot's stream cannot carry on from the lake's position, if it cannot. */
export async function gapSince(
  { fingerprint, position }: Progress,
  sql: Connection,
  slot: string,
  now: Fingerprint,
): Promise<string | undefined> {
  return slotGap(await readSlot(sql, slot), parseLsn(position)) ?? breakingChange(fingerprint, now);
}
