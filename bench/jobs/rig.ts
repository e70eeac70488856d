import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join, relative } from 'node:path';
import { parse, stringify } from 'yaml';
import { makeBucket, PrivateMinio } from '../../scripts/private-minio.js';
import { CLI_FILE } from '../../src/demo/cli.js';
import type { Defer } from '../../src/demo/interruptible.js';
import { Database } from '../../src/duckdb/database.js';
import { literal } from '../../src/duckdb/quote.js';
import { openStore } from '../../src/storage/open.js';
import type { Store } from '../../src/storage/store.js';
import { BUCKET, Bucket } from '../bucket.js';
import type { Sample } from '../engine.js';
import { type Command, measure } from '../measure.js';
import { cachedRequests, DAY, DAY_FOLDER, EXAMPLE } from './requests.js';

export const DATASET = 'raw/webrequest';

const COLUMNS = 'preview_version, device, referer_host, country, page_views::bigint';
const MEMORY_BYTES = 4e9;

/** The example's query, or Spark's form of it, for the day. */
export function forTheDay(query: string, table: string): string {
  const [year, month, day] = DAY.split('-').map(Number);
  const values: Record<string, unknown> = { source_table: table, year, month, day };
  return query.replace(/\$(\w+)/g, (_, name: string) => String(values[name]));
}

/** A MinIO that holds the web requests, and the answer that every run must give. */
export class JobRig {
  #lakes = 0;

  private constructor(
    readonly folder: string,
    readonly bucket: Bucket,
    private readonly store: Store,
    private readonly database: Database,
  ) {}

  static async start(rows: number, defer: Defer): Promise<JobRig> {
    const requests = await cachedRequests(rows);
    const folder = await mkdtemp(join(tmpdir(), 'lakejoin-bench-'));
    defer(() => rm(folder, { recursive: true, force: true }));
    const minio = await PrivateMinio.create();
    defer(() => minio.destroy());
    await makeBucket(minio.access, BUCKET);
    Object.assign(process.env, minio.access.env);
    const bucket = new Bucket(minio.access);
    const store = await openStore({ kind: 's3', bucket: BUCKET, prefix: '', endpoint: minio.access.endpoint });
    const database = await Database.open({ scratch: folder, folders: [requests], memoryBytes: MEMORY_BYTES });
    defer(async () => [bucket.close(), store.close(), await database.close()]);

    for (const entry of await readdir(requests, { recursive: true, withFileTypes: true })) {
      const file = join(entry.parentPath, entry.name);
      if (entry.isFile()) await store.upload(`${DATASET}/${relative(requests, file)}`, file);
    }
    const query = await readFile(join(EXAMPLE, 'sql/preview_stats.sql'), 'utf8');
    const allDays = `read_parquet(${literal(join(requests, '**/*.parquet'))}, hive_partitioning = true)`;
    await database.run(`create temp table expected as ${forTheDay(query, allDays)}`);
    return new JobRig(folder, bucket, store, database);
  }

  /** Times the example's job on an empty lake, and checks its table. */
  async backfill(memoryMb: number, endpoint = this.bucket.access.endpoint): Promise<Sample> {
    const lake = `lake-${this.#lakes++}`;
    const config = parse(await readFile(join(EXAMPLE, 'lakejoin.yaml'), 'utf8'));
    Object.assign(config, { memory: `${memoryMb}MB`, storage: { url: `s3://${BUCKET}/${lake}`, endpoint } });
    config.datasets.webrequest.url = `s3://${BUCKET}/${DATASET}`;
    config.jobs.preview_stats_daily.file = join(EXAMPLE, config.jobs.preview_stats_daily.file);
    const file = join(this.folder, `${lake}.yaml`);
    await writeFile(file, stringify(config));
    const command = (...args: string[]): Command => ({
      program: process.execPath,
      args: [CLI_FILE, '-c', file, ...args],
      env: this.bucket.access.env,
    });
    const sample = await this.bucket.meter(() => measure(command('backfill', 'preview_stats_daily', '--from', DAY)));
    const table = join(this.folder, `${lake}.parquet`);
    await measure(command('query', '--format=parquet', 'from preview_stats'), table);
    await this.#check('lakejoin', [table]);
    return sample;
  }

  /** Runs the job behind a proxy, and counts its requests for files of other days. */
  async backfillWatched(memoryMb: number): Promise<Sample> {
    const paths: string[] = [];
    const proxy = createServer((incoming, response) => {
      const { method, headers } = incoming;
      paths.push(decodeURIComponent(incoming.url!.split('?')[0]!).slice(`/${BUCKET}/`.length));
      const onward = request(this.bucket.access.endpoint, { path: incoming.url, method, headers }, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
      );
      incoming.pipe(onward.on('error', () => response.destroy()));
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const endpoint = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    const sample = await this.backfill(memoryMb, endpoint).finally(() => proxy.close().closeAllConnections());
    const files = paths.filter((path) => path.startsWith(DATASET));
    const strays = files.filter((path) => !path.startsWith(`${DATASET}/${DAY_FOLDER}/`));
    if (strays.length === files.length) throw new Error("The proxy saw no read of the day's files.");
    return { ...sample, strayReads: strays.length };
  }

  /** Checks the Parquet files in a folder of the bucket, and deletes them. */
  async checkFolder(writer: string, prefix: string): Promise<void> {
    const keys = (await this.store.list(`${prefix}/`)).map(({ key }) => key);
    const parts = keys.filter((key) => key.endsWith('.parquet'));
    const files = parts.map((key) => join(this.folder, basename(key)));
    for (const [index, key] of parts.entries()) await this.store.download(key, files[index]!);
    await this.#check(writer, files);
    await this.store.delete(keys);
  }

  async #check(writer: string, files: readonly string[]): Promise<void> {
    const [expected, actual] = ['expected', `read_parquet([${files.map(literal).join()}])`].map(
      (table) => `select ${COLUMNS} from ${table}`,
    );
    const { missing, extra } = await this.database.row<Record<string, bigint>>(`
      select (select count(*) from (${expected} except all ${actual})) as missing,
             (select count(*) from (${actual} except all ${expected})) as extra`);
    if (missing || extra) throw new Error(`The result of ${writer} is wrong: ${missing} rows missing, ${extra} extra.`);
  }
}
