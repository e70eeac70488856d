import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { readHead } from '../../src/commit/head.js';
import { PrivatePostgres } from '../../src/demo/private-postgres.js';
import { shopSql } from '../../src/demo/shop.js';
import { Database } from '../../src/duckdb/database.js';
import type { Progress } from '../../src/pipeline/progress.js';
import { parseLsn } from '../../src/postgres/lsn.js';
import { openStore } from '../../src/storage/open.js';
import type { Store } from '../../src/storage/store.js';
import { FaultyS3 } from '../../test/support/faulty-s3.js';
import { makeBucket, type MinioAccess, PrivateMinio } from '../private-minio.js';
import { Auditor } from './auditor.js';
import { Journal } from './journal.js';
import { Machine, PIPELINE } from './machine.js';
import { FILL_SQL, TABLES } from '../small-shop.js';

const BUCKET = 'chaos';
const PATIENCE_MS = 180_000;
const POLL_MS = 200;

export const COMMIT_KEY = /\/\.hoodie\/\d+\.\w+$/;

/** Real servers, two services and the checks on them. */
export class Rig {
  postgres!: PrivatePostgres;
  pool!: pg.Pool;
  journal!: Journal;
  auditor!: Auditor;
  /** MinIO itself, without faults. */
  store!: Store;
  /** What lakejoin talks to. */
  s3!: FaultyS3;
  services: Machine[] = [];
  /** Where commands are typed. */
  laptop!: Machine;
  /** How often lakejoin stopped because the server might have been restored, and was told to accept it. */
  acceptances = 0;
  /** What has struck since the lake last caught up. A restart with a spoiled slot cannot be told from a restore. */
  readonly recent = new Set<'restart' | 'spoiled slot'>();
  #awaitsAcceptance = false;
  /** The keys of all the commits that MinIO has accepted. */
  readonly #published = new Set<string>();
  readonly #closers: (() => unknown)[] = [];
  #gate!: FaultyS3;

  constructor(
    readonly folder: string,
    readonly report: (violation: string) => void,
  ) {}

