import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { readHead } from '../../src/commit/head.js';
import type { Config } from '../../src/config/config.js';
import { loadConfig } from '../../src/config/load.js';
import { Child } from '../../src/demo/child.js';
import { CLI_FILE } from '../../src/demo/cli.js';
import { SHOP_TABLE, shopSql, shopTables } from '../../src/demo/shop.js';
import type { Progress } from '../../src/pipeline/progress.js';
import { parseLsn } from '../../src/postgres/lsn.js';
import { runQuery } from '../../src/query/run.js';
import { openStore } from '../../src/storage/open.js';
import type { Store } from '../../src/storage/store.js';
import { temporaryFolder } from './folder.js';
import { createBucket } from './minio.js';
import { createDatabase, type TestDatabase } from './postgres.js';

export interface TableSetup {
  readonly query?: string;
  readonly key?: readonly string[];
  readonly partition_by?: readonly string[];
}

export interface PipelineOptions {
  /** Run before anything else. By default the shop's schema and rows. */
  readonly sql?: string;
  /** By default the shop's table. */
  readonly tables?: Record<string, TableSetup>;
  readonly database?: TestDatabase;
  readonly storage?: 'folder' | 'minio';
  /** Other keys of the config. */
  readonly config?: object;
}

export interface Outcome {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** A database, a config and a lake, driven through the built CLI. */
export class TestPipeline {
  private constructor(
    readonly database: TestDatabase,
    readonly folder: string,
    public config: Record<string, any>,
    readonly store: Store,
  ) {}

