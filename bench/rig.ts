import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { makeBucket, PrivateMinio } from '../scripts/private-minio.js';
import type { Defer } from '../src/demo/interruptible.js';
import { PrivatePostgres } from '../src/demo/private-postgres.js';
import { BUCKET, Bucket } from './bucket.js';
import { delayed } from './delay.js';
import type { Command } from './measure.js';
import { createWorkload, type Scenario } from './workloads/catalog.js';
import { type Changes, commitTransactions, tablesOf, type Workload } from './workloads/workload.js';

/** Keeps Postgres's background work out of the timed runs, and lets a paused reader keep its connection. */
const POSTGRES_SETTINGS = {
  shared_buffers: '1GB',
  max_wal_size: '20GB',
  checkpoint_timeout: '1d',
  autovacuum: 'off',
  fsync: 'off',
  wal_sender_timeout: 0,
};

/** A new Postgres that holds a scenario's first rows, and an empty MinIO. */
export class Rig {
  readonly workload: Workload;

  private constructor(
    readonly scenario: Scenario,
    readonly folder: string,
    readonly postgres: PrivatePostgres,
    readonly client: pg.Client,
    readonly bucket: Bucket,
    /** Where lakejoin finds the bucket. */
    readonly endpoint: string,
    readonly defer: Defer,
    readonly interrupted: AbortSignal,
  ) {
    this.workload = createWorkload(scenario);
  }

  static async start(scenario: Scenario, defer: Defer, interrupted: AbortSignal): Promise<Rig> {
    interrupted.throwIfAborted();
    const folder = await mkdtemp(join(tmpdir(), 'lakejoin-bench-'));
    defer(() => rm(folder, { recursive: true, force: true }));
    const postgres = await PrivatePostgres.create({ settings: POSTGRES_SETTINGS });
    defer(() => postgres.destroy());
    const minio = await PrivateMinio.create();
    defer(() => minio.destroy());
    const bucket = new Bucket(minio.access);
    defer(async () => bucket.close());
    await makeBucket(minio.access, BUCKET);
    const client = new pg.Client(postgres.url()).on('error', () => undefined);
    await client.connect();
    defer(() => client.end());
    const direct = minio.access.endpoint;
    const endpoint = scenario.delayMs ? await delayed(direct, scenario.delayMs, defer) : direct;
    const rig = new Rig(scenario, folder, postgres, client, bucket, endpoint, defer, interrupted);
    await rig.workload.load(client);
    await client.query('vacuum (freeze, analyze)');
    return rig;
  }

  /** Does some work on a rig that lasts no longer. */
  static async use<Result>(
    scenario: Scenario,
    interrupted: AbortSignal,
    work: (rig: Rig) => Promise<Result>,
  ): Promise<Result> {
    const cleanUps: Parameters<Defer>[0][] = [];
    try {
      return await work(await Rig.start(scenario, (cleanUp) => cleanUps.unshift(cleanUp), interrupted));
    } finally {
      for (const cleanUp of cleanUps) await cleanUp();
    }
  }

  async writeChanges(): Promise<Changes> {
    this.interrupted.throwIfAborted();
    const changes = await commitTransactions(this.client, this.workload, this.scenario.transactions);
    await this.client.query('checkpoint');
    return changes;
  }

  async walPosition(): Promise<string> {
    return (await this.client.query<{ lsn: string }>('select pg_current_wal_flush_lsn() as lsn')).rows[0]!.lsn;
  }

  /** `psql` copying the query's result to its stdout. */
  copyResult(options = ''): Command {
    const queries = tablesOf(this.workload).map(({ query }) => query);
    const copy = `copy (${queries.join(' union all ')}) to stdout ${options}`;
    return this.#postgresClient('psql', ['--no-psqlrc', `--command=${copy}`]);
  }

  /** Copies a slot as it is now. Gives `pg_recvlogical` draining that copy up to the present position. */
  async prepareDrain(slot: string): Promise<Command> {
    await this.client.query("select pg_copy_logical_replication_slot($1, 'drain')", [slot]);
    return this.#postgresClient('pg_recvlogical', [
      '--slot=drain',
      '--start',
      '--no-loop',
      `--endpos=${await this.walPosition()}`,
      '--option=proto_version=1',
      `--option=publication_names=${slot}`,
      '--file=/dev/null',
    ]);
  }

  #postgresClient(program: string, args: string[]): Command {
    return { program: join(this.postgres.bin, program), args: [`--dbname=${this.postgres.url()}`, ...args] };
  }
}
