import { once } from 'node:events';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../config/variables.js';
import type { LakejoinError } from '../errors.js';
import type { Client } from '../packages/pg.js';
import { explainPostgresError } from './errors.js';
import { connect } from './libpq/connect.js';

/** Opens connections to one database. They all end when `signal` aborts. */
export interface Endpoint {
  readonly url: string;
  readonly signal: AbortSignal;
  /** Where the `PG*` variables are, if not in the process's environment. */
  readonly env?: Environment;
}

const GOODBYE_MS = 2000;
const WATCH_MS = 500;
/** A watch rests this many times as long as it works, so that a large catalog does not keep the server busy. */
const WATCH_REST = 20;

/**
 * Values must be spelled alike by the copy and the stream, whatever the server's and the role's defaults are. The
 * sender's timeout also paces the keepalives of a server that is busy decoding, by which we know that it is alive.
 */
const SESSION_SETTINGS = `
  set statement_timeout = 0; set lock_timeout = 0; set idle_in_transaction_session_timeout = 0;
  select set_config(name, '0', false) from pg_settings where name in ('idle_session_timeout', 'transaction_timeout');
  set wal_sender_timeout = '30s'; set client_min_messages = warning; set row_security = off; set jit = off;
  set client_encoding = 'UTF8'; set DateStyle = 'ISO'; set TimeZone = 'UTC'; set IntervalStyle = 'iso_8601';
  set bytea_output = 'hex'; set extra_float_digits = 3; set standard_conforming_strings = on;
  set quote_all_identifiers = off;
  set default_transaction_read_only = off; set default_transaction_isolation = 'read committed'`;

/** A connection whose every failure is a `LakejoinError`. */
export class Connection {
  readonly #signal: AbortSignal;
  readonly #destroy = (): void => this.destroy();
  readonly #ending = new AbortController();
  #lastQuery: Promise<unknown> = Promise.resolve();

  private constructor(
    readonly client: Client,
    signal: AbortSignal,
  ) {
    this.#signal = signal;
    signal.addEventListener('abort', this.#destroy);
    client.on('error', (error) => this.fail(this.explain(error)));
  }

  static async open(endpoint: Endpoint, kind: 'sql' | 'replication' = 'sql'): Promise<Connection> {
    const { url, signal, env = process.env } = endpoint;
    signal.throwIfAborted();
    const client = await connect({ url, env, signal, isReplication: kind === 'replication' }).catch(
      (error: unknown) => {
        throw explainPostgresError(error, 'source.postgres');
      },
    );
    const connection = new Connection(client, signal);
    try {
      signal.throwIfAborted();
      await client.query(SESSION_SETTINGS);
      return connection;
    } catch (error) {
      connection.destroy();
      throw connection.explain(error);
    }
  }

  get socket(): Socket {
    return this.client.connection.stream as Socket;
  }

  get isEncrypted(): boolean {
    return 'encrypted' in this.socket;
  }

  /** Aborts when the connection is lost or closed, with the reason. */
  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  /** The rows of one statement. The caller states their shape. Calls that overlap take turns. */
  async rows<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    const query = this.#lastQuery.then(() => this.client.query(text, values));
    this.#lastQuery = query.catch(() => undefined);
    try {
      return (await query).rows as Row[];
    } catch (error) {
      throw this.ended.aborted ? this.ended.reason : this.explain(error);
    }
  }

  async row<Row>(text: string, values?: unknown[]): Promise<Row> {
    return (await this.rows<Row>(text, values))[0]!;
  }

  async run(text: string): Promise<void> {
    await this.rows(text);
  }

  /** Runs a check again and again until the connection ends. Its failure becomes the connection's. */
  watch(check: () => Promise<unknown>): void {
    const repeat = async (): Promise<void> => {
      for (let tookMs = 0; ;) {
        await sleep(WATCH_MS + WATCH_REST * Math.min(tookMs, WATCH_MS), undefined, { signal: this.ended, ref: false });
        const startedAt = performance.now();
        await check();
        tookMs = performance.now() - startedAt;
      }
    };
    repeat().catch((error: unknown) => this.fail(error));
  }

  /** Calls `receive` with each CopyData message. The bytes are overwritten once it returns. */
  onCopyData(receive: (data: Buffer) => void): void {
    this.client.connection.removeAllListeners('copyData');
    this.client.connection.on('copyData', ({ chunk }: { chunk: Buffer }) => receive(chunk));
  }

  explain(error: unknown): LakejoinError {
    return explainPostgresError(
      this.#signal.aborted ? this.#signal.reason : error,
      `${this.client.host}:${this.client.port}`,
    );
  }

  /** Lets the server read what we have sent, and end the session. It does not fail. */
  async close(): Promise<void> {
    if (!this.socket.destroyed) {
      const closed = once(this.socket, 'close', { signal: AbortSignal.timeout(GOODBYE_MS) });
      this.onCopyData(() => undefined);
      this.socket.resume();
      this.client.connection.end();
      await closed.catch(() => undefined);
    }
    this.destroy();
  }

  destroy(): void {
    this.fail(this.explain(new Error('the connection was closed')));
  }

  /** Ends the connection. Its queries fail with this reason, unless it had ended already. */
  fail(reason: unknown): void {
    this.#signal.removeEventListener('abort', this.#destroy);
    this.#ending.abort(reason);
    this.socket.destroy();
  }
}
