import { join } from 'node:path';
import type { Child } from '../../src/demo/child.js';
import type { Database } from '../../src/duckdb/database.js';
import { checkTable } from '../check.js';
import type { Engine, Sample } from '../engine.js';
import { cpuSecondsOf, peakBytesOf, type Usage, watch } from '../measure.js';
import type { Rig } from '../rig.js';
import type { Changes } from '../workloads/workload.js';
import { launchFlink } from './flink-jvm.js';
import { jobSettings, jobSql, type SourceTable } from './flink-sql.js';
import type { FlinkName } from './install.js';
import { withSpark } from './readers.js';

const PATIENCE_MS = 3_600_000;
/** About two seconds in which the JVM ran and handled no record. */
const QUIET_READINGS = 40;

export interface FlinkTuning {
  readonly heapMb: number;
  /** The job that has no table takes no checkpoints. */
  readonly checkpointSeconds?: number;
}

/** What FlinkJob.java last printed, and the JVM's CPU time when we read it. */
type Reading = Record<'time' | 'read' | 'handled' | 'checkpointsOpen' | 'checkpointsDone' | 'cpuSeconds', number>;

/** A workload's query as a Flink job in one JVM, into Hudi or into nothing. */
export class Flink implements Engine {
  readonly path: string;
  readonly #hasTable: boolean;
  #jvm!: { child: Child; pid: number };
  /** How many records the sources should have given so far. */
  #expected = 0;

  constructor(
    readonly rig: Rig,
    readonly name: FlinkName,
    readonly tuning: FlinkTuning,
  ) {
    this.path = `flink/${rig.workload.table.name}`;
    this.#hasTable = name === 'flink';
  }

  async load(): Promise<Sample> {
    const sources = await this.#publishSources();
    return this.rig.bucket.meter(async () => {
      await this.#start(sources);
      return this.#drain(0);
    });
  }

  async catchUp(write: () => Promise<Changes>): Promise<Sample> {
    const before = this.#expected;
    process.kill(this.#jvm.pid, 'SIGSTOP');
    this.#expect(await write());
    return this.rig.bucket.meter(() => {
      process.kill(this.#jvm.pid, 'SIGCONT');
      return this.#drain(before);
    });
  }

  follow(write: () => Promise<Changes>): Promise<Sample> {
    const work = async (): Promise<unknown> => {
      const before = this.#expected;
      this.#expect(await write());
      return this.#drain(before);
    };
    return this.rig.bucket.meter(() => watch(this.#jvm.pid, work));
  }

  /** It ends the job. Without a table, the check is that the sources gave exactly the expected records. */
  async check<Result = void>(inspect?: (database: Database) => Promise<Result>): Promise<Result> {
    const { read } = this.#reading()!;
    await this.#jvm.child.stop('SIGKILL');
    if (read !== this.#expected) throw new Error(`${this.name} read ${read} records, not ${this.#expected}.`);
    if (!this.#hasTable) return undefined as Result;
    const save = (folder: string): Promise<void> => withSpark(this.rig, (spark) => spark.save(this.path, folder));
    return checkTable(this.rig, this.name, save, inspect);
  }

  /** An update is two records: the old row and the new. */
  #expect({ rows, updates }: Changes): void {
    this.#expected += rows + updates;
  }

  async #publishSources(): Promise<SourceTable[]> {
    const { client } = this.rig;
    const { rows: sources } = await client.query<SourceTable>(`
      select table_name as name, column_name as key from information_schema.key_column_usage
      where table_schema = 'public'`);
    for (const { name } of sources) {
      await client.query(
        `alter table ${name} replica identity full; create publication flink_${name} for table ${name}`,
      );
      this.#expected += Number((await client.query<{ count: string }>(`select count(*) from ${name}`)).rows[0]!.count);
    }
    return sources;
  }

  async #start(sources: readonly SourceTable[]): Promise<void> {
    const { rig, tuning } = this;
    const folder = join(rig.folder, 'flink');
    this.#jvm = await launchFlink(this.name, {
      folder,
      sql: await jobSql(rig, sources, this.#hasTable ? this.path : undefined),
      settings: jobSettings(folder, tuning.checkpointSeconds),
      heapMb: tuning.heapMb,
      env: rig.bucket.access.env,
    });
    rig.defer(() => this.#jvm.child.stop('SIGKILL'));
  }

  /** Waits until nothing is left to do. Gives the usage from the first record after `before` to the end of the work. */
  async #drain(before: number): Promise<Usage> {
    const readings: Reading[] = [];
    const poll = async (): Promise<boolean> => {
      this.rig.interrupted.throwIfAborted();
      const reading = this.#reading();
      if (!reading || reading.read <= before || reading.time === readings.at(-1)?.time) return false;
      readings.push(reading);
      return this.#isDrained(readings);
    };
    await this.#jvm.child.waitFor('it had handled every record', poll, PATIENCE_MS);
    const [first, last] = [readings[0]!, readings.at(-1)!];
    const end = this.#hasTable
      ? Math.max(...(await this.rig.bucket.commitTimes(this.path)).values())
      : readings.find(({ handled }) => handled === last.handled)!.time;
    return {
      seconds: (end - first.time) / 1000,
      cpuSeconds: (readings.find(({ time }) => time >= end) ?? last).cpuSeconds - first.cpuSeconds,
      peakBytes: peakBytesOf(this.#jvm.pid),
    };
  }

  #isDrained(readings: readonly Reading[]): boolean {
    const last = readings.at(-1)!;
    if (last.read < this.#expected) return false;
    if (!this.#hasTable) return readings.at(-QUIET_READINGS)?.handled === last.handled;
    // The first checkpoint to begin after the last record flushes it. Its commit is done before the next one completes.
    const { checkpointsOpen, checkpointsDone } = readings.find(({ read }) => read >= this.#expected)!;
    return last.checkpointsDone >= checkpointsDone + checkpointsOpen + 2;
  }

  #reading(): Reading | undefined {
    const { child, pid } = this.#jvm;
    const line = [...child.output.slice(-500).matchAll(/^progress (.*)\n/gm)].at(-1);
    if (!line || !child.running) return undefined;
    const [time, read, handled, checkpointsOpen, checkpointsDone] = line[1]!.split(' ').map(Number);
    return { time, read, handled, checkpointsOpen, checkpointsDone, cpuSeconds: cpuSecondsOf(pid) } as Reading;
  }
}
