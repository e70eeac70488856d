import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Database } from '../duckdb/database.js';
import { identifier, literal } from '../duckdb/quote.js';

/** A state of another format is dropped and made again from a snapshot. */
const STATE_FORMAT = 1;
const FILE = 'state.duckdb';
const NEXT_FILE = 'next.duckdb';

/** Rows are marked `_lj_dead`, not deleted: DuckDB holds scattered deletes in memory that cannot spill. */
export interface Churn {
  appended: number;
  killed: number;
}

/**
 * The mirrors and key indexes, in a DuckDB file that is attached as `state`, and one JSON record that says which
 * checkpoint they are at.
 */
export class StateFile<Record> {
  constructor(
    readonly db: Database,
    readonly folder: string,
  ) {}

  /** Gives the record, if there is one. */
  async open(): Promise<Record | undefined> {
    await removeDatabase(join(this.folder, NEXT_FILE));
    // Without a real write and a checkpoint here, a second kill can leave a file that DuckDB refuses.
    await this.db.run(`
      attach ${literal(join(this.folder, FILE))} as state;
      create table if not exists state.record (format integer, json varchar);
      create or replace table state.opened as select 1;
      checkpoint state`);
    const [row] = await this.db.rows<{ json: string }>(`select json from state.record where format = ${STATE_FORMAT}`);
    return row && (JSON.parse(row.json) as Record);
  }

  /** Call it in the transaction that the record describes. */
  async save(record: Record): Promise<void> {
    await this.db.run(`
      create or replace table state.record as
      select ${STATE_FORMAT} as format, ${literal(JSON.stringify(record))} as json`);
  }

  async clear(): Promise<void> {
    await this.db.run('detach database if exists state');
    await discardState(this.folder);
    await this.open();
  }

  /** Copies the live rows to a new file, which alone gets dead ones off the disk. `record` replaces the present one. */
  async rewrite(record: Record): Promise<void> {
    const { db, folder } = this;
    const tables = await db.rows<{ name: string }>(
      `select table_name as name from duckdb_columns() where database_name = 'state' and column_name = '_lj_dead'`,
    );
    await db.run(`attach ${literal(join(folder, NEXT_FILE))} as next`);
    for (const { name } of tables) {
      await db.run(
        `create table next.${identifier(name)} as from state.${identifier(name)} where _lj_dead is not true`,
      );
    }
    await db.run(`checkpoint state; detach state; checkpoint next; detach next`);
    await db.run(`attach ${literal(join(folder, NEXT_FILE))} as state`);
    await this.save(record);
    await db.run('checkpoint state; detach state');
    await rename(join(folder, NEXT_FILE), join(folder, FILE));
    await this.open();
  }
}

/** Only while the file is not attached. */
export function discardState(folder: string): Promise<void> {
  return removeDatabase(join(folder, FILE));
}

async function removeDatabase(file: string): Promise<void> {
  // The database goes first: without its log it would open at an older checkpoint.
  for (const suffix of ['', '.wal', '.wal.checkpoint', '.wal.recovery']) await rm(file + suffix, { force: true });
}
