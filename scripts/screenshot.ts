/** Makes docs/status-page.png: runs a small shop under a load that rises and falls, and photographs its page. */
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { Cli } from '../src/demo/cli.js';
import { freePort } from '../src/demo/free-port.js';
import { PrivatePostgres } from '../src/demo/private-postgres.js';
import { shopSql, shopTables } from '../src/demo/shop.js';
import { launchBrowser } from './browser.js';

const PICTURE = fileURLToPath(new URL('../docs/status-page.png', import.meta.url));
const LOAD_SECONDS = 80;
const CUSTOMERS = 5000;
const ORDERS = 200_000;

const SHOP = `${shopSql('schema')}
  create table shipments (order_id bigint primary key, carrier text, shipped_at timestamptz default now());
  insert into customers (customer_id, name, city, state)
  select n, 'Customer ' || n, 'City ' || n % 90, 'S' || n % 6 from generate_series(1, ${CUSTOMERS}) n;
  insert into orders (order_id, customer_id, order_value)
  select n, 1 + n % ${CUSTOMERS}, n % 500 from generate_series(1, ${ORDERS}) n`;

const TABLES = {
  ...shopTables(),
  customer_totals: {
    query: 'select customer_id, count(*) as orders, sum(order_value) as total from orders group by customer_id',
    key: ['customer_id'],
  },
  shipped_orders: {
    query: 'select order_id, o.order_value, s.carrier, s.shipped_at from orders o join shipments s using (order_id)',
    key: ['order_id'],
  },
};

async function keepBusy(client: pg.Client, done: AbortSignal): Promise<void> {
  const startedAt = performance.now();
  for (let next = ORDERS + 1; !done.aborted;) {
    const seconds = (performance.now() - startedAt) / 1000;
    const last = next + Math.round(110 + 60 * Math.sin(seconds / 6) + 25 * Math.sin(seconds / 2));
    await client.query(`
      insert into orders (order_id, customer_id, order_value)
      select n, 1 + n % ${CUSTOMERS}, n % 500 from generate_series(${next}, ${last}) n;
      insert into shipments select n - 1000, 'Post' from generate_series(${next}, ${last}) n`);
    next = last + 1;
    await sleep(100);
  }
}

async function photograph(url: string): Promise<void> {
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage({ viewport: { width: 1100, height: 600 }, colorScheme: 'light' });
    await page.goto(url);
    await page.screenshot({ path: PICTURE, fullPage: true });
  } finally {
    await browser.close();
  }
}

const postgres = await PrivatePostgres.create({ settings: { fsync: 'off' } });
const folder = await mkdtemp(join(tmpdir(), 'lakejoin-screenshot-'));
const client = new pg.Client(postgres.url());
try {
  await client.connect();
  await client.query(SHOP);
  const http = `127.0.0.1:${await freePort()}`;
  const source = { postgres: postgres.url() };
  const config = { name: 'shop', source, storage: { url: './lake' }, checkpoint: '1s', http, tables: TABLES };
  await writeFile(join(folder, 'lakejoin.yaml'), JSON.stringify(config));
  const service = new Cli(folder, process.env).start('run');
  try {
    await service.waitFor('it streamed', async () => service.output.includes('Streaming'));
    const done = new AbortController();
    const picture = sleep(LOAD_SECONDS * 1000).then(() => photograph(`http://${http}/`));
    await Promise.all([keepBusy(client, done.signal), picture.finally(() => done.abort())]);
  } finally {
    await service.stop();
  }
} finally {
  await client.end();
  await postgres.destroy();
  await rm(folder, { recursive: true, force: true });
}
