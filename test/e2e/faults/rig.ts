import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, inject, vi } from 'vitest';
import { controlPrefix } from '../../../src/commit/head.js';
import type { Config } from '../../../src/config/config.js';
import { loadConfig } from '../../../src/config/load.js';
import type { Child } from '../../../src/demo/child.js';
import { freePort } from '../../../src/demo/free-port.js';
import { SHOP_TABLE, shopSql } from '../../../src/demo/shop.js';
import { FaultyS3, type Match, type Rule, type S3Request } from '../../support/faulty-s3.js';
import { expectSameRows, queryLake, type PipelineOptions, TestPipeline } from '../../support/pipeline.js';

export const SNAPSHOT = 'Taking a snapshot';
/** For tests that go through every step of something, on a busy machine. */
export const SWEEP = { timeout: 900_000 };
export const HEAD = /head\.json$/;
export const STAGED = /\/staging\/.*\/\d+$/;

/** A pipeline on MinIO whose processes go through a faulty proxy. The test's own requests do not. */
export class Rig {
  private constructor(
    readonly pipeline: TestPipeline,
    readonly s3: FaultyS3,
    readonly direct: Config,
  ) {}

  static async create(options: PipelineOptions = {}): Promise<Rig> {
    return Rig.#around(await TestPipeline.create({ storage: 'minio', ...options }));
  }

  static async #around(pipeline: TestPipeline): Promise<Rig> {
    const direct = await loadConfig(join(pipeline.folder, 'lakejoin.yaml'));
    const s3 = await FaultyS3.start(inject('minio'));
    await pipeline.configure({ storage: { ...pipeline.config.storage, endpoint: s3.endpoint } });
    return new Rig(pipeline, s3, direct);
  }

  /** Another machine, with a state folder and a proxy of its own. */
  async elsewhere(changes: object = {}): Promise<Rig> {
    const storage = { ...this.pipeline.config.storage, endpoint: inject('minio').endpoint };
    return Rig.#around(await this.pipeline.elsewhere({ storage, ...changes }));
  }

  /** What `lakejoin query` gives, without the cost of a process. */
  async lakeRows(table = SHOP_TABLE): Promise<object[]> {
    return sorted(await queryLake(this.direct, `select * exclude (operation_ts) from ${table}`));
  }

  async postgresRows(table = SHOP_TABLE): Promise<object[]> {
    const rows = await this.pipeline.sql(
      `select to_json(r) as row from (${this.pipeline.config.tables[table].query}) r`,
    );
    return sorted(rows.map(({ row }) => row));
  }

  async expectEqual(): Promise<void> {
    for (const table of Object.keys(this.pipeline.config.tables)) {
      expectSameRows(await this.lakeRows(table), await this.postgresRows(table));
    }
  }

  async expectCaughtUp(service: Child): Promise<void> {
    await this.pipeline.caughtUp(service, 120_000);
    await this.expectEqual();
  }

  /** Starts the service, and waits until it is the writer and has caught up. */
  async serve(): Promise<Child> {
    const service = this.pipeline.start();
    await logged(service, '"Streaming"');
    await this.pipeline.caughtUp(service);
    return service;
  }

  async stagedFiles(): Promise<string[]> {
    const { store, config } = this.pipeline;
    return (await store.list(`${controlPrefix(config.name)}staging/`)).map(({ key }) => key);
  }

  /** Every object under a prefix, by key. */
  async objects(prefix = ''): Promise<Map<string, Buffer>> {
    const { store } = this.pipeline;
    const keys = (await store.list(prefix)).map(({ key }) => key);
    const objects = await Promise.all(keys.map((key) => store.get(key)));
    return new Map(keys.flatMap((key, index) => (objects[index] ? [[key, objects[index].body]] : [])));
  }

  /** Makes the objects under a prefix exactly these. */
  async restore(objects: ReadonlyMap<string, Buffer>, prefix = ''): Promise<void> {
    const { store } = this.pipeline;
    await store.delete((await store.list(prefix)).map(({ key }) => key));
    await Promise.all(Array.from(objects, ([key, body]) => store.put(key, body)));
  }

  /** The table's key of the newest data file whose path matches. */
  async newest(pattern: RegExp): Promise<string> {
    const objects = (await this.pipeline.store.list(`${SHOP_TABLE}/`)).filter(({ key }) => pattern.test(key));
    return objects.sort((a, b) => a.modified - b.modified).at(-1)!.key;
  }
}

