import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import type { Config } from '../../src/config/config.js';
import { loadConfig } from '../../src/config/load.js';
import { CLI_FILE } from '../../src/demo/cli.js';
import type { Host } from '../../src/host.js';
import { HudiTable } from '../../src/hudi/table.js';
import { findJob } from '../../src/jobs/backfill.js';
import { readDone } from '../../src/jobs/output/ledger.js';
import { runInterval, type RunRequest } from '../../src/jobs/run.js';
import { intervalAt, nameOf } from '../../src/jobs/schedule.js';
import { openStore } from '../../src/storage/open.js';
import type { Store } from '../../src/storage/store.js';
import { temporaryFolder } from '../support/folder.js';
import { readWithHudiRs } from '../support/hudi-rs.js';
import type { Outcome } from '../support/pipeline.js';

export const DAILY = { schedule: '@daily', start: '2026-05-28', partition_by: ['year', 'month', 'day'] };
export const MEMORY_BYTES = 400e6;

const ignore = (): void => undefined;

/** Jobs whose intervals run in this process, on a lake in a folder unless the config says otherwise. */
export class OutputRig {
  config!: Config;
  store!: Store;
  readonly warnings: string[] = [];
  #settings: object = { name: 'lake', storage: { url: './lake' }, http: false };

  private constructor(readonly folder: string) {}

  static async create(jobs: object, settings: object = {}, folder?: string): Promise<OutputRig> {
    const rig = new OutputRig(folder ?? (await temporaryFolder()));
    await rig.configure(jobs, settings);
    rig.store = await openStore(rig.config.storage!);
    onTestFinished(() => rig.store.close());
    return rig;
  }

  get host(): Host {
    const warn = (_: object, message: string): void => void this.warnings.push(message);
    const log = { debug: ignore, info: ignore, warn, error: warn };
    return { config: this.config, log, stop: new AbortController().signal };
  }

  async configure(jobs: object, settings: object = {}): Promise<void> {
    this.#settings = { ...this.#settings, ...settings, jobs };
    await writeFile(join(this.folder, 'lakejoin.yaml'), stringify(this.#settings));
    this.config = await loadConfig(join(this.folder, 'lakejoin.yaml'));
  }

  /** Runs the interval that holds a day or a time, by default of the first job. */
  run(time: string, options: Partial<RunRequest> = {}, name = this.config.jobs[0]!.name, store = this.store) {
    const job = findJob(this.config, name);
    const interval = intervalAt(job, Date.parse(time));
    return runInterval(this.host, store, { job, interval, memoryBytes: MEMORY_BYTES, ...options });
  }

  /** As `start..end`. */
  async done(name = this.config.jobs[0]!.name): Promise<string[]> {
    const spans = await readDone(this.store, this.config, findJob(this.config, name));
    return spans.map((span) => `${nameOf(span)}..${nameOf({ start: span.end })}`);
  }

  url(table: string): string {
    return join(this.folder, 'lake', table);
  }

  /** Some columns of each row as hudi-rs reads it, joined by spaces, and sorted. */
  async read(table: string, ...columns: string[]): Promise<string[]> {
    const rows = await readWithHudiRs(this.url(table));
    return rows.map((row) => columns.map((column) => String(row[column])).join(' ')).sort();
  }

  async table(name: string): Promise<HudiTable> {
    return (await HudiTable.open(this.store, name))!;
  }

  /** The folder of each data file in storage, replaced or not. */
  async files(table: string): Promise<string[]> {
    return (await this.table(table)).groups.flatMap(({ files }) => files.map(({ partition }) => partition)).sort();
  }

  cli(...args: string[]): Promise<Outcome> {
    return runCli(this.folder, args);
  }
}

export function runCli(cwd: string, args: readonly string[], env = process.env): Promise<Outcome> {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [CLI_FILE, ...args], { cwd, env }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode ?? -1, stdout, stderr }),
    );
    onTestFinished(() => void child.kill('SIGKILL'));
  });
}

export function refused(message: RegExp, remedy = /./): object {
  return { kind: 'config', message: expect.stringMatching(message), remedy: expect.stringMatching(remedy) };
}
