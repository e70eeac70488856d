import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { identifier, literal } from '../duckdb/quote.js';
import { codeOf, LakejoinError } from '../errors.js';
import { type Batch, Batcher, type Cursor } from './batcher.js';
import { Connection, type Endpoint } from './connection.js';
import { SnapshotNeeded } from './errors.js';
import { formatLsn, laterLsn, type Lsn } from './lsn.js';
import { malformed, PgoutputDecoder } from './pgoutput.js';
import { readSlot, slotGap, takingSlot } from './slot.js';
import type { SourceTable } from './source-table.js';

export interface StreamOptions {
  /** Of the slot. */
  readonly name: string;
  /** By default it has the slot's name. */
  readonly publication?: string | undefined;
  readonly tables: readonly SourceTable[];
  readonly cursor: Cursor;
  /** Ends the stream before the first transaction that commits here or later. */
  readonly until: Lsn | undefined;
  /** A batch ends at the first commit past this size. */
  readonly batchBytes: number;
  readonly folder: string;
}

const [DATA, KEEPALIVE] = [0x77, 0x6b];
const DATA_HEADER_BYTES = 25;
const STATUS_MS = 1000;
const HURRY_MS = 1000;
/** Twice the wal_sender_timeout that our connections set. */
const SILENCE_MS = 60_000;
/** The server sends each message by itself. Letting them pile up for a moment saves most of the reads on both sides. */
const SMALL_READ_BYTES = 32 * 1024;

/** The slot's changes, in batches. It receives the next batch while the caller works on one. */
export class ChangeStream {
  readonly #connection: Connection;
  readonly #sql: Connection;
  readonly #batcher: Batcher;
  readonly #decoder: PgoutputDecoder;
  readonly #batchBytes: number;
  readonly #full: Batch[] = [];
  #timer: NodeJS.Timeout | undefined;
  #received = 0n;
  #heardAt = performance.now();
  #failure: { error: unknown } | undefined;
  #wake: () => void = () => undefined;
  #isWanted = false;
  #isClosing = false;

