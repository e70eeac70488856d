import type { SpawnOptions } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFile, chown, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { literal } from '../duckdb/quote.js';
import { Child } from './child.js';
import { freePort } from './free-port.js';
import { postgresBin } from './postgres-programs.js';
import { execute, isRoot } from './programs.js';

export type Settings = Readonly<Record<string, string | number>>;

export interface PrivatePostgresOptions {
  /** Lines for postgresql.conf, which override ours. */
  readonly settings?: Settings;
  readonly initdbArguments?: readonly string[];
  /** The password of the superuser, `postgres`. Random by default. */
  readonly password?: string;
  /** Fills `dataFolder` in place of initdb. */
  readonly initialize?: (server: PrivatePostgres) => Promise<unknown>;
}

interface Owner {
  readonly uid: number;
  readonly gid: number;
}

const DEFAULT_SETTINGS: Settings = {
  listen_addresses: '127.0.0.1',
  wal_level: 'logical',
  max_replication_slots: 50,
  max_wal_senders: 50,
  logging_collector: 'off',
  timezone: 'UTC',
};

const STOP_SIGNALS = { fast: 'SIGINT', immediate: 'SIGQUIT' } as const;

/** A throwaway Postgres cluster in a temporary folder, on a free loopback port, ready for logical replication. */
export class PrivatePostgres {
  readonly #owner: Owner | undefined;
  #server: Child | undefined;

  private constructor(
    readonly bin: string,
    readonly folder: string,
    readonly port: number,
    readonly password: string,
    owner: Owner | undefined,
  ) {
    this.#owner = owner;
  }

  /** Makes the cluster and starts it. */
  static async create(options: PrivatePostgresOptions = {}): Promise<PrivatePostgres> {
    const bin = postgresBin();
    // Postgres refuses to run as root.
    const owner = isRoot() ? await nobody() : undefined;
    const folder = await mkdtemp(join(tmpdir(), 'lakejoin-pg-'));
    const password = options.password ?? randomBytes(12).toString('hex');
    const server = new PrivatePostgres(bin, folder, await freePort(), password, owner);
    try {
      if (owner) await chown(folder, owner.uid, owner.gid);
      await (options.initialize?.(server) ?? server.#initdb(options.initdbArguments ?? []));
      await server.configure({
        ...DEFAULT_SETTINGS,
        port: server.port,
        unix_socket_directories: folder,
        ...options.settings,
      });
      await server.start();
      return server;
    } catch (error) {
      await server.destroy();
      throw error;
    }
  }

  get dataFolder(): string {
    return join(this.folder, 'data');
  }

  /** The server's log since its last start. */
  get log(): string {
    return this.#server?.output ?? '';
  }

  url(database = 'postgres'): string {
    return `postgres://postgres:${encodeURIComponent(this.password)}@127.0.0.1:${this.port}/${encodeURIComponent(database)}`;
  }

  /** Takes effect at the next start or reload. */
  async configure(settings: Settings): Promise<void> {
    const lines = Object.entries(settings).map(([name, value]) => `${name} = ${literal(String(value))}\n`);
    await appendFile(join(this.dataFolder, 'postgresql.conf'), lines.join(''));
  }

  /** Runs one of Postgres's programs as the cluster's owner, and gives its stdout. */
  async run(program: string, args: readonly string[]): Promise<string> {
    return (await execute(join(this.bin, program), args, this.#asOwner())).stdout;
  }

  /** Starts a stopped server again, on the same port. */
  async start(): Promise<void> {
    if (this.#server?.running) return;
    this.#server = new Child(join(this.bin, 'postgres'), ['-D', this.dataFolder], this.#asOwner());
    await this.#server.waitFor('Postgres accepted connections', () =>
      this.run('pg_isready', ['--host', this.folder, '--port', String(this.port), '--username', 'postgres']).then(
        () => true,
        () => false,
      ),
    );
  }

  /** `immediate` is a crash: the next start replays the WAL. */
  async stop(mode: keyof typeof STOP_SIGNALS = 'fast'): Promise<void> {
    await this.#server?.stop(STOP_SIGNALS[mode]);
  }

  async destroy(): Promise<void> {
    await this.stop('immediate');
    await rm(this.folder, { recursive: true, force: true });
  }

  async #initdb(extraArguments: readonly string[]): Promise<void> {
    const passwordFile = join(this.folder, 'password');
    await writeFile(passwordFile, this.password, { mode: 0o600 });
    if (this.#owner) await chown(passwordFile, this.#owner.uid, this.#owner.gid);
    await this.run('initdb', [
      `--pgdata=${this.dataFolder}`,
      '--username=postgres',
      `--pwfile=${passwordFile}`,
      // Any user of the machine can reach the port; only the owner can reach the socket.
      '--auth-host=scram-sha-256',
      '--auth-local=trust',
      '--encoding=UTF8',
      '--locale=C',
      '--no-sync',
      ...extraArguments,
    ]);
  }

  #asOwner(): Pick<SpawnOptions, 'uid' | 'gid' | 'cwd' | 'env'> {
    return { ...this.#owner, cwd: this.folder, env: { ...process.env, HOME: this.folder, LC_ALL: 'C' } };
  }
}

async function nobody(): Promise<Owner> {
  const id = async (flag: string): Promise<number> => Number((await execute('id', [flag, 'nobody'])).stdout);
  return { uid: await id('-u'), gid: await id('-g') };
}
