import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { stringify } from 'yaml';
import { makeBucket, PrivateMinio } from '../scripts/private-minio.js';
import { CLI_FILE } from '../src/demo/cli.js';
import type { Defer } from '../src/demo/interruptible.js';
import { PrivatePostgres } from '../src/demo/private-postgres.js';
import { SHOP_TABLE, shopSql, shopTables } from '../src/demo/shop.js';
import type { Command } from './measure.js';

/** Keeps Postgres's background work out of the timed runs. */
const POSTGRES_SETTINGS = {
  shared_buffers: '1GB',
  max_wal_size: '20GB',
  checkpoint_timeout: '1d',
  autovacuum: 'off',
  fsync: 'off',
};

/** The servers of a benchmark, and the commands that run on them. Each named pipeline has its own slot, state and lake. */
export class Rig {
  private constructor(
    readonly folder: string,
    readonly postgres: PrivatePostgres,
    readonly minio: PrivateMinio,
    readonly client: pg.Client,
  ) {}

  static async start(defer: Defer): Promise<Rig> {
    const folder = await mkdtemp(join(tmpdir(), 'lakejoin-bench-'));
    defer(() => rm(folder, { recursive: true, force: true }));
    const postgres = await PrivatePostgres.create({ settings: POSTGRES_SETTINGS });
    defer(() => postgres.destroy());
    const minio = await PrivateMinio.create();
    defer(() => minio.destroy());
    await makeBucket(minio.access, 'lake');
    const client = new pg.Client(postgres.url()).on('error', () => undefined);
    await client.connect();
    defer(() => client.end());
    const config = {
      name: '${PIPELINE}',
      source: { postgres: postgres.url() },
      storage: { url: 's3://lake/${PIPELINE}', endpoint: minio.access.endpoint },
      state: './${PIPELINE}',
      http: false,
      tables: shopTables(),
    };
    await writeFile(join(folder, 'lakejoin.yaml'), stringify(config));
    return new Rig(folder, postgres, minio, client);
  }

  lakejoin(pipeline: string, ...args: string[]): Command {
    return {
      program: process.execPath,
      args: [CLI_FILE, '-c', join(this.folder, 'lakejoin.yaml'), ...args],
      env: { ...this.minio.access.env, PIPELINE: pipeline },
    };
  }

  /** `psql` copying the query's result to its stdout. */
  copyResult(...flags: string[]): Command {
    const copy = `copy (${shopSql(SHOP_TABLE)}) to stdout`;
    return this.#postgresClient('psql', ['--no-psqlrc', `--command=${copy}`, ...flags]);
  }

  /** Copies a pipeline's slot as it is now. Gives `pg_recvlogical` draining that copy up to the present position. */
  async prepareDrain(pipeline: string): Promise<Command> {
    const name = `lakejoin_${pipeline}`;
    const slot = `drain_${pipeline}`;
    const { rows } = await this.client.query<{ position: string }>(
      'select pg_current_wal_flush_lsn() as position from pg_copy_logical_replication_slot($1, $2)',
      [name, slot],
    );
    return this.#postgresClient('pg_recvlogical', [
      `--slot=${slot}`,
      '--start',
      '--no-loop',
      `--endpos=${rows[0]!.position}`,
      '--option=proto_version=1',
      `--option=publication_names=${name}`,
      '--file=/dev/null',
    ]);
  }

  #postgresClient(program: string, args: string[]): Command {
    return { program: join(this.postgres.bin, program), args: [`--dbname=${this.postgres.url()}`, ...args] };
  }
}