  private constructor(connection: Connection, sql: Connection, options: StreamOptions, start: Lsn) {
    this.#connection = connection;
    this.#sql = sql;
    // A server that shuts down ends ordinary sessions first, and then waits for us to read all that it has to send.
    sql.ended.addEventListener('abort', () => this.#fail(sql.ended.reason), { signal: connection.ended });
    this.#batchBytes = options.batchBytes;
    this.#batcher = new Batcher(options.tables, options.folder, options.cursor, start, options.until);
    this.#batcher.onBoundary = () => this.#atBoundary();
    this.#decoder = new PgoutputDecoder(this.#batcher);
  }

  static async open(endpoint: Endpoint, sql: Connection, options: StreamOptions): Promise<ChangeStream> {
    const { name, publication = name, cursor } = options;
    const confirmed = async (): Promise<Lsn> => {
      const slot = await readSlot(sql, name);
      const gap = slotGap(slot, cursor.position);
      if (gap) throw new SnapshotNeeded(gap);
      return slot!.confirmed!;
    };
    return takingSlot(sql, name, async () => {
      const before = await confirmed();
      const start = laterLsn(before, cursor.lastCommit?.position ?? before);
      const stream = new ChangeStream(await Connection.open(endpoint, 'replication'), sql, options, start);
      try {
        await stream.#start(name, publication, start);
        // Postgres would start from the later position in silence.
        if ((await confirmed()) <= start) return stream;
        throw new LakejoinError('unavailable', `The slot ${name} moved as the stream began.`, 'Run again.');
      } catch (error) {
        await stream.close();
        throw error;
      }
    });
  }

  /** Whether every batch up to `until` has been taken. */
  get isDrained(): boolean {
    return this.#batcher.isComplete && this.#full.length === 0;
  }

  get isBehind(): boolean {
    return this.#full.length > 0;
  }

  /**
   * The next batch: one that is full or complete, or else what has arrived by `dueAt` (on `performance.now()`'s clock)
   * or when `hurry` aborts, once the transaction under way has ended. Undefined if, in a hurry, that takes too long.
   */
  async next(dueAt: number, hurry: AbortSignal): Promise<Batch | undefined> {
    const wake = (): void => this.#wake();
    let giveUpAt = Infinity;
    let timer: NodeJS.Timeout | undefined;
    hurry.addEventListener('abort', wake);
    try {
      for (;;) {
        if (this.#failure) throw this.#failure.error;
        if (this.#full.length > 0) return this.#full.shift();
        const now = performance.now();
        if (hurry.aborted) giveUpAt = Math.min(giveUpAt, now + HURRY_MS);
        this.#isWanted = hurry.aborted || now >= dueAt;
        if (this.#isWanted && this.#batcher.isPastCursor && !this.#batcher.isInTransaction) return this.#batcher.take();
        if (now >= giveUpAt) return undefined;
        const wakeAt = this.#isWanted ? giveUpAt : dueAt;
        clearTimeout(timer);
        if (wakeAt < Infinity) timer = setTimeout(wake, Math.ceil(wakeAt - now));
        await new Promise<void>((resolve) => (this.#wake = resolve));
      }
    } finally {
      clearTimeout(timer);
      hurry.removeEventListener('abort', wake);
      this.#isWanted = false;
      this.#resume();
    }
  }

  /** Lets the server forget everything before a position, which must be durable in the lake. */
  acknowledge(position: Lsn): void {
    if (!this.#batcher.isPastCursor) return;
    this.#sendStatus(position, false);
    this.#sendStatus(0n, false);
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    clearInterval(this.#timer);
    await this.#connection.close();
    this.#batcher.abandon();
    for (const batch of this.#full.splice(0)) discardBatch(batch);
  }

  async #start(name: string, publication: string, start: Lsn): Promise<void> {
    const { client, socket } = this.#connection;
    this.#connection.onCopyData((data) => this.#receive(data));
    // Postgres 18 only warns of a missing publication, and skips its changes.
    client.on('notice', ({ message }) => {
      if (message?.includes(publication) && message.includes('publication'))
        this.#fail(new SnapshotNeeded('the publication is gone'));
    });
    const options = `proto_version '1', publication_names ${literal(identifier(publication))}`;
    const started = once(client.connection, 'replicationStart');
    const ended = this.#connection
      .run(`START_REPLICATION SLOT ${name} LOGICAL ${formatLsn(start)} (${options})`)
      .then(() => Promise.reject(this.#connection.explain(new Error('it ended the stream'))))
      .catch((error: unknown) => this.#fail(asSnapshotNeed(error)));
    await Promise.race([started.catch(() => ended), ended]);
    if (this.#failure) throw this.#failure.error;
    socket.on('data', (chunk: Buffer) => {
      this.#heardAt = performance.now();
      // A complete stream is never resumed, and the server's goodbye must still be read.
      if (chunk.length >= SMALL_READ_BYTES || this.#isClosing) return;
      // TLS hands over one record at a time however many have piled up, so each message would get a pause of its own.
      if (this.#connection.isEncrypted) return;
      socket.pause();
      setTimeout(() => this.#resume(), 1);
    });
    this.#timer = setInterval(() => this.#tick(), STATUS_MS);
    this.#sendStatus(0n, true);
  }

  #receive(data: Buffer): void {
    if (this.#failure) return;
    try {
      if (data[0] === DATA) {
        if (!this.#batcher.isComplete) this.#decoder.decode(data, DATA_HEADER_BYTES);
      } else if (data[0] === KEEPALIVE) {
        this.#received = data.readBigUInt64BE(1);
        if (!this.#batcher.isComplete) this.#batcher.reach(this.#received as Lsn);
        if (data[17]) this.#sendStatus(0n, false);
      } else {
        throw malformed('is of an unknown kind');
      }
    } catch (error) {
      this.#fail(error);
    }
  }

  #atBoundary(): void {
    const batcher = this.#batcher;
    const isFull = batcher.bytes >= this.#batchBytes;
    if (!isFull && !batcher.isComplete && !this.#isWanted) return;
    this.#isWanted = false;
    this.#full.push(batcher.take());
    this.#connection.socket.pause();
    this.#wake();
  }

  #resume(): void {
    if (this.#full.length === 0 && !this.#batcher.isComplete) this.#connection.socket.resume();
  }

  #tick(): void {
    if (this.#full.length > 0 || this.#batcher.isComplete) this.#heardAt = performance.now();
    if (performance.now() - this.#heardAt > SILENCE_MS) {
      // A query on the other connection may be waiting for the same server.
      this.#sql.fail(this.#connection.explain(new Error(`it has sent nothing for ${SILENCE_MS / 1000} s`)));
    }
    this.#sendStatus(0n, true);
  }

  /** A flush position of 0 leaves the slot alone, and lets a server that is shutting down go by what we have received. */
  #sendStatus(flushed: bigint, wantsReply: boolean): void {
    if (!this.#connection.socket.writable) return;
    const message = Buffer.alloc(39);
    message.write('d');
    message.writeUInt32BE(message.length - 1, 1);
    message.write('r', 5);
    message.writeBigUInt64BE(this.#received, 6);
    message.writeBigUInt64BE(flushed, 14);
    message.writeUInt8(Number(wantsReply), 38);
    this.#connection.socket.write(message);
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.#connection.fail(error);
    this.#wake();
  }
}

export function discardBatch({ changes }: Batch): void {
  for (const { file } of changes.values()) rmSync(file.path, { force: true });
}

/** Errors that every replay of the same log would meet again: a missing publication or log file, or invalid text. */
function asSnapshotNeed(error: unknown): unknown {
  const cause = error instanceof LakejoinError ? error.cause : undefined;
  const repeats = ['42704', '58P01', '22021', '22P05'].includes(codeOf(cause) ?? '');
  return repeats ? new SnapshotNeeded(`the stream failed (${(cause as Error).message})`) : error;
}
