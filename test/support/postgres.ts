import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { inject, onTestFinished, vi } from 'vitest';
import { PrivatePostgres, type PrivatePostgresOptions, type Settings } from '../../src/demo/private-postgres.js';

export interface TestDatabase {
  readonly name: string;
  readonly url: string;
  /** Gives the last statement's rows. Calls may use different connections: for an open transaction, `connect`. */
  query<Row = any>(sql: string, params?: unknown[]): Promise<Row[]>;
  /** A connection that is closed when the test ends. */
  connect(): Promise<pg.Client>;
}

/** An empty database, by default on the shared server. It goes, with its slots, when the test ends. */
export async function createDatabase(server?: PrivatePostgres): Promise<TestDatabase> {
  const serverUrl = server?.url() ?? inject('postgresUrl');
  const name = `test_${randomBytes(6).toString('hex')}`;
  await administer(serverUrl, (client) => client.query(`create database ${name}`));
  // A private server takes its databases with it, and may be stopped by then.
  if (!server) onTestFinished(() => administer(serverUrl, (client) => dropDatabase(client, name)));
  return openDatabase(new URL(name, serverUrl).href);
}

/** A database that exists already, such as one on a standby. */
export function openDatabase(url: string): TestDatabase {
  // Tests stop servers and end sessions on purpose: the next query reports that, not an idle connection.
  const ignore = () => undefined;
  const pool = new pg.Pool({ connectionString: url }).on('error', ignore);
  const clients: pg.Client[] = [];
  onTestFinished(async () => {
    await Promise.all([pool.end(), ...clients.map((client) => client.end())]);
  });
  return {
    name: new URL(url).pathname.slice(1),
    url,
    query: async (sql, params) => [await pool.query(sql, params)].flat().at(-1)!.rows,
    async connect() {
      const client = new pg.Client(url).on('error', ignore);
      await client.connect();
      clients.push(client);
      return client;
    },
  };
}

/** A server for this test alone, which it may stop, start and configure. */
export async function startPostgres(options: PrivatePostgresOptions = {}): Promise<PrivatePostgres> {
  const server = await PrivatePostgres.create({ ...options, settings: { fsync: 'off', ...options.settings } });
  onTestFinished(() => server.destroy());
  return server;
}

/** A server restored from a base backup: it has the same system identifier, and no slots. */
export function startCopy(original: PrivatePostgres, settings?: Settings): Promise<PrivatePostgres> {
  return startFromBackup(original, [], settings);
}

/** A streaming standby. `select pg_promote()` makes it a primary. */
export function startStandby(primary: PrivatePostgres, settings?: Settings): Promise<PrivatePostgres> {
  return startFromBackup(primary, ['--write-recovery-conf'], settings);
}

function startFromBackup(source: PrivatePostgres, flags: string[], settings?: Settings): Promise<PrivatePostgres> {
  const args = [`--dbname=${source.url()}`, '--checkpoint=fast', '--no-sync', ...flags];
  return startPostgres({
    settings,
    password: source.password,
    initialize: (server) => server.run('pg_basebackup', [`--pgdata=${server.dataFolder}`, ...args]),
  });
}

async function administer(url: string, work: (client: pg.Client) => Promise<unknown>): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await work(client).finally(() => client.end());
}

async function dropDatabase(client: pg.Client, name: string): Promise<void> {
  await client.query(`alter database ${name} allow_connections false`);
  await client.query('select pg_terminate_backend(pid) from pg_stat_activity where datname = $1', [name]);
  // This drops the database's slots too, and fails until their walsenders have gone.
  await vi.waitFor(() => client.query(`drop database ${name} with (force)`), { timeout: 30_000 });
}
