import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import pg from 'pg';
import { stringify } from 'yaml';
import { LakejoinError } from '../errors.js';
import type { Child } from './child.js';
import { Cli } from './cli.js';
import { type Defer, interruptible } from './interruptible.js';
import { Narrator } from './narrator.js';
import { PrivatePostgres } from './private-postgres.js';
import { rowsInLake, rowsInPostgres, SHOP_LISTING, SHOP_TABLE, shopSql, shopTables } from './shop.js';

const CHANGES = [
  { title: 'Alice places a new order', sql: 'insert into orders values (4, 42, 1);' },
  {
    title: 'Alice moves to Texas, so both her orders move to another partition',
    sql: "update customers set city = 'Austin', state = 'TX' where customer_id = 1;",
  },
  { title: 'Bob cancels his order', sql: 'delete from orders where order_id = 2;' },
  {
    title: 'One transaction over both tables lands in one Hudi commit',
    sql: `begin;
insert into customers values (4, 'Dan', 'Albany', 'NY');
insert into orders values (5, 19.99, 4);
update orders set order_value = 80 where order_id = 3;
commit;`,
  },
] as const;

const CONFIG = {
  name: 'shop',
  source: { postgres: '${DATABASE_URL}' },
  storage: { url: './lake' },
  checkpoint: '1s',
  http: false,
};

interface Stage {
  readonly say: Narrator;
  readonly postgres: pg.Client;
  readonly cli: Cli;
  readonly service: Child;
  readonly interrupted: AbortSignal;
}

/** A tour of the real commands on a private Postgres and a temporary folder. It leaves nothing behind. */
export async function runDemo(): Promise<void> {
  const say = new Narrator();
  await interruptible(async (defer, interrupted) => {
    const { url, postgres } = await openShop(say, defer);
    interrupted.throwIfAborted();
    const { cli, service } = await startPipeline(say, defer, url);
    const stage = { say, postgres, cli, service, interrupted };
    await showTable(stage);
    for (const { title, sql } of CHANGES) {
      say.step(title);
      say.input(`${sql}\n`);
      await postgres.query(sql);
      await showTable(stage);
    }
    await compact(stage);
    await compare(stage);
  });
  say.aside('\nPostgres and the temporary folder are gone.');
}

async function openShop(say: Narrator, defer: Defer): Promise<{ url: string; postgres: pg.Client }> {
  say.step('Start a private Postgres with a small shop');
  const server = await PrivatePostgres.create();
  defer(() => server.destroy());
  // A lost connection is reported by the next query.
  const postgres = new pg.Client(server.url()).on('error', () => undefined);
  await postgres.connect();
  defer(() => postgres.end());
  const sql = `${shopSql('schema')}\n${shopSql('seed')}`.trimEnd();
  say.input(sql);
  await postgres.query(sql);
  return { url: server.url(), postgres };
}

async function startPipeline(say: Narrator, defer: Defer, url: string): Promise<{ cli: Cli; service: Child }> {
  say.step('Describe the table in lakejoin.yaml, and run');
  const folder = await mkdtemp(join(tmpdir(), 'lakejoin-demo-'));
  defer(() => rm(folder, { recursive: true, force: true }));
  const config = stringify({ ...CONFIG, tables: shopTables() }, { blockQuote: 'literal' });
  await writeFile(join(folder, 'lakejoin.yaml'), config);
  say.text(config);
  say.input('$ lakejoin run &');
  const cli = new Cli(folder, { ...process.env, DATABASE_URL: url });
  const service = cli.start('run');
  defer(() => service.stop('SIGKILL'));
  say.input(`$ lakejoin query '${SHOP_LISTING}'\n`);
  return { cli, service };
}

async function showTable({ say, postgres, cli, service, interrupted }: Stage): Promise<void> {
  const expected = await rowsInPostgres(postgres);
  await service.waitFor('the lake caught up with Postgres', async () => {
    interrupted.throwIfAborted();
    return (await hasCommit(cli)) && isDeepStrictEqual(await rowsInLake(cli), expected);
  });
  say.text((await cli.run('query', '--format=table', SHOP_LISTING)).trimEnd());
}

async function compact({ say, cli }: Stage): Promise<void> {
  say.step('Compact, while the service runs');
  const before = await dataFiles(cli);
  say.text('Changes to stored rows went into log files, which readers merge with the Parquet base files:\n');
  say.aside(`${before.join('\n')}\n`);
  say.input('$ lakejoin compact\n');
  say.text(await cli.run('compact'));
  say.text('It wrote new base files. The older files stay for a while, for time travel.\n');
  say.aside((await dataFiles(cli)).filter((file) => !before.includes(file)).join('\n'));
}

async function compare({ say, postgres, cli, service }: Stage): Promise<void> {
  say.step('Stop the service, and compare the lake with Postgres');
  if ((await service.stop()) !== 0) throw defect(`The service did not stop cleanly:\n${service.output}`);
  const expected = await rowsInPostgres(postgres);
  for (const flags of [[], ['--read-optimized']]) {
    const actual = await rowsInLake(cli, ...flags);
    if (!isDeepStrictEqual(actual, expected)) {
      throw defect(`The lake holds ${JSON.stringify(actual)}, but Postgres gives ${JSON.stringify(expected)}.`);
    }
  }
  say.success(`The lake equals Postgres: the same ${expected.length} rows, also when read from the base files alone.`);
}

async function tableFiles(cli: Cli): Promise<string[]> {
  return (await readdir(join(cli.cwd, CONFIG.storage.url, SHOP_TABLE), { recursive: true })).sort();
}

async function dataFiles(cli: Cli): Promise<string[]> {
  return (await tableFiles(cli)).filter((file) => file.endsWith('.parquet') || file.includes('.log.'));
}

/** `query` fails on a table that has no commit yet. */
async function hasCommit(cli: Cli): Promise<boolean> {
  const files = await tableFiles(cli).catch(() => []);
  return files.some((file) => file.endsWith('.deltacommit'));
}

function defect(message: string): LakejoinError {
  return new LakejoinError('fatal', message, 'This is a defect in lakejoin. Please report it with this output.');
}
