import PQueue from 'p-queue';
import type { Database } from '../../src/duckdb/database.js';
import { messageOf } from '../../src/errors.js';
import { MissingFile } from '../../src/hudi/damage.js';
import { type TimelineEntry, timelinePath } from '../../src/hudi/file-names.js';
import { HudiTable } from '../../src/hudi/table.js';
import { parseLsn } from '../../src/postgres/lsn.js';
import type { Store } from '../../src/storage/store.js';
import type { Journal } from './journal.js';
import { digestInLake, TABLE_NAMES, type TableName } from '../small-shop.js';

interface Reading {
  readonly table: TableName;
  readonly key: string;
  readonly position: string;
  readonly digest: string;
}

/** Reads each commit as a reader would, and compares it with the journal at the position that it records. */
export class Auditor {
  /** The keys of the commits that were read. */
  readonly seen = new Set<string>();
  readonly #turns = new PQueue({ concurrency: 1 });
  readonly #latest = new Map<string, Reading>();
  readonly #unjudged: Reading[] = [];

  constructor(
    readonly store: Store,
    readonly db: Database,
    readonly journal: Journal,
    readonly report: (violation: string) => void,
  ) {}

  /** Reads the commits that it has not seen. With `again`, all that are kept: then nothing may be cleaning. */
  read(again = false): Promise<void> {
    return this.#turns.add(async () => {
      for (const name of TABLE_NAMES) {
        const table = await this.#open(name);
        if (!table) continue;
        for (const entry of table.timeline) {
          if (again || !this.seen.has(table.keyOf(timelinePath(entry)))) await this.#readCommit(table, entry);
        }
      }
    });
  }

  /** Compares what was read. It needs Postgres to be up. */
  async judge(): Promise<void> {
    const readings = this.#unjudged.splice(0);
    await this.journal.refresh();
    for (const { table, key, position, digest } of readings) {
      const expected = this.journal.digestAt(table, parseLsn(position));
      if (digest !== expected) this.report(`${key} has ${digest}, but at ${position} Postgres had ${expected}`);
    }
  }

  async #open(name: string, attempts = 3): Promise<HudiTable | undefined> {
    try {
      return await HudiTable.open(this.store, name);
    } catch (error) {
      // An old commit may be cleaned between the listing and its reading.
      if (!(error instanceof MissingFile) || attempts === 1) throw error;
      return this.#open(name, attempts - 1);
    }
  }

  async #readCommit(table: HudiTable, entry: TimelineEntry): Promise<void> {
    const key = table.keyOf(timelinePath(entry));
    try {
      const position = (await table.readCommit(entry)).extraMetadata!['lakejoin.position']!;
      const digest = await digestInLake(this.db, table, entry.instant);
      const reading = { table: table.name as TableName, key, position, digest };
      this.#unjudged.push(reading);
      if (!this.seen.has(key)) this.#checkOrder(reading);
    } catch (error) {
      this.report(`${key} cannot be read: ${messageOf(error)}`);
    }
    this.seen.add(key);
  }

  #checkOrder(reading: Reading): void {
    const before = this.#latest.get(reading.table);
    if (before && (reading.key < before.key || parseLsn(reading.position) < parseLsn(before.position))) {
      this.report(`${reading.key} at ${reading.position} appeared after ${before.key} at ${before.position}`);
    }
    this.#latest.set(reading.table, reading);
  }
}
