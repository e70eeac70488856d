import { once } from 'node:events';
import type { Socket } from 'node:net';
import pg from 'pg';
import type { LakejoinError } from '../errors.js';
import { explainPostgresError } from './errors.js';

/** Opens connections to one database. They all end when `signal` aborts. */
export interface Endpoint {
  readonly url: string;
  readonly signal: AbortSignal;
}

const CONNECT_TIMEOUT_MS = 15_000;
const KEEPALIVE_MS = 10_000;
const GOODBYE_MS = 2000;

/** Values must be spelled alike by the copy and the stream, whatever the server's and the role's defaults are. */
const SESSION_SETTINGS = `
  set client_encoding = 'UTF8'; set DateStyle = 'ISO'; set TimeZone = 'UTC'; set IntervalStyle = 'iso_8601';
  set bytea_output = 'hex'; set extra_float_digits = 3; set standard_conforming_strings = on; set row_security = off;
  set statement_timeout = 0; set lock_timeout = 0; set idle_in_transaction_session_timeout = 0; set jit = off;
  set default_transaction_read_only = off; set default_transaction_isolation = 'read committed';
  select set_config(name, '0', false) from pg_settings where name in ('idle_session_timeout', 'transaction_timeout')`;

/** A connection whose every failure is a `LakejoinError`. */
export class Connection {
  readonly #signal: AbortSignal;
  readonly #destroy = (): void => void this.socket.destroy();
  #failure: unknown;

  private constructor(
    readonly client: pg.Client,
    signal: AbortSignal,
  ) {
    this.#signal = signal;
    signal.addEventListener('abort', this.#destroy);
    // The next query reports it.
    client.on('error', (error) => (this.#failure ??= error));
  }

  static async open({ url, signal }: Endpoint, kind: 'sql' | 'replication' = 'sql'): Promise<Connection> {
    signal.throwIfAborted();
    const client = new pg.Client({
      connectionString: url,
      fallback_application_name: 'lakejoin',
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: KEEPALIVE_MS,
      ...(kind === 'replication' && { replication: 'database' }),
    });
    const connection = new Connection(client, signal);
    try {
      await client.connect();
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

  /** The rows of one statement. The caller states their shape. */
  async rows<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    try {
      return (await this.client.query(text, values)).rows as Row[];
    } catch (error) {
      throw this.explain(this.#failure ?? error);
    }
  }

  async row<Row>(text: string, values?: unknown[]): Promise<Row> {
    return (await this.rows<Row>(text, values))[0]!;
  }

  async run(text: string): Promise<void> {
    await this.rows(text);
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
    this.#signal.removeEventListener('abort', this.#destroy);
    this.#destroy();
  }
}
