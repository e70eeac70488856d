import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { identifiers, literal } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { Spool, type SpoolFile } from '../spool/spool.js';
import { qualifiedName } from './catalog.js';
import { Connection, type Endpoint } from './connection.js';
import { SnapshotNeeded } from './errors.js';
import type { SourceTable } from './source-table.js';

/** DuckDB loads one segment while the next arrives. */
const SEGMENT_BYTES = 16e6;

/** Reads tables as an exported snapshot sees them. It locks a table only while it reads it, and keeps nobody waiting. */
export class Snapshot {
  readonly #connection: Connection;
  readonly #watcher: Connection;

  private constructor(connection: Connection, watcher: Connection) {
    this.#connection = connection;
    this.#watcher = watcher;
  }

  static async open(endpoint: Endpoint, name: string): Promise<Snapshot> {
    const connection = await Connection.open(endpoint);
    try {
      const { pid } = await connection.row<{ pid: number }>('select pg_backend_pid() as pid');
      await connection.run(
        `begin isolation level repeatable read read only; set transaction snapshot ${literal(name)}; savepoint unlocked`,
      );
      const watcher = await Connection.open(endpoint);
      watcher.watch(() => refuseToBlock(watcher, pid));
      watcher.ended.addEventListener('abort', () => connection.fail(watcher.ended.reason));
      return new Snapshot(connection, watcher);
    } catch (error) {
      connection.destroy();
      throw error;
    }
  }

  /** Hands a table's rows to `load` in segments, each with a filler column after the table's own. */
  async copy(table: SourceTable, folder: string, load: (segment: SpoolFile) => Promise<void>): Promise<void> {
    await lockUnchanged(this.#connection, table);
    await this.#copy(table, folder, load);
  }

  async close(): Promise<void> {
    await this.#connection.close();
    await this.#watcher.close();
  }

  async #copy(table: SourceTable, folder: string, load: (segment: SpoolFile) => Promise<void>): Promise<void> {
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
      .run(`copy (select ${columns} from ${qualifiedName(table.catalog)}) to stdout; rollback to unlocked`)
      .then(handOver)
      .catch((error: unknown) => fail(naming(table, error)));
    spool.abandon();
    await loading;
    if (failure) throw failure.error;
  }
}

/** A table that was rewritten after the snapshot would read as empty, and a name may have passed to another table. */
async function lockUnchanged(connection: Connection, { name, catalog }: SourceTable): Promise<void> {
  // Unlike LOCK TABLE, this needs no more than the right to read a column.
  await connection.run(`select from ${qualifiedName(catalog)} limit 0`);
  // pg_class is read in the snapshot, and the functions see the present.
  const { isSame } = await connection.row<{ isSame: boolean }>(
    `select to_regclass($1)::oid = $2 and not exists (
       select from pg_class where oid = any ($3) and relfilenode <> coalesce(pg_relation_filenode(oid), 0)) as "isSame"`,
    [qualifiedName(catalog), catalog.oid, [catalog, ...catalog.descendants].map(({ oid }) => oid)],
  );
  if (!isSame) throw new SnapshotNeeded(`the table ${name} was rewritten before it was copied`);
}

/** An ALTER TABLE or a TRUNCATE that waits for a reader makes every write to the table wait behind it. */
async function refuseToBlock(watcher: Connection, pid: number): Promise<void> {
  const [waiting] = await watcher.rows<{ table: string }>(
    `select relation::regclass::text as table from pg_locks
     where case when not granted and locktype = 'relation' then $1 = any (pg_blocking_pids(pid)) end`,
    [pid],
  );
  if (!waiting) return;
  throw new LakejoinError(
    'unavailable',
    `The copy of ${waiting.table} gave way to a statement that needs the table to itself, such as ALTER TABLE or TRUNCATE.`,
    'Run it again. If this repeats, put off such statements until the copy is done.',
  );
}

/** Postgres does not say where it found text that it cannot send. */
function naming({ name }: SourceTable, error: unknown): unknown {
  if (!(error instanceof LakejoinError) || error.kind !== 'blocked') return error;
  return new LakejoinError('blocked', `The table ${name} cannot be read. ${error.message}`, error.remedy);
}
