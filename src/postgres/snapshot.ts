import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { identifiers, literal } from '../duckdb/quote.js';
import { Spool, type SpoolFile } from '../spool/spool.js';
import { qualifiedName } from './catalog.js';
import { Connection, type Endpoint } from './connection.js';
import { SnapshotNeeded } from './errors.js';
import type { SourceTable } from './source-table.js';

/** DuckDB loads one segment while the next arrives. */
const SEGMENT_BYTES = 16e6;

/** Reads tables as an exported snapshot sees them. */
export class Snapshot {
  readonly #connection: Connection;

  private constructor(connection: Connection) {
    this.#connection = connection;
  }

  static async open(endpoint: Endpoint, name: string, tables: readonly SourceTable[]): Promise<Snapshot> {
    const connection = await Connection.open(endpoint);
    try {
      await connection.run(
        `begin isolation level repeatable read read only; set transaction snapshot ${literal(name)}`,
      );
      await lockUnchanged(connection, tables);
      return new Snapshot(connection);
    } catch (error) {
      connection.destroy();
      throw error;
    }
  }

  /** Hands a table's rows to `load` in segments, each with a filler column after the table's own. */
  async copy(table: SourceTable, folder: string, load: (segment: SpoolFile) => Promise<void>): Promise<void> {
    const connection = this.#connection;
    const startSegment = (): Spool => new Spool(join(folder, randomUUID()), table.columns.length + 1);
    let spool = startSegment();
    let loading = Promise.resolve();
    let waiting = 0;
    let failure: { error: unknown } | undefined;
    const fail = (error: unknown): void => {
      failure ??= { error };
      connection.destroy();
    };
    const handOver = (): void => {
      const segment = spool.finish();
      if (++waiting > 1) connection.socket.pause();
      const loadSegment = async (): Promise<void> => {
        if (!failure) await load(segment);
        await rm(segment.path);
        if (--waiting <= 1) connection.socket.resume();
      };
      loading = loading.then(loadSegment).catch(fail);
    };
    connection.onCopyData((line) => {
      if (failure) return;
      try {
        spool.line(line);
        if (spool.bytes < SEGMENT_BYTES) return;
        handOver();
        spool = startSegment();
      } catch (error) {
        fail(error);
      }
    });
    // DuckDB skips empty lines, which the filler rules out.
    const columns = `${identifiers(table.columns.map(({ name }) => name))}, ''`;
    await connection
      .run(`copy (select ${columns} from ${qualifiedName(table.catalog)}) to stdout`)
      .then(handOver)
      .catch(fail);
    spool.abandon();
    await loading;
    if (failure) throw failure.error;
  }

  close(): Promise<void> {
    return this.#connection.close();
  }
}

/** A table that was rewritten after the snapshot would read as empty, and a name may have passed to another table. */
async function lockUnchanged(connection: Connection, tables: readonly SourceTable[]): Promise<void> {
  if (tables.length === 0) return;
  const names = tables.map(({ catalog }) => qualifiedName(catalog));
  // Unlike LOCK TABLE, this needs no more than the right to read a column.
  await connection.run(names.map((name) => `select from ${name} limit 0`).join(';'));
  const oids = tables.flatMap(({ catalog }) => [catalog, ...catalog.descendants].map(({ oid }) => oid));
  // pg_class is read in the snapshot, and the functions see the present.
  const { isSame } = await connection.row<{ isSame: boolean }>(
    `select array(select to_regclass(name)::oid from unnest($1::text[]) name) = $2::oid[] and not exists (
       select from pg_class where oid = any ($3) and relfilenode <> coalesce(pg_relation_filenode(oid), 0)) as "isSame"`,
    [names, tables.map(({ catalog }) => catalog.oid), oids],
  );
  if (!isSame) throw new SnapshotNeeded('a table was rewritten as the copy began');
}
