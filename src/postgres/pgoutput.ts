import { LakejoinError } from '../errors.js';
import type { Lsn } from './lsn.js';

export interface RelationColumn {
  readonly name: string;
  readonly typeOid: number;
  readonly isIdentity: boolean;
}

/** What a decoder reports. A tuple is only valid during the call. */
export interface PgoutputHandler {
  /** `time` is in Unix microseconds. */
  begin(commitPosition: Lsn, time: number): void;
  commit(endPosition: Lsn): void;
  relation(oid: number, columns: readonly RelationColumn[]): void;
  /** An insert has no `old` and a delete no `row`. An update has `old` if its identity changed or is FULL. */
  change(oid: number, kind: 'insert' | 'update' | 'delete', old: Tuple | undefined, row: Tuple | undefined): void;
  truncate(oids: readonly number[]): void;
}

/** In place of a value's offset. */
export const NULL_VALUE = -1;
export const UNCHANGED_VALUE = -2;

const MAX_COLUMNS = 1664;
const [BEGIN_BYTES, COMMIT_BYTES] = [20, 25];
const POSTGRES_EPOCH_MICROS = 946_684_800_000_000;
const code = (letter: string): number => letter.charCodeAt(0);
const [BEGIN, COMMIT, RELATION, INSERT, UPDATE, DELETE, TRUNCATE] = [...'BCRIUDT'].map(code);
const [NEW, KEY, OLD, TEXT, NULL, UNCHANGED] = [...'NKOtnu'].map(code);
/** Type, origin, and the stream abort that Postgres 18 may send though we did not ask for streaming. */
const IGNORED = [...'YOA'].map(code);

/** Where a row's values lie in a message. */
export class Tuple {
  message: Buffer = Buffer.alloc(0);
  count = 0;
  readonly starts = new Int32Array(MAX_COLUMNS);
  readonly ends = new Int32Array(MAX_COLUMNS);

  /** Gives the offset after the tuple. */
  read(message: Buffer, offset: number): number {
    this.message = message;
    const count = (this.count = message.readUInt16BE(offset));
    if (count > MAX_COLUMNS) throw malformed('has too many columns');
    let at = offset + 2;
    for (let column = 0; column < count; column++) {
      const kind = message[at++];
      if (kind === TEXT) {
        const end = at + 4 + message.readUInt32BE(at);
        if (end > message.length) throw malformed('ends inside a value');
        this.starts[column] = at + 4;
        at = this.ends[column] = end;
      } else if (kind === NULL || kind === UNCHANGED) {
        this.starts[column] = kind === NULL ? NULL_VALUE : UNCHANGED_VALUE;
      } else {
        throw malformed('has a value that is not text');
      }
    }
    return at;
  }
}

/** Decodes version 1 of pgoutput's protocol, without copying or making an object for a row. */
export class PgoutputDecoder {
  readonly #old = new Tuple();
  readonly #row = new Tuple();

  constructor(readonly handler: PgoutputHandler) {}

  /** Decodes the message that starts at `offset` and fills the rest of the buffer. */
  decode(message: Buffer, offset: number): void {
    try {
      this.#dispatch(message, message[offset] ?? 0, offset + 1);
    } catch (error) {
      throw error instanceof RangeError ? malformed('ends early') : error;
    }
  }

  #dispatch(message: Buffer, tag: number, at: number): void {
    if (tag === INSERT || tag === UPDATE || tag === DELETE) {
      this.#change(message, tag, at);
    } else if (tag === BEGIN) {
      expectEnd(message, at + BEGIN_BYTES);
      const time = Number(message.readBigInt64BE(at + 8)) + POSTGRES_EPOCH_MICROS;
      this.handler.begin(message.readBigUInt64BE(at) as Lsn, time);
    } else if (tag === COMMIT) {
      expectEnd(message, at + COMMIT_BYTES);
      this.handler.commit(message.readBigUInt64BE(at + 9) as Lsn);
    } else if (tag === RELATION) {
      this.#relation(message, at);
    } else if (tag === TRUNCATE) {
      const count = message.readUInt32BE(at);
      expectEnd(message, at + 5 + 4 * count);
      this.handler.truncate(Array.from({ length: count }, (_, index) => message.readUInt32BE(at + 5 + 4 * index)));
    } else if (!IGNORED.includes(tag)) {
      throw malformed(`has the unknown tag ${tag}`);
    }
  }

  #change(message: Buffer, tag: number, offset: number): void {
    const oid = message.readUInt32BE(offset);
    let at = offset + 4;
    const hasOld = tag !== INSERT && (message[at] === KEY || message[at] === OLD);
    if (hasOld) at = this.#old.read(message, at + 1);
    if (tag === DELETE ? !hasOld : message[at] !== NEW) throw malformed('lacks its row');
    if (tag !== DELETE) at = this.#row.read(message, at + 1);
    expectEnd(message, at);
    const kind = tag === INSERT ? 'insert' : tag === UPDATE ? 'update' : 'delete';
    this.handler.change(oid, kind, hasOld ? this.#old : undefined, tag === DELETE ? undefined : this.#row);
  }

  #relation(message: Buffer, offset: number): void {
    let at = offset + 4;
    const text = (): string => {
      const end = message.indexOf(0, at);
      if (end < 0) throw malformed('ends inside a name');
      const value = message.toString('utf8', at, end);
      at = end + 1;
      return value;
    };
    // The schema, the table's name, and its replica identity.
    text();
    text();
    const count = message.readUInt16BE(at + 1);
    at += 3;
    const columns = Array.from({ length: count }, () => {
      const isIdentity = (message.readUInt8(at++) & 1) === 1;
      const name = text();
      const typeOid = message.readUInt32BE(at);
      at += 8;
      return { name, typeOid, isIdentity };
    });
    expectEnd(message, at);
    this.handler.relation(message.readUInt32BE(offset), columns);
  }
}

function expectEnd(message: Buffer, end: number): void {
  if (end !== message.length) throw malformed('has the wrong length');
}

export function malformed(problem: string): LakejoinError {
  return new LakejoinError(
    'fatal',
    `A message in the replication stream ${problem}.`,
    'Connect to Postgres without a proxy in between. `lakejoin resync` gets past the message.',
  );
}