  static async create(options: PipelineOptions = {}): Promise<TestPipeline> {
    const database = options.database ?? (await createDatabase());
    await database.query(options.sql ?? `${shopSql('schema')}\n${shopSql('seed')}`);
    const folder = await temporaryFolder();
    const minio = options.storage === 'minio' && (await createBucket());
    return TestPipeline.#open(database, folder, {
      name: database.name,
      source: { postgres: database.url },
      storage: minio ? { url: `s3://${minio.bucket}/lake`, endpoint: minio.endpoint } : { url: join(folder, 'lake') },
      checkpoint: '1s',
      http: false,
      tables: options.tables ?? shopTables(),
      ...options.config,
    });
  }

  static async #open(database: TestDatabase, folder: string, config: object): Promise<TestPipeline> {
    const file = join(folder, 'lakejoin.yaml');
    await writeFile(file, stringify(config));
    const store = await openStore((await loadConfig(file)).storage);
    onTestFinished(() => store.close());
    return new TestPipeline(database, folder, config, store);
  }

  /** The same pipeline as another machine would run it, with a state folder of its own. */
  async elsewhere(changes: object = {}): Promise<TestPipeline> {
    return TestPipeline.#open(this.database, await temporaryFolder(), { ...this.config, ...changes });
  }

  get stateFolder(): string {
    return join(this.folder, '.lakejoin', this.config.name);
  }

  get slot(): string {
    return `lakejoin_${this.config.name}`;
  }

  async configure(changes: object): Promise<void> {
    this.config = { ...this.config, ...changes };
    await writeFile(join(this.folder, 'lakejoin.yaml'), stringify(this.config));
  }

  sql<Row = any>(sql: string, params?: unknown[]): Promise<Row[]> {
    return this.database.query<Row>(sql, params);
  }

  attempt(...args: string[]): Promise<Outcome> {
    return new Promise((resolve) => {
      const options = { cwd: this.folder, maxBuffer: Infinity };
      const child = execFile(process.execPath, [CLI_FILE, ...args], options, (_, stdout, stderr) =>
        resolve({ code: child.exitCode ?? -1, stdout, stderr }),
      );
      onTestFinished(() => void child.kill('SIGKILL'));
    });
  }

  /** Runs a command that must succeed. */
  async run(...args: string[]): Promise<Outcome> {
    const outcome = await this.attempt(...args);
    if (outcome.code !== 0)
      throw new Error(`lakejoin ${args.join(' ')} exited with ${outcome.code}:\n${outcome.stdout}${outcome.stderr}`);
    return outcome;
  }

  /** `run --once`, after some SQL. Gives its log. */
  async sync(sql?: string): Promise<string> {
    if (sql) await this.sql(sql);
    return (await this.run('run', '--once')).stderr;
  }

  /** Starts the service. It is killed when the test ends. */
  start(...args: string[]): Child {
    const child = new Child(process.execPath, [CLI_FILE, 'run', ...args], { cwd: this.folder }, 'lakejoin');
    onTestFinished(async () => void (await child.stop('SIGKILL')));
    return child;
  }

  async progress(): Promise<Progress | undefined> {
    return (await readHead<Progress>(this.store, this.config.name))?.head.progress ?? undefined;
  }

  /** Waits until a service has published everything that is committed now. */
  async caughtUp(service: Child, timeoutMs = 60_000): Promise<void> {
    const [{ position }] = await this.sql('select pg_current_wal_flush_lsn() as position');
    const isThere = async () => {
      const { progress, pending } = (await readHead<Progress>(this.store, this.config.name))?.head ?? {};
      if (!progress || parseLsn(progress.position) < parseLsn(position)) return false;
      const placed = await Promise.all((pending?.last ?? []).map((key) => this.store.get(key)));
      return placed.every(Boolean);
    };
    await service.waitFor('the lake caught up', isThere, timeoutMs);
  }

  /** Without flags it runs in this process, which spares most checks the start of a command. */
  async query<Row = any>(sql: string, ...flags: string[]): Promise<Row[]> {
    if (flags.length === 0) return queryLake(await loadConfig(join(this.folder, 'lakejoin.yaml')), sql);
    return parseLines((await this.run('query', '--format=json', ...flags, sql)).stdout);
  }

  /** The table's completed instants, oldest first. */
  async instants(table = SHOP_TABLE): Promise<string[]> {
    return (await this.files(table)).flatMap((path) => /^\.hoodie\/(\d+)\./.exec(path)?.[1] ?? []);
  }

  /** Relative to the table's root. */
  async files(table = SHOP_TABLE): Promise<string[]> {
    return (await this.store.list(`${table}/`)).map(({ key }) => key.slice(table.length + 1));
  }

  /** Compares a table with Postgres's own answer to its query, or to `answer`. Gives the number of rows. */
  async expectEqual(table = Object.keys(this.config.tables)[0]!, answer?: string): Promise<number> {
    const sql = answer ?? this.config.tables[table].query ?? `select * from ${table}`;
    const [expected, actual] = await Promise.all([
      this.sql(`select to_json(r) as row from (${sql}) r`),
      this.query(`select * exclude (operation_ts) from ${table}`),
    ]);
    expectSameRows(
      actual,
      expected.map(({ row }) => row),
    );
    return actual.length;
  }
}

export async function queryLake<Row = any>(config: Config, sql: string): Promise<Row[]> {
  const out = new PassThrough();
  const written = text(out);
  await runQuery(config, sql, { format: 'json' }, out);
  out.end();
  return parseLines(await written);
}

function parseLines(lines: string) {
  return lines.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** In any order of rows and of columns. A failure shows only the rows that differ. */
export function expectSameRows(actual: readonly object[], expected: readonly object[]): void {
  const spell = (row: object) => JSON.stringify(Object.entries(row).sort(([a], [b]) => (a < b ? -1 : 1)));
  const [got, wanted] = [new Set(actual.map(spell)), new Set(expected.map(spell))];
  const only = (rows: Set<string>, other: Set<string>) => [...rows].filter((row) => !other.has(row)).slice(0, 10);
  expect({ stray: only(got, wanted), missing: only(wanted, got), rows: actual.length }).toEqual({
    stray: [],
    missing: [],
    rows: expected.length,
  });
}
