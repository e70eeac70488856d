/** Measures how long a Postgres transaction takes to reach the lake, alone and beside a job that fills every core. */
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { freePort } from '../src/demo/free-port.js';
import { PrivatePostgres } from '../src/demo/private-postgres.js';
import { shopSql, shopTables } from '../src/demo/shop.js';
import { type ConfigObject, openPipeline, type Pipeline } from '../src/index.js';
import { parseLsn } from '../src/postgres/lsn.js';

const PHASE_MS = 20_000;
const [ROWS, EVERY_MS] = [500, 100];
const DAY_MS = 86_400_000;
/** `range` is read by one thread, so there are several. */
const HEAVY = `select n % 100000 as bucket, max(md5_number(n::varchar) % 1000)::int as highest
  from (${Array(8).fill('from range(10000000000) r(n)').join(' union all ')}) group by all`;

let orders = 0;

async function measure(name: string, client: pg.Client, pipeline: Pipeline): Promise<void> {
  const sent: { lsn: bigint; at: number }[] = [];
  const delays: number[] = [];
  const unsubscribe = pipeline.onCommit(({ position }) => {
    while (sent[0] && sent[0].lsn < parseLsn(position)) delays.push(performance.now() - sent.shift()!.at);
  });
  for (let next = performance.now(), end = next + PHASE_MS; next < end; next += EVERY_MS) {
    await sleep(Math.max(next - performance.now(), 0));
    const { rows } = await client.query<{ lsn: string }>(`
      with added as (
        insert into orders (order_id, customer_id, order_value)
        select n, 1 + n % 5000, n % 500 from generate_series(${orders + 1}, ${(orders += ROWS)}) n returning 1)
      select count(*), pg_current_wal_insert_lsn() as lsn from added`);
    sent.push({ lsn: parseLsn(rows[0]!.lsn), at: performance.now() });
  }
  while (sent.length > 0) await sleep(EVERY_MS);
  unsubscribe();
  delays.sort((a, b) => a - b);
  const at = (share: number): string => (delays[Math.ceil(share * delays.length) - 1]! / 1000).toFixed(2);
  console.log(`${name}: median ${at(0.5)} s, 99th percentile ${at(0.99)} s, of ${delays.length} transactions`);
}

const postgres = await PrivatePostgres.create({ settings: { fsync: 'off' } });
const folder = await mkdtemp(join(tmpdir(), 'lakejoin-freshness-'));
const client = new pg.Client(postgres.url());
const http = `127.0.0.1:${await freePort()}`;
const day = new Date(Date.now() - DAY_MS).toISOString().slice(0, 10);
const isRunning = async (): Promise<boolean> =>
  /^lakejoin_job_running\S* 1$/m.test(await (await fetch(`http://${http}/metrics`)).text());
const pipeline = await openPipeline({
  ...{ name: 'shop', source: { postgres: postgres.url() }, storage: { url: join(folder, 'lake') } },
  ...{ state: join(folder, 'state'), checkpoint: '1s', http, tables: shopTables() as ConfigObject['tables'] },
  datasets: { gate: { url: join(folder, 'gate'), partitioning: '@daily' } },
  jobs: { heavy: { schedule: '@daily', start: day, wait_for: 'gate', query: HEAVY } },
});
try {
  await client.connect();
  await client.query(`${shopSql('schema')}
    insert into customers (customer_id, name, city, state)
    select n, 'Customer ' || n, 'City ' || n % 90, 'S' || n % 6 from generate_series(1, 5000) n`);
  await pipeline.start();
  await measure('Alone', client, pipeline);
  const [year, month, date] = day.split('-').map(Number);
  const partition = join(folder, 'gate', `year=${year}/month=${month}/day=${date}`);
  await mkdir(partition, { recursive: true });
  await writeFile(join(partition, '_SUCCESS'), '');
  while (!(await isRunning())) await sleep(EVERY_MS);
  await measure('Beside the job', client, pipeline);
  if (!(await isRunning())) throw new Error('The job did not last through the measurement.');
} finally {
  await pipeline.stop();
  await client.end();
  await postgres.destroy();
  await rm(folder, { recursive: true, force: true });
}
