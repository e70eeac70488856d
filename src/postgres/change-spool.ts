import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { EVENT_COLUMNS, OPERATION, type TableChanges, UNCHANGED } from '../spool/changes.js';
import { Spool } from '../spool/spool.js';
import { holdsOneLabel } from './catalog.js';
import { SnapshotNeeded } from './errors.js';
import type { Sightings } from './fingerprint.js';
import { malformed, NULL_VALUE, type RelationColumn, type Tuple, UNCHANGED_VALUE } from './pgoutput.js';
import type { SourceTable } from './source-table.js';

const NULL_TEXT = Buffer.from('\\N');
const UNCHANGED_TEXT = Buffer.from(UNCHANGED);
const EVENT_BYTES = 64;

/** Writes one table's events to a spool file for each batch. */
export class ChangeSpool {
  readonly #isKey: readonly boolean[];
  /** Where each of our columns is in a tuple, by the latest Relation message. */
  #positions: readonly number[] = [];
  #keyPositions: readonly number[] = [];
  #tupleSize = -1;
  #spool: Spool | undefined;
  #sequence = 0;
  #truncatedAt: number | undefined;
  readonly #unchanged = new Set<number>();
  /** The values seen in each enum column. */
  readonly #labels: readonly (Set<string> | undefined)[];

  constructor(
    readonly table: SourceTable,
    readonly folder: string,
  ) {
    this.#isKey = table.columns.map(({ name }) => table.key.includes(name));
    this.#labels = table.columns.map(({ catalog }) => (holdsOneLabel(catalog) ? new Set() : undefined));
  }

  describe(columns: readonly RelationColumn[]): void {
    let previous = -1;
    this.#tupleSize = columns.length;
    this.#positions = this.table.columns.map(({ name, catalog }) => {
      const position = columns.findIndex((column) => column.name === name && column.typeOid === catalog.typeOid);
      // Columns keep their order, so one that is out of place has taken another's name.
      if (position <= previous) throw new SnapshotNeeded(`the column ${this.table.name}.${name} was altered`);
      return (previous = position);
    });
    this.#keyPositions = this.#positions.filter((_, index) => this.#isKey[index]);
    this.checkIdentity(columns);
  }

  /** Of the table, or of one of its partitions, whose own identity decides what its changes carry. */
  checkIdentity(columns: readonly RelationColumn[]): void {
    if (this.table.key.every((key) => columns.some(({ name, isIdentity }) => isIdentity && name === key))) return;
    throw new SnapshotNeeded(`the replica identity of ${this.table.name} was changed`);
  }

  /** The enum values since the last call. */
  takeLabels(): Sightings['labels'] {
    return this.table.columns.flatMap(({ name: column }, index) => {
      const labels = [...(this.#labels[index] ?? [])];
      this.#labels[index]?.clear();
      return labels.map((label) => ({ table: this.table.name, column, label }));
    });
  }

  /** `time` is the commit time as text. */
  add(kind: 'insert' | 'update' | 'delete', old: Tuple | undefined, row: Tuple | undefined, time: Buffer): void {
    if ((old && old.count !== this.#tupleSize) || (row && row.count !== this.#tupleSize)) {
      throw malformed('does not fit its table');
    }
    if (old && (!row || this.#changesKey(old, row))) {
      this.#writeDelete(old, time);
      if (row) this.#writeRow(OPERATION.move, row, old, time);
    } else {
      this.#writeRow(kind === 'insert' ? OPERATION.insert : OPERATION.update, row!, old, time);
    }
  }

  truncate(time: number): void {
    this.abandon();
    this.#open();
    this.#truncatedAt = time;
  }

  /** Ends the batch. Undefined if the table did not change in it. */
  take(): TableChanges | undefined {
    if (!this.#spool) return undefined;
    const changes = {
      file: this.#spool.finish(),
      truncatedAt: this.#truncatedAt,
      unchangedColumns: [...this.#unchanged],
    };
    this.#reset();
    return changes;
  }

  abandon(): void {
    this.#spool?.abandon();
    if (this.#spool) rmSync(this.#spool.path, { force: true });
    this.#reset();
  }

  #reset(): void {
    this.#spool = undefined;
    this.#sequence = 0;
    this.#truncatedAt = undefined;
    this.#unchanged.clear();
  }

  #open(): Spool {
    return (this.#spool ??= new Spool(join(this.folder, randomUUID()), EVENT_COLUMNS.length + this.#isKey.length));
  }

  #changesKey(old: Tuple, row: Tuple): boolean {
    return this.#keyPositions.some((at) => {
      if (row.starts[at] === UNCHANGED_VALUE) return false;
      if (row.starts[at]! < 0 || old.starts[at]! < 0) return true;
      return row.message.compare(old.message, old.starts[at], old.ends[at], row.starts[at], row.ends[at]) !== 0;
    });
  }

  #startEvent(operation: number, { message }: Tuple, time: Buffer): Spool {
    const spool = this.#open();
    spool.startRow(EVENT_BYTES + 2 * message.length + 3 * this.#positions.length);
    spool.number(++this.#sequence);
    spool.number(operation);
    spool.raw(time);
    return spool;
  }

  #writeDelete(old: Tuple, time: Buffer): void {
    const spool = this.#startEvent(OPERATION.delete, old, time);
    for (let index = 0; index < this.#positions.length; index++) {
      const at = this.#positions[index]!;
      if (!this.#isKey[index]) spool.raw(NULL_TEXT);
      else if (old.starts[at]! >= 0) spool.text(old.message, old.starts[at]!, old.ends[at]!);
      else throw this.#missingKey();
    }
    spool.endRow();
  }

  #writeRow(operation: number, row: Tuple, old: Tuple | undefined, time: Buffer): void {
    const spool = this.#startEvent(operation, row, time);
    for (let index = 0; index < this.#positions.length; index++) {
      const at = this.#positions[index]!;
      // A null in an old row may be a placeholder, so only a value in it counts.
      const source = row.starts[at] === UNCHANGED_VALUE && old && old.starts[at]! >= 0 ? old : row;
      const start = source.starts[at]!;
      if (start >= 0) {
        spool.text(source.message, start, source.ends[at]!);
        this.#labels[index]?.add(source.message.toString('utf8', start, source.ends[at]));
      } else if (this.#isKey[index]) {
        throw this.#missingKey();
      } else if (start === NULL_VALUE) {
        spool.raw(NULL_TEXT);
      } else {
        spool.raw(UNCHANGED_TEXT);
        this.#unchanged.add(index);
      }
    }
    spool.endRow();
  }

  #missingKey(): SnapshotNeeded {
    return new SnapshotNeeded(`a change to ${this.table.name} came without its key`);
  }
}
