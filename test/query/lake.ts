/** Hudi tables in a folder, written commit by commit without Postgres. */
import { mkdir, mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { onTestFinished } from 'vitest';
import type { Config } from '../../src/config/config.js';
import { type QueryOptions, runQuery } from '../../src/query/run.js';
import { temporaryFolder } from '../support/folder.js';
import { LakeWriter } from './lake-writer.js';

export function configOf(path: string, tables: readonly string[] = []): Config {
  const postgres = () => {
    throw new Error('A query must not ask for Postgres.');
  };
  return {
    name: 'test',
    source: { postgres, columns: {} },
    storage: { kind: 'folder', path },
    stateFolder: join(path, 'no-state'),
    checkpointMs: 1000,
    retainMs: 0,
    memoryBytes: 1e9,
    topicTables: [],
    jobs: [],
    datasets: [],
    http: false,
    tables: tables.map((name) => ({ name, query: '', key: [], partitionBy: [], precombine: '' })),
  };
}

export function collector() {
  const pieces: Buffer[] = [];
  const out = new Writable({
    write(piece, _, done) {
      pieces.push(piece);
      done();
    },
  });
  return { out, bytes: () => Buffer.concat(pieces) };
}

export async function createLake(configured: readonly string[] = []) {
  const folder = await temporaryFolder();
  const path = join(folder, 'lake');
  await mkdir(path);
  const writer = await LakeWriter.open(path, await mkdtemp(join(folder, 'writer-')));
  onTestFinished(() => writer.close());
  const config = configOf(path, configured);

  async function bytes(sql: string, options: QueryOptions): Promise<Buffer> {
    const { out, bytes } = collector();
    await runQuery(config, sql, options, out);
    return bytes();
  }
  async function rows(sql: string, options: Partial<QueryOptions> = {}): Promise<any[]> {
    const lines = (await bytes(sql, { ...options, format: 'json' })).toString().split('\n');
    return lines.filter(Boolean).map((line) => JSON.parse(line));
  }
  const text = async (sql: string, format: QueryOptions['format']) => (await bytes(sql, { format })).toString();
  return { path, config, writer, bytes, rows, text };
}
