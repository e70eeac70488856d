/** Runs the service through thousands of checkpoints on a fast clock, and fails if anything grows. See docs/testing.md. */
import { EventEmitter, once, setMaxListeners } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import pg from 'pg';
import { stringify } from 'yaml';
import { loadConfig } from '../../src/config/load.js';
import { storageOf } from '../../src/config/tables.js';
import { PrivatePostgres } from '../../src/demo/private-postgres.js';
import { shopSql } from '../../src/demo/shop.js';
import { Database } from '../../src/duckdb/database.js';
import { HudiTable } from '../../src/hudi/table.js';
import type { Log } from '../../src/log.js';
import { createContext, statePath } from '../../src/pipeline/context.js';
import { runService } from '../../src/pipeline/service.js';
import { openStore } from '../../src/storage/open.js';
import type { Store } from '../../src/storage/store.js';
import { wholeNumber } from '../options.js';
import { Random } from '../random.js';
import { digestInLake, digestSql, FILL_SQL, randomChanges, TABLE_NAMES, TABLES } from '../small-shop.js';
import { type Sample, takeSample, trendsOf } from './gauges.js';

/** What the clocks gain at each checkpoint: the default interval. */
const INTERVAL_MS = 30_000;
/** What the service really waits between checkpoints. */
const WAIT_MS = 20;
/** Prime, so that samples do not keep step with compaction or cleaning. */
const SAMPLE_EVERY = 13;
const REPORT_EVERY = 250;

const options = new Command('npm run soak --')
  .option('--checkpoints <count>', 'at least 2000, since the first quarter must outlast `retain`', wholeNumber, 5000)
  .option('--seed <number>', 'fixes the transactions', wholeNumber, 1)
  .parse()
  .opts<{ checkpoints: number; seed: number }>();

/** Gives the function that moves both clocks forward. They start in the past, or new files would look abandoned. */
function takeOverClocks(): (milliseconds: number) => void {
  const [wall, monotonic] = [Date.now, performance.now.bind(performance)];
  let gained = 0;
  Date.now = () => wall() - options.checkpoints * INTERVAL_MS + gained;
  performance.now = () => monotonic() + gained;
  return (milliseconds) => void (gained += milliseconds);
}

/** Emits the service's messages by their text. A soak has no faults, so a warning is an error. */
function logInto(messages: EventEmitter): Log {
  const tell = (_: object, message: string): void => void messages.emit(message);
  const fail = (_: object, message: string): void => void messages.emit('error', new Error(message));
  return { debug: tell, info: tell, warn: fail, error: fail };
}

async function soak(folder: string, url: string, sql: pg.Client): Promise<boolean> {
  await sql.query(`${shopSql('schema')}; ${FILL_SQL}`);
  const file = join(folder, 'lakejoin.yaml');
  const settings = { source: { postgres: url }, storage: { url: './lake' }, retain: '2h', tables: TABLES };
  await writeFile(file, stringify({ name: 'soak', ...settings }));
  const config = { ...(await loadConfig(file)), checkpointMs: WAIT_MS };
  const store = await openStore(storageOf(config));
  const [messages, stopping, random] = [new EventEmitter(), new AbortController(), new Random(options.seed)];
  setMaxListeners(0, stopping.signal);
  const skip = takeOverClocks();
  const service = runService(createContext(config, store, logInto(messages), stopping.signal), []);
  service.catch((error: unknown) => messages.emit('error', error));

  const samples: Sample[] = [];
  try {
    await once(messages, 'Streaming');
    for (let count = 1; count <= options.checkpoints; count++) {
      skip(INTERVAL_MS);
      await Promise.all([once(messages, 'Checkpoint'), sql.query(`begin; ${randomChanges(random)}; commit`)]);
      if (count % SAMPLE_EVERY === 0) samples.push(await takeSample(store, statePath(config)));
      if (count % REPORT_EVERY === 0) console.error(count, JSON.stringify(samples.at(-1)));
    }
  } finally {
    stopping.abort();
    await service;
  }

  const trends = trendsOf(samples);
  console.log('The peak in each quarter of the run:');
  for (const { gauge, peaks, isLevel } of trends) {
    const figures = peaks.map((peak) => peak.toFixed(0).padStart(8)).join('');
    console.log(`${gauge.padEnd(26)}${figures}  ${isLevel ? 'level' : 'GROWS'}`);
  }
  const isEqual = await equalsPostgres(store, sql, join(folder, 'reader'));
  console.log(
    `After ${options.checkpoints} checkpoints in ${(process.uptime() / 60).toFixed(1)} minutes, ` +
      `the tables ${isEqual ? 'equal' : 'DIFFER FROM'} Postgres's answer.`,
  );
  return isEqual && trends.every(({ isLevel }) => isLevel);
}

async function equalsPostgres(store: Store, sql: pg.Client, scratch: string): Promise<boolean> {
  const db = await Database.open({ scratch, memoryBytes: 1e9 });
  try {
    for (const name of TABLE_NAMES) {
      const table = (await HudiTable.open(store, name))!;
      const { rows } = await sql.query<{ digest: string }>(digestSql(name));
      if (rows[0]!.digest !== (await digestInLake(db, table, table.lastInstant!))) return false;
    }
    return true;
  } finally {
    db.close();
  }
}

const postgres = await PrivatePostgres.create({ settings: { fsync: 'off' } });
const folder = await mkdtemp(join(tmpdir(), 'lakejoin-soak-'));
const sql = new pg.Client(postgres.url());
try {
  await sql.connect();
  if (!(await soak(folder, postgres.url(), sql))) process.exitCode = 1;
} finally {
  await sql.end();
  await postgres.destroy();
  await rm(folder, { recursive: true });
}
