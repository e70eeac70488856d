import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../src/config/load.js';
import { literal } from '../../src/duckdb/quote.js';
import type { Interval } from '../../src/jobs/attempt.js';
import { computeWithDuckdb } from '../../src/jobs/duckdb-engine.js';
import { openStore } from '../../src/storage/open.js';
import { FaultyS3 } from '../support/faulty-s3.js';
import { temporaryFolder } from '../support/folder.js';
import { createBucket } from '../support/minio.js';

export const between = (start: string, end: string): Interval => ({ start: Date.parse(start), end: Date.parse(end) });
export const MAY_8 = between('2026-05-08', '2026-05-09');
export const HOURS = Array.from({ length: 24 }, (_, hour) => hour);

export interface RunOptions {
  readonly params?: Record<string, string>;
  readonly interval?: Interval;
  readonly stop?: AbortSignal;
  readonly memoryBytes?: number;
}

/** A config with the dataset `hits`, in a folder or on MinIO behind a proxy, and a way to run a query as its job. */
export async function createSite(kind: 'folder' | 's3', dataset: object, more: object = {}) {
  const folder = await temporaryFolder();
  const bucket = kind === 's3' ? await createBucket() : undefined;
  const proxy = bucket && (await FaultyS3.start(bucket));
  // DuckDB would take these for a pattern, and for a partition.
  const root = bucket ? `s3://${bucket.bucket}` : join(folder, 'a [b]*', 'day=3');
  const file = join(folder, 'lakejoin.yaml');
  const settings = {
    name: 'test',
    storage: { url: `${root}/lake`, endpoint: proxy?.endpoint },
    datasets: { hits: { url: `${root}/hits`, ...dataset } },
    jobs: { daily: { schedule: '@daily', start: '2026-05-01', query: 'select 1 as n' } },
    ...more,
  };
  await writeFile(file, stringify(settings));
  const config = await loadConfig(file);
  const { location } = config.datasets[0]!;
  const store = await openStore(config.storage!);
  const raw = await openStore(location.kind === 's3' ? { ...location, endpoint: bucket!.endpoint } : location);
  const instance = await DuckDBInstance.create();
  const db = await instance.connect();
  onTestFinished(() => [store.close(), raw.close(), db.closeSync(), instance.closeSync()].forEach(() => undefined));
  const warnings: string[] = [];
  const ignore = () => undefined;
  const log = { debug: ignore, info: ignore, error: ignore, warn: (_: object, text: string) => warnings.push(text) };

  async function parquet(sql: string, options = ''): Promise<Buffer> {
    const path = join(await mkdtemp(join(folder, 'made-')), 'made.parquet');
    await db.run(`copy (${sql}) to ${literal(path)} (format parquet ${options})`);
    return readFile(path);
  }

  /** Writes a complete partition. A file is a query's result, or bytes. */
  async function write(partition: string, files: Record<string, string | Buffer> = {}): Promise<void> {
    for (const [name, content] of Object.entries(files)) {
      await raw.put(`${partition}/${name}`, typeof content === 'string' ? await parquet(content) : content);
    }
    await raw.put(`${partition}/_SUCCESS`, Buffer.alloc(0));
  }

  async function compute(query: string, options: RunOptions = {}): Promise<string> {
    const { params = {}, interval = MAY_8, stop = new AbortController().signal, memoryBytes = 1e9 } = options;
    const own = await mkdtemp(join(folder, 'attempt-'));
    const job = { ...config.jobs[0]!, query };
    const files = await computeWithDuckdb({
      config,
      log,
      stop,
      store,
      job,
      interval,
      params,
      memoryBytes,
      folder: own,
    });
    return literal(files[0]!);
  }

  /** The result's rows, in order, with numbers as numbers. */
  async function rows(query: string, options?: RunOptions): Promise<unknown[][]> {
    const result = await db.runAndReadAll(`from ${await compute(query, options)} order by all`);
    return result.getRowsJS().map((row) => row.map((value) => (typeof value === 'bigint' ? Number(value) : value)));
  }

  async function types(query: string, options?: RunOptions): Promise<Record<string, string>> {
    const result = await db.runAndReadAll(`describe from ${await compute(query, options)}`);
    return Object.fromEntries(result.getRowsJS().map(([name, type]) => [name, type]));
  }

  if (!bucket) await mkdir(store.url, { recursive: true });
  return { folder, file, config, store, raw, proxy: proxy!, warnings, parquet, write, rows, types };
}
