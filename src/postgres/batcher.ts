import type { TableChanges } from '../spool/changes.js';
import { ChangeSpool } from './change-spool.js';
import { ForeignSource, SnapshotNeeded } from './errors.js';
import type { Sightings } from './fingerprint.js';
import { formatLsn, laterLsn, type Lsn } from './lsn.js';
import { malformed, type PgoutputHandler, type RelationColumn, type Tuple } from './pgoutput.js';
import type { SourceTable } from './source-table.js';

/** A transaction that changed a published table. */
export interface Commit {
  /** Where its commit record starts. */
  readonly position: Lsn;
  /** Unix microseconds. */
  readonly time: number;
}

/** A point between transactions. */
export interface Cursor {
  /** Transactions that commit at this position or later are still to come. */
  readonly position: Lsn;
  readonly lastCommit: Commit | undefined;
}

/** Whole transactions, up to the cursor. */
export interface Batch extends Cursor, Sightings {
  readonly changes: ReadonlyMap<SourceTable, TableChanges>;
  readonly events: number;
  /** The latest commit time in it, in Unix microseconds, or 0. */
  readonly time: number;
}

/**
 * Collects decoded transactions into batches. The stream may start before the cursor. It must then repeat the cursor's
 * last commit and nothing else, which proves that the server was not restored to another history.
 */
export class Batcher implements PgoutputHandler {
  /** Called between transactions. */
  onBoundary: () => void = () => undefined;
  /** The bytes of values received since the last batch. */
  bytes = 0;
  readonly #spools: ReadonlyMap<number, ChangeSpool>;
  readonly #relationOids = new Set<number>();
  readonly #until: Lsn | undefined;
  /** Right before a change that is sent as a partitioned table's, this is the partition that it is in. */
  #lastDescribed: { readonly oid: number; readonly columns: readonly RelationColumn[] } | undefined;
  #position: Lsn;
  #lastCommit: Commit | undefined;
  #awaitsRepeat: boolean;
  #isPastCursor = false;
  #transaction: (Commit & { readonly timeText: Buffer; readonly isOld: boolean; hasChanges: boolean }) | undefined;
  #events = 0;
  #time = 0;

  /** No transaction that commits at `until` or later is taken. */
  constructor(tables: readonly SourceTable[], folder: string, cursor: Cursor, start: Lsn, until: Lsn | undefined) {
    this.#spools = new Map(tables.map((table) => [table.catalog.oid, new ChangeSpool(table, folder)]));
    this.#position = cursor.position;
    this.#lastCommit = cursor.lastCommit;
    this.#awaitsRepeat = cursor.lastCommit !== undefined && start <= cursor.lastCommit.position;
    this.#until = until;
  }

  get isInTransaction(): boolean {
    return this.#transaction !== undefined;
  }

  /** Whether the server has shown that its history leads to the cursor. */
  get isPastCursor(): boolean {
    return this.#isPastCursor;
  }

  get isComplete(): boolean {
    return this.#isPastCursor && this.#until !== undefined && this.#position >= this.#until;
  }

  /** The server has sent every transaction before this position, unless it is in the middle of one. */
  reach(position: Lsn): void {
    if (this.#transaction || position < this.#position) return;
    if (this.#awaitsRepeat) throw diverged(this.#lastCommit!.position);
    this.#isPastCursor = true;
    this.#position = position;
    this.onBoundary();
  }

  begin(position: Lsn, time: number): void {
    if (this.#transaction) throw malformed('begins a transaction inside another');
    if (this.#until !== undefined && position >= laterLsn(this.#until, this.#position)) return this.reach(position);
    const isOld = position < this.#position;
    this.#transaction = { position, time, timeText: Buffer.from(String(time)), isOld, hasChanges: false };
  }

  commit(endPosition: Lsn): void {
    if (!this.#transaction) throw malformed('commits outside a transaction');
    const { position, time, isOld, hasChanges } = this.#transaction;
    this.#transaction = undefined;
    if (hasChanges && isOld) {
      if (position !== this.#lastCommit?.position || time !== this.#lastCommit.time) throw diverged(position);
      this.#awaitsRepeat = false;
    } else if (hasChanges) {
      if (this.#awaitsRepeat) throw diverged(position);
      this.#lastCommit = { position, time };
      this.#time = Math.max(this.#time, time);
    }
    this.reach(endPosition);
  }

  relation(oid: number, columns: readonly RelationColumn[]): void {
    this.#lastDescribed = { oid, columns };
    this.#spools.get(oid)?.describe(columns);
  }

  change(oid: number, kind: 'insert' | 'update' | 'delete', old: Tuple | undefined, row: Tuple | undefined): void {
    const described = this.#lastDescribed;
    this.#lastDescribed = undefined;
    if (described && described.oid !== oid) this.#notePartition(oid, described.oid, described.columns);
    const spool = this.#spoolOf(oid);
    if (!spool) return;
    spool.add(kind, old, row, this.#transaction!.timeText);
    this.bytes += (row ?? old)!.message.length;
  }

  truncate(oids: readonly number[]): void {
    this.#lastDescribed = undefined;
    for (const oid of oids) this.#spoolOf(oid)?.truncate(this.#transaction!.time);
  }

  /** Only between transactions. */
  take(): Batch {
    const changes = new Map<SourceTable, TableChanges>();
    for (const spool of this.#spools.values()) {
      const taken = spool.take();
      if (taken) changes.set(spool.table, taken);
    }
    const counts = { events: this.#events, time: this.#time };
    this.bytes = this.#events = this.#time = 0;
    const labels = [...this.#spools.values()].flatMap((spool) => spool.takeLabels());
    const sightings = { relationOids: new Set(this.#relationOids), labels };
    return { changes, position: this.#position, lastCommit: this.#lastCommit, ...sightings, ...counts };
  }

  abandon(): void {
    for (const spool of this.#spools.values()) spool.abandon();
  }

  #notePartition(tableOid: number, oid: number, columns: readonly RelationColumn[]): void {
    const spool = this.#spools.get(tableOid);
    if (spool) {
      this.#relationOids.add(oid);
      return spool.checkIdentity(columns);
    }
    for (const { table } of this.#spools.values()) {
      if (![table.catalog, ...table.catalog.descendants].some((it) => it.oid === oid)) continue;
      throw new SnapshotNeeded(`changes to ${table.name} were published as those of a table above it`);
    }
  }

  /** Counts an event. Undefined if it was applied before, or if a shared publication sent it for another table. */
  #spoolOf(oid: number): ChangeSpool | undefined {
    if (!this.#transaction) throw malformed('has a change outside a transaction');
    this.#transaction.hasChanges = true;
    if (this.#transaction.isOld) return undefined;
    const spool = this.#spools.get(oid);
    if (spool) this.#events++;
    return spool;
  }
}

function diverged(position: Lsn): ForeignSource {
  return new ForeignSource(`its history differs from the lake's at ${formatLsn(position)}, as after a restore`);
}
