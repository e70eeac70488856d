import { writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import type { Child } from '../src/demo/child.js';
import { CLI_FILE } from '../src/demo/cli.js';
import type { Database } from '../src/duckdb/database.js';
import { BUCKET } from './bucket.js';
import { checkTable } from './check.js';
import type { Engine, Sample } from './engine.js';
import { type Command, launch, measure, watch } from './measure.js';
import type { Rig } from './rig.js';
import { type Changes, tablesOf } from './workloads/workload.js';

/** The service's first checkpoint and cleaning come within this time of its start. */
const SETTLING_MS = 2000;
const PATIENCE_MS = 3_600_000;

/** The built command, on a pipeline with its own slot, state and lake. */
export class Lakejoin implements Engine {
  readonly path: string;
  readonly slot: string;
  readonly #configFile: string;

  constructor(
    readonly rig: Rig,
    readonly name = 'bench',
  ) {
    this.path = `${name}/${rig.workload.table.name}`;
    this.slot = `lakejoin_${name}`;
    this.#configFile = join(rig.folder, `${name}.yaml`);
    const config = {
      name,
      source: { postgres: rig.postgres.url() },
      storage: { url: `s3://${BUCKET}/${name}`, endpoint: rig.endpoint },
      state: `./${name}`,
      memory: `${rig.scenario.memoryMb}MB`,
      checkpoint: rig.scenario.checkpoint,
      http: false,
      tables: Object.fromEntries(
        tablesOf(rig.workload).map((it) => [it.name, { query: it.query, key: it.key, partition_by: it.partitionBy }]),
      ),
    };
    writeFileSync(this.#configFile, stringify(config));
  }

  command(...args: string[]): Command {
    return {
      program: process.execPath,
      args: [CLI_FILE, '-c', this.#configFile, ...args],
      env: this.rig.bucket.access.env,
    };
  }

  time(...args: string[]): Promise<Sample> {
    this.rig.interrupted.throwIfAborted();
    return this.rig.bucket.meter(() => measure(this.command(...args)));
  }

  load(): Promise<Sample> {
    return this.time('run', '--once');
  }

  async catchUp(write: () => Promise<Changes>): Promise<Sample> {
    await write();
    return this.time('run', '--once');
  }

  follow(write: () => Promise<Changes>): Promise<Sample> {
    return this.serve(async (service) => {
      await write();
      const position = await this.rig.walPosition();
      await service.waitFor('it had committed every change', () => this.#hasAcknowledged(position), PATIENCE_MS);
    });
  }

  loseState(): Promise<void> {
    return rm(join(this.rig.folder, this.name), { recursive: true });
  }

  /** Measures the running service during some work. */
  async serve(work: (service: Child) => Promise<unknown>): Promise<Sample> {
    const { child, pid } = await launch('lakejoin', this.command('run'));
    try {
      await child.waitFor('it was streaming', async () => child.output.includes('Streaming'));
      await sleep(SETTLING_MS);
      return await this.rig.bucket.meter(() => watch(pid, () => work(child)));
    } finally {
      await child.stop();
    }
  }

  check<Result = void>(inspect?: (database: Database) => Promise<Result>, flags: string[] = []): Promise<Result> {
    const selects = tablesOf(this.rig.workload).map(({ name }) => `select *, _hoodie_commit_time from ${name}`);
    const query = this.command('query', '--format=parquet', ...flags, selects.join(' union all '));
    return checkTable(this.rig, 'lakejoin', (folder) => measure(query, join(folder, 'lake.parquet')), inspect);
  }

  async #hasAcknowledged(position: string): Promise<boolean> {
    this.rig.interrupted.throwIfAborted();
    const sql = 'select from pg_replication_slots where slot_name = $1 and confirmed_flush_lsn >= $2';
    return (await this.rig.client.query(sql, [this.slot, position])).rowCount === 1;
  }
}
