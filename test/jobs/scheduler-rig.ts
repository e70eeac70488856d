import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { readHead } from '../../src/commit/head.js';
import { loadConfig } from '../../src/config/load.js';
import { Child } from '../../src/demo/child.js';
import { CLI_FILE } from '../../src/demo/cli.js';
import { Database } from '../../src/duckdb/database.js';
import { literal } from '../../src/duckdb/quote.js';
import { type JobRecord, type Records, recordsIn } from '../../src/jobs/scheduler/records.js';
import { FolderStore } from '../../src/storage/folder-store.js';
import { temporaryFolder } from '../support/folder.js';
import { type Outcome, queryLake } from '../support/pipeline.js';

const DAY_MS = 86_400_000;
export const BY_DAY = { schedule: '@daily', partition_by: ['year', 'month', 'day'] };

export function daysAgo(days: number): string {
  return new Date(Date.now() - days * DAY_MS).toISOString().slice(0, 10);
}

/** A webhook, which answers with the statuses in `refusals` first. */
export async function startHook(refusals: number[] = []) {
  const received: { body: any; headers: IncomingHttpHeaders; url: string | undefined }[] = [];
  const server = createServer(async (request, response) => {
    const [body, status] = [await json(request), refusals.shift()];
    if (!status) received.push({ body, headers: request.headers, url: request.url });
    response.writeHead(status ?? 200, { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { received, address: `127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** A config with jobs, a lake in a folder, and a daily dataset `visits`. */
export class JobsRig {
  private constructor(
    readonly folder: string,
    public config: Record<string, any>,
  ) {}

  static async create(config: object): Promise<JobsRig> {
    const folder = await temporaryFolder();
    const datasets = { visits: { url: join(folder, 'visits'), partitioning: '@daily' } };
    const rig = new JobsRig(folder, { name: 'shop', storage: { url: join(folder, 'lake') }, http: false, datasets });
    return rig.configure(config);
  }

  async configure(changes: object): Promise<this> {
    this.config = { ...this.config, ...changes };
    await writeFile(join(this.folder, 'lakejoin.yaml'), stringify(this.config));
    return this;
  }

  async elsewhere(changes: object): Promise<JobsRig> {
    return new JobsRig(await temporaryFolder(), this.config).configure(changes);
  }

  /** Completes a partition of `visits`, which has one column of text. */
  async deliver(day: string, amount: string): Promise<void> {
    const [year, month, date] = day.split('-').map(Number);
    const folder = join(this.folder, 'visits', `year=${year}/month=${month}/day=${date}`);
    await mkdir(folder, { recursive: true });
    const db = await Database.open({ scratch: this.folder, memoryBytes: 1e9 });
    await db.run(`copy (select ${literal(amount)} as amount) to ${literal(join(folder, 'part.parquet'))}`);
    db.close();
    await writeFile(join(folder, '_SUCCESS'), '');
  }

  attempt(...args: string[]): Promise<Outcome> {
    return new Promise((resolve) => {
      const child = execFile(process.execPath, [CLI_FILE, ...args], { cwd: this.folder }, (_, stdout, stderr) =>
        resolve({ code: child.exitCode ?? -1, stdout, stderr }),
      );
      onTestFinished(() => void child.kill('SIGKILL'));
    });
  }

  start(): Child {
    const env = { ...process.env, TZ: 'Pacific/Kiritimati' };
    const child = new Child(process.execPath, [CLI_FILE, 'run'], { cwd: this.folder, env }, 'lakejoin');
    onTestFinished(async () => void (await child.stop('SIGKILL')));
    return child;
  }

  async record(job: string): Promise<JobRecord | undefined> {
    const stored = await readHead<Records>(new FolderStore(this.config.storage.url), 'shop.jobs');
    return recordsIn(stored?.head).find(({ name }) => name === job);
  }

  async query(sql: string): Promise<any[]> {
    return queryLake(await loadConfig(join(this.folder, 'lakejoin.yaml')), sql);
  }
}