/** The shop with one partition, which keeps the steps of a commit few. */
export const SMALL_SHOP = `${shopSql('schema')}\n${shopSql('seed')}\nupdate customers set state = 'WA'`;

/** Changes every row, so that any mixture of two states shows. */
export const RAISE_PRICES = 'update orders set order_value = order_value + 1';

function sorted(rows: object[]): object[] {
  return rows.sort((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
}

export function occurrences(child: Child, phrase: string): number {
  return child.output.split(phrase).length - 1;
}

export function logged(child: Child, phrase: string, times = 1): Promise<void> {
  return child.waitFor(`it logged ${phrase}`, async () => occurrences(child, phrase) >= times);
}

export function eventually<Result>(check: () => Result | Promise<Result>): Promise<Result> {
  return vi.waitFor(check, { timeout: 90_000, interval: 100 });
}

export async function exitCodeOf(child: Child): Promise<number | null> {
  await eventually(() => expect(child.running, child.output).toBe(false));
  return child.stop();
}

/** The request that a rule caught, or undefined if the child ended first. */
export async function caught(rule: Rule, child: Child): Promise<S3Request | undefined> {
  let request: S3Request | undefined;
  void rule.reached.then((reached) => (request = reached));
  await eventually(() => expect(request !== undefined || !child.running, child.output).toBe(true));
  return request;
}

export function landed(request: S3Request): Promise<void> {
  return eventually(() => expect(request.status).toBeDefined());
}

/** Matches the requests that change storage, but not renewals of the lease or the probe. Use each match once. */
export function writes(): Match {
  const decided = new Set<string>();
  const where = ({ operation, key, body }: S3Request): boolean => {
    if (!HEAD.test(key)) return !['get', 'list'].includes(operation) && !key.includes('probe');
    const staging = body && JSON.parse(body).pending?.staging;
    return Boolean(staging) && decided.size < decided.add(staging).size;
  };
  return { where };
}

/** Matches the `nth` write of a kind: in a round, the first is the checkpoint's and the next the compaction's. */
export function write(name: string, nth = 0): Match {
  const isWrite = writes().where!;
  return { where: (request) => isWrite(request) && stepName(request) === name, skip: nth };
}

/** Names a step without what is random in it. */
export function stepName({ operation, key }: S3Request): string {
  const kinds = { head: HEAD, staging: STAGED, base: /\.parquet$/, log: /\.log\./, instant: /commit$/ };
  return `${operation} ${Object.entries(kinds).find(([, pattern]) => pattern.test(key))?.[0] ?? 'metadata'}`;
}

/** Every file under a folder, by path. Files that go meanwhile are left out. */
export async function localFiles(folder: string): Promise<Map<string, Buffer>> {
  const files = new Map<string, Buffer>();
  for (const name of await readdir(folder, { recursive: true })) {
    const body = await readFile(join(folder, name)).catch(() => undefined);
    if (body) files.set(name, body);
  }
  return files;
}

/** Gives the pipeline an HTTP port, and a function that asks it for a path. */
export async function withHttp({ pipeline }: Rig): Promise<(path: string) => Promise<string>> {
  const address = `127.0.0.1:${await freePort()}`;
  await pipeline.configure({ http: address });
  return async (path) => {
    const response = await fetch(`http://${address}${path}`);
    return `${response.status} ${(await response.text()).trim()}`;
  };
}

/** A command that must fail with exit code 1, and name the cause and the remedy. */
export async function expectRefusal({ pipeline }: Rig, args: string[], cause: RegExp, remedy: RegExp): Promise<void> {
  const { code, stderr } = await pipeline.attempt(...args);
  const [causeLine, remedyLine] = stderr.trimEnd().split('\n').slice(-2);
  expect({ code, causeLine, remedyLine }).toEqual({
    code: 1,
    causeLine: expect.stringMatching(cause),
    remedyLine: expect.stringMatching(remedy),
  });
}
