import { randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { storageOf } from '../../src/config/tables.js';
import { Database } from '../../src/duckdb/database.js';
import { readSlices } from '../../src/hudi/reader.js';
import { HudiTable } from '../../src/hudi/table.js';
import { type Context, createContext, slotName } from '../../src/pipeline/context.js';
import { Ingestion } from '../../src/pipeline/ingestion.js';
import { Session } from '../../src/pipeline/session.js';
import { openStore } from '../../src/storage/open.js';
import type { TestDatabase } from './postgres.js';

export interface EmbeddedConfig {
  readonly tables: Record<string, object>;
  /** For `source.columns`. */
  readonly columns?: Record<string, string>;
}

/** A pipeline that has made its first load. */
export interface Embedded {
  readonly context: Context;
  /** Brings the lake up to date from the stream. It fails if a snapshot was taken instead, which would hide mistakes. */
  sync(): Promise<void>;
  /** Selects from a table's files in storage, without the columns that lakejoin adds. */
  read<Row = any>(table: string, items?: string): Promise<Row[]>;
}

/** A table takes one commit a second. */
const TICK_MS = 2000;

/**
 * Runs the real pipeline in this process, on a folder and with a clock that jumps at each checkpoint, for tests that need
 * many checkpoints. It leaves the database as it found it.
 */
export async function withEmbedded<Result>(
  database: TestDatabase,
  { tables, columns }: EmbeddedConfig,
  work: (pipeline: Embedded) => Promise<Result>,
): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), 'lakejoin-test-'));
  const file = join(folder, 'lakejoin.yaml');
  const name = `embedded_${randomBytes(6).toString('hex')}`;
  const source = { postgres: database.url, columns };
  await writeFile(file, JSON.stringify({ name, source, storage: { url: './lake' }, tables }));
  const config = await loadConfig(file);
  const store = await openStore(storageOf(config));
  const reader = await Database.open({ scratch: join(folder, 'reader'), memoryBytes: config.memoryBytes });
  const snapshots: object[] = [];
  const note = (fields: object, message: string) => void (message === 'Taking a snapshot' && snapshots.push(fields));
  const context = createContext(
    config,
    store,
    { debug: note, info: note, warn: note, error: note },
    new AbortController().signal,
  );

  let leadMs = 0;
  const now = Date.now;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + leadMs);

  async function read<Row>(name: string, items = '*'): Promise<Row[]> {
    const table = (await HudiTable.open(store, name))!;
    const rows = await readSlices(reader, table, table.slices());
    const own = `select columns(lambda name: not regexp_matches(name, '^(_hoodie_|_lj_|operation_ts$)')) from (${rows.sql})`;
    return reader.rows<Row>(`select ${items} from (${own}) r`).finally(() => rows.release());
  }

  try {
    const done = await Session.attempt(context, async (session) => {
      await session.recover();
      const ingestion = await Ingestion.open(session);
      const sync = async () => {
        leadMs += TICK_MS;
        await ingestion.catchUp();
        if (snapshots.length !== 1) throw new Error(`Expected one snapshot, but took ${JSON.stringify(snapshots)}`);
      };
      await sync();
      return work({ context, sync, read });
    });
    return done!.result;
  } finally {
    clock.mockRestore();
    reader.close();
    store.close();
    await dropReplication(database, slotName(config));
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function dropReplication(database: TestDatabase, name: string): Promise<void> {
  const drop = 'select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = $1';
  // This fails until the walsender has gone.
  await vi.waitFor(() => database.query(drop, [name]), { timeout: 30_000 });
  await database.query(`drop publication if exists ${name}`);
}
