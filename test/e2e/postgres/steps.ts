import pg from 'pg';
import { expect, vi } from 'vitest';
import type { Child } from '../../../src/demo/child.js';
import { freePort } from '../../../src/demo/free-port.js';
import type { PrivatePostgres } from '../../../src/demo/private-postgres.js';
import { type PipelineOptions, TestPipeline } from '../../support/pipeline.js';
import { createDatabase, openDatabase } from '../../support/postgres.js';

/** A pipeline after its first load. */
export async function loaded(options?: PipelineOptions): Promise<TestPipeline> {
  const pipeline = await TestPipeline.create(options);
  await pipeline.sync();
  return pipeline;
}

export async function loadedOn(server: PrivatePostgres, options?: PipelineOptions): Promise<TestPipeline> {
  return loaded({ ...options, database: await createDatabase(server) });
}

/** The config's `tables` for a copy of the source table `t`, whose key is `id`. */
export function copyOfT(columns = '*'): NonNullable<PipelineOptions['tables']> {
  return { copied: { query: `select ${columns} from t`, key: ['id'] } };
}

/** The same lake and state, with the database of the same name on another server. */
export async function movedTo(server: PrivatePostgres, pipeline: TestPipeline): Promise<TestPipeline> {
  const database = openDatabase(server.url(pipeline.database.name));
  const config = { ...pipeline.config, source: { postgres: database.url }, state: `${pipeline.folder}/.lakejoin` };
  return TestPipeline.create({ database, sql: 'select', config });
}

/** Each statement is a transaction. */
export async function commit(pipeline: TestPipeline, ...statements: string[]): Promise<void> {
  for (const statement of statements) await pipeline.sql(statement);
}

/** After the statements, the stream alone makes the lake right. */
export async function expectStreamed(pipeline: TestPipeline, ...statements: string[]): Promise<void> {
  await commit(pipeline, ...statements);
  expect(await pipeline.sync()).not.toMatch(/snapshot/i);
  await pipeline.expectEqual();
}

/** After the statements, lakejoin takes a snapshot unaided, says why, and makes the lake right. */
export async function expectSnapshot(pipeline: TestPipeline, reason: string, ...statements: string[]): Promise<void> {
  await commit(pipeline, ...statements);
  const log = await pipeline.sync();
  expect(log).toContain('Taking a snapshot');
  expect(log).toContain(reason);
  await pipeline.expectEqual();
}

/** The command fails with the cause and the remedy, and the lake stays where it was. */
export async function expectStop(pipeline: TestPipeline, cause: string, remedy: string, command = 'run --once') {
  const before = (await pipeline.progress())?.checkpoint;
  const { code, stderr } = await pipeline.attempt(...command.split(' '));
  const [message, advice] = stderr.slice(stderr.lastIndexOf('lakejoin: ')).split('\n');
  expect({ code, message, advice }).toEqual({
    code: 1,
    message: expect.stringContaining(cause),
    advice: expect.stringContaining(remedy),
  });
  expect((await pipeline.progress())?.checkpoint).toBe(before);
}

export function logged(service: Child, text: string, times = 1): Promise<void> {
  return service.waitFor(`it logged "${text}"`, async () => service.output.split(text).length > times);
}

export async function streaming(pipeline: TestPipeline): Promise<Child> {
  const service = pipeline.start();
  await logged(service, 'Streaming');
  await until(pipeline, `select from pg_replication_slots where slot_name = '${pipeline.slot}' and active`);
  return service;
}

export async function exited(service: Child): Promise<number | null> {
  await vi.waitUntil(() => !service.running, { timeout: 120_000 });
  return service.stop();
}

/** Waits until a query gives a row. */
export async function until(pipeline: TestPipeline, query: string): Promise<void> {
  await vi.waitFor(async () => expect(await pipeline.sql(query), query).not.toEqual([]), { timeout: 120_000 });
}

/** Turns `http` on. Gives a function that asks `/readyz`, for an answer such as `200 streaming`. */
export async function readiness(pipeline: TestPipeline): Promise<() => Promise<string>> {
  const http = `127.0.0.1:${await freePort()}`;
  await pipeline.configure({ http });
  return async () => {
    const response = await fetch(`http://${http}/readyz`);
    return `${response.status} ${await response.text()}`;
  };
}

export async function majorVersion(pipeline: TestPipeline): Promise<number> {
  return (await pipeline.sql(`select current_setting('server_version_num')::int / 10000 as major`))[0].major;
}

/** `slot` and `publication`, for each that the pipeline's database has. */
export async function leftovers(pipeline: TestPipeline): Promise<string[]> {
  const rows = await pipeline.sql(`
    select 'slot' as kind from pg_replication_slots where database = current_database()
    union all select 'publication' from pg_publication`);
  return rows.map(({ kind }) => kind);
}

/** Makes the pipeline connect as a new role that is no superuser, and has no more than the documented rights. */
export async function asOrdinaryRole(pipeline: TestPipeline, tables: readonly string[]): Promise<string> {
  const role = await asReader(pipeline);
  await pipeline.sql(`
    grant create on database ${pipeline.database.name} to ${role};
    ${tables.map((table) => `alter table ${table} owner to ${role}`).join(';')}`);
  return role;
}

/** Makes the pipeline connect as a new role that has nothing but REPLICATION. `source` holds more of its keys. */
export async function asReader(pipeline: TestPipeline, source: object = {}): Promise<string> {
  const url = new URL(pipeline.database.url);
  const role = (url.username = `${pipeline.database.name}_role`);
  await pipeline.sql(`create role ${role} login replication password ${pg.escapeLiteral(url.password)}`);
  await pipeline.configure({ source: { postgres: url.href, ...source } });
  return role;
}
