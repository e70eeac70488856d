/** Pieces of Flink jobs, and an import that writes nothing. */
import { afterAll, beforeAll } from 'vitest';
import { parse } from 'yaml';
import { createOptions } from '../../bench/peers/flink-sql.js';
import { Database } from '../../src/duckdb/database.js';
import { type Dialect, dialectOf, draftFiles } from '../../src/flink/import.js';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

type Given = Readonly<Record<string, string | number | undefined>>;

export const PASSWORD = 'hunter2hunter2';

function table(name: string, columns: string, options: Given, clause = ''): string {
  const defined = Object.entries(options).filter(([, value]) => value !== undefined) as [string, string][];
  return `CREATE TABLE ${name} (${columns}) ${clause} WITH (${createOptions(Object.fromEntries(defined))});\n`;
}

export function cdc(name: string, columns: string, options: Given = {}): string {
  const server = { hostname: '127.0.0.1', username: 'flink', password: PASSWORD, 'database-name': 'shop' };
  return table(name, columns, {
    connector: 'postgres-cdc',
    ...server,
    'schema-name': 'public',
    'table-name': name,
    ...options,
  });
}

export function hudi(name: string, columns: string, options: Given = {}, clause = ''): string {
  return table(name, columns, { connector: 'hudi', path: `s3a://lake/silver/${name}`, ...options }, clause);
}

export function kafka(name: string, columns: string, options: Given = {}): string {
  const cluster = { 'properties.bootstrap.servers': '127.0.0.1:9092', 'scan.startup.mode': 'earliest-offset' };
  return table(name, columns, { connector: 'kafka', topic: name, ...cluster, format: 'json', ...options });
}

/** Opens one database for the tests of a file. */
export function importer() {
  let [dialect, scratch] = [undefined as unknown as Dialect, ''];
  beforeAll(async () => {
    scratch = await mkdtemp(join(tmpdir(), 'lakejoin-flink-'));
    dialect = await dialectOf(await Database.open({ scratch, folders: [import.meta.dirname], memoryBytes: 512e6 }));
  });
  afterAll(async () => {
    dialect.db.close();
    await rm(scratch, { recursive: true });
  });
  const draft = async (text: string) => {
    const { files, report } = await draftFiles(dialect, [{ file: 'job.sql', text }], { config: 'lakejoin.yaml' });
    return { files, report, config: parse(files.get('lakejoin.yaml')!) };
  };
  /** The lines of the report of a job that is refused. */
  const refusals = (text: string): Promise<string[]> =>
    draft(text).then(
      () => [],
      (error) => (error.kind === 'config' ? error.message.split('\n  ').slice(1) : Promise.reject(error)),
    );
  return { draft, refusals, db: () => dialect.db };
}
