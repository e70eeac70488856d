/** A scenario runs once against Postgres and the CLI. Every reader is then judged on copies of the lake that it left. */
import { cp, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { Cli } from '../../src/demo/cli.js';
import type { Row } from '../support/engines/driver.js';
import { temporaryFolder } from '../support/folder.js';
import { createDatabase } from '../support/postgres.js';

export interface TableSetup {
  readonly query: string;
  readonly key: readonly string[];
  readonly partition_by?: readonly string[];
  /** For Postgres, where the query's own values as JSON are not in the form of a `Row`. */
  readonly answer?: string;
}

/** A table at one moment, and what Postgres answered then. */
export interface RecordedTable {
  readonly url: string;
  readonly rows: Row[];
  /** Relative to the table's root, sorted. */
  readonly files: string[];
  /** The latest one. */
  readonly instant: string;
}

const copies = await mkdtemp(join(tmpdir(), 'lakejoin-interop-'));
afterAll(() => rm(copies, { recursive: true }));

/** An empty folder that outlasts the test that asks for it. */
export function lastingFolder(): Promise<string> {
  return mkdtemp(join(copies, 'lake-'));
}

/** The first test that asks runs the scenario, so any test can run alone. */
export function once<Result>(scenario: () => Promise<Result>): () => Promise<Result> {
  let result: Promise<Result> | undefined;
  return () => (result ??= scenario());
}

export async function createRecorder<Name extends string>(
  schema: string,
  tables: Record<Name, TableSetup>,
  storage: object = { url: './lake' },
) {
  const [database, folder] = await Promise.all([createDatabase(), temporaryFolder()]);
  await database.query(schema);
  const config = {
    name: database.name,
    source: { postgres: database.url },
    storage,
    checkpoint: '1s',
    retain: '${RETAIN:-7d}',
    http: 'false',
    tables,
  };
  const saveConfig = () =>
    writeFile(
      join(folder, 'lakejoin.yaml'),
      JSON.stringify(config, (key, value) => (key === 'answer' ? undefined : value)),
    );
  await saveConfig();
  const cli = (env: NodeJS.ProcessEnv = {}) => new Cli(folder, { ...process.env, ...env });

  async function answer(name: Name): Promise<Row[]> {
    const sql = tables[name].answer ?? tables[name].query;
    return (await database.query(`select to_json(r) as row from (${sql}) r`)).map(({ row }) => row);
  }

  return {
    lake: join(folder, 'lake'),
    answer,
    cli,
    load: () => cli().run('run', '--once'),
    loadYesterday: () =>
      cli({ NODE_OPTIONS: `--import=${new URL('clock-a-day-behind.mjs', import.meta.url)}` }).run('run', '--once'),
    async change(sql: string) {
      await database.query(sql);
      await cli().run('run', '--once');
    },
    async rebuild(name: Name, setup: TableSetup) {
      tables[name] = setup;
      await saveConfig();
      await cli().run('run', '--once', '--rebuild', name);
    },
    compact: () => cli().run('compact'),
    purge: () => cli({ RETAIN: '1s' }).run('compact', '--purge'),
    async record(): Promise<Record<Name, RecordedTable>> {
      const copy = await lastingFolder();
      // Hudi 1.x may consult file times.
      await cp(this.lake, copy, { recursive: true, preserveTimestamps: true });
      const recorded = {} as Record<Name, RecordedTable>;
      for (const name of Object.keys(tables) as Name[]) {
        const url = join(copy, name);
        const files = (await readdir(url, { recursive: true })).sort();
        recorded[name] = { url, files, instant: instantsOf({ files }).at(-1)!, rows: await answer(name) };
      }
      return recorded;
    },
  };
}

export function instantsOf({ files }: Pick<RecordedTable, 'files'>): string[] {
  return files.flatMap((file) => /^\.hoodie\/(\d+)\./.exec(file)?.[1] ?? []);
}

export function logsOf({ files }: RecordedTable): string[] {
  return files.filter((file) => file.includes('.log.'));
}

export function baseFilesOf({ files }: RecordedTable): string[] {
  return files.filter((file) => file.endsWith('.parquet'));
}