  /** Call `close` even if it fails. */
  async open(): Promise<void> {
    this.postgres = await PrivatePostgres.create({ settings: { fsync: 'off' } });
    this.#closers.push(() => this.postgres.destroy());
    const ignore = (): void => undefined;
    this.pool = new pg.Pool({ connectionString: this.postgres.url() }).on('error', ignore);
    this.pool.on('connect', (client) => client.on('error', ignore));
    this.#closers.push(() => this.pool.end());
    await this.pool.query(shopSql('schema'));
    this.journal = await Journal.create(this.pool);
    await this.journal.transact(FILL_SQL);

    const minio = await PrivateMinio.create();
    this.#closers.push(() => minio.destroy());
    const { endpoint, env } = minio.access;
    for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
    Object.assign(process.env, env, { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' });
    await makeBucket(minio.access, BUCKET);
    this.store = await openStore({ kind: 's3', bucket: BUCKET, prefix: '', endpoint });
    const db = await Database.open({ scratch: join(this.folder, 'auditor'), memoryBytes: 1e9 });
    this.#closers.push(
      () => this.store.close(),
      () => db.close(),
    );
    this.auditor = new Auditor(this.store, db, this.journal, this.report);
    this.#gate = await this.#startProxy(minio.access);
    this.#readBeforeCleaning();
    this.s3 = await this.#startProxy({ endpoint: this.#gate.endpoint, env });

    const config = {
      source: { postgres: this.postgres.url() },
      storage: { url: `s3://${BUCKET}`, endpoint: this.s3.endpoint },
      checkpoint: '1s',
      retain: '5s',
      http: false,
      tables: TABLES,
    };
    const create = (name: string): Promise<Machine> => Machine.create(join(this.folder, name), config);
    this.services = await Promise.all(['first', 'second'].map(create));
    this.laptop = await create('laptop');
    this.#closers.push(() => Promise.all([...this.services, this.laptop].map((machine) => machine.stop())));
    for (const service of this.services) service.start();
  }

  async close(): Promise<void> {
    for (const close of this.#closers.splice(0).reverse()) await close();
  }

  /** The service that holds the lease, if one does. */
  async writer(): Promise<Machine | undefined> {
    const home = (await readHead(this.store, PIPELINE))?.head.lease?.home;
    for (const service of this.services) if (home && (await service.home()) === home) return service;
    return undefined;
  }

  /** Fails unless the lake reaches the server's present position. */
  async caughtUp(): Promise<void> {
    const { rows } = await this.pool.query<{ now: string }>('select pg_current_wal_flush_lsn() as now');
    await this.until('the lake caught up', async () => {
      if (this.#awaitsAcceptance) await this.#acceptSource();
      const progress = (await readHead<Progress>(this.store, PIPELINE))?.head.progress;
      return !!progress && parseLsn(progress.position) >= parseLsn(rows[0]!.now);
    });
    this.recent.clear();
  }

  /** Meanwhile it restarts a service that has exited, as a supervisor would. */
  async until(what: string, condition: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = performance.now() + PATIENCE_MS;
    while (!(await condition())) {
      if (performance.now() > deadline) throw new Error(`${PATIENCE_MS / 1000} s passed before ${what}`);
      for (const service of this.services.filter(({ hasExited }) => hasExited)) {
        await this.stop(service, 'SIGKILL');
        service.start();
      }
      await sleep(POLL_MS);
    }
  }

  /** A service may exit unasked only if a server is unreachable at its start, or Postgres may have been restored. */
  async stop(service: Machine, signal: NodeJS.Signals): Promise<void> {
    const { hasExited, output } = service;
    await service.stop(signal);
    const wasRunning = /"msg":"(Streaming|Taking a snapshot|Another process is the writer)/.test(output);
    const isRefusal = !wasRunning && /^lakejoin: (Cannot |Postgres |The connection )/m.test(output);
    const fearsRestore = this.recent.size === 2 && /^lakejoin: .*the server has restarted/m.test(output);
    if (fearsRestore) this.#awaitsAcceptance = true;
    else if (hasExited && !isRefusal) this.report(`The service in ${service.folder} exited:\n${output.slice(-1500)}`);
  }

  /** Commits that reached MinIO and were never read. */
  unreadCommits(): string[] {
    this.notePublished();
    return [...this.#published].filter((key) => !this.auditor.seen.has(key));
  }

  /** Also keeps the proxies' records of requests short. */
  notePublished(): void {
    this.s3.requests.length = 0;
    for (const { operation, key, status } of this.#gate.requests.splice(0)) {
      if (operation === 'copy' && status === 200 && COMMIT_KEY.test(key)) this.#published.add(key);
    }
  }

  /** Follows the remedy that the error gave. */
  async #acceptSource(): Promise<void> {
    for (const service of this.services) await this.stop(service, 'SIGKILL');
    this.s3.releaseAll();
    const [service] = this.services as [Machine];
    service.start(['resync', '--new-source']);
    while (!service.hasExited) await sleep(POLL_MS);
    const { output } = service;
    if ((await service.stop()) !== 0) this.report(`resync --new-source failed:\n${output.slice(-1500)}`);
    this.#awaitsAcceptance = false;
    this.acceptances++;
    for (const each of this.services) each.start();
  }

  async #startProxy(target: MinioAccess): Promise<FaultyS3> {
    const proxy = new FaultyS3(target);
    await proxy.comeBack();
    this.#closers.push(() => proxy.goDown());
    return proxy;
  }

  /** Holds the deletion of a commit until the auditor has read it, so that none escapes however short `retain` is. */
  #readBeforeCleaning(): void {
    const rule = this.#gate.hold({ operation: 'delete', key: COMMIT_KEY, times: 1 });
    void rule.reached.then(async ({ key }) => {
      this.#readBeforeCleaning();
      // If this fails, the commit shows up as unread.
      if (!this.auditor.seen.has(key)) await this.auditor.read().catch(() => undefined);
      rule.release();
    });
  }
}
