import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { jobSql } from '../../bench/peers/flink-sql.js';
import type { Rig } from '../../bench/rig.js';
import { Shop } from '../../bench/workloads/shop.js';
import { SHOP_TABLE, shopSql } from '../../src/demo/shop.js';
import { expectSameRows, TestPipeline } from '../support/pipeline.js';
import { shopTransactions } from '../support/workload.js';
import { cdc, hudi } from './jobs.js';

/** Replaces the pipeline's config with that of a job, whose database and bucket become the test's. */
async function importInto(pipeline: TestPipeline, job: string) {
  const { port, password, pathname } = new URL(pipeline.database.url);
  const { url, endpoint } = pipeline.config.storage;
  const options = { port, username: 'postgres', 'database-name': pathname.slice(1) };
  const local = Object.entries(options).reduce(
    (text, [key, value]) => text.replace(new RegExp(`'${key}' = '\\w*'`, 'g'), `'${key}' = '${value}'`),
    job.replace(/s3a:\/\/[\w-]+\/\w+/g, url.replace('s3:', 's3a:')),
  );
  await writeFile(join(pipeline.folder, 'job.sql'), local);
  await rm(join(pipeline.folder, 'lakejoin.yaml'));
  const { stdout } = await pipeline.run('import-flink', 'job.sql', '--name', pipeline.config.name, '--json');
  if (endpoint) expect(await readFile(join(pipeline.folder, 'lakejoin.yaml'), 'utf8')).toContain(endpoint);
  expect(stdout).not.toContain(password);
  vi.stubEnv('POSTGRES_PASSWORD', password);
  onTestFinished(() => void vi.unstubAllEnvs());
  return JSON.parse(stdout);
}

async function followChanges(pipeline: TestPipeline, compare: () => Promise<number>): Promise<void> {
  const next = shopTransactions(9);
  for (let round = 0; round < 2; round++) {
    await pipeline.sync(Array.from({ length: 200 }, next).join(';'));
    expect(await compare()).toBeGreaterThan(20);
  }
}

test("the benchmark's job runs as it is imported, incrementally, and equals Postgres", async () => {
  const pipeline = await TestPipeline.create({ storage: 'minio' });
  const client = new pg.Client(pipeline.database.url);
  await client.connect();
  onTestFinished(() => client.end());
  const bucket = { s3aSettings: { 'fs.s3a.endpoint': pipeline.config.storage.endpoint, 'fs.s3a.secret.key': 'x' } };
  const postgres = { port: 1, password: new URL(pipeline.database.url).password };
  const rig = { workload: new Shop(1, 1), client, postgres, bucket } as unknown as Rig;
  const sources = [
    { name: 'orders', key: 'order_id' },
    { name: 'customers', key: 'customer_id' },
  ];

  const report = await importInto(pipeline, await jobSql(rig, sources, `flink/${SHOP_TABLE}`));

  expect(report).toMatchObject({ tables: [SHOP_TABLE], unknown: [], variables: ['POSTGRES_PASSWORD'] });
  await followChanges(pipeline, () => pipeline.expectEqual(SHOP_TABLE, shopSql(SHOP_TABLE)));
  const { stdout } = await pipeline.run('explain');
  expect(stdout).toContain('Anchor: each row of orders');
  expect(stdout).toMatch(/customers.* recomputes the anchors found by/);
});

test('the untuned job, and others beside it, equal Postgres', async () => {
  const pipeline = await TestPipeline.create({
    sql: `${shopSql('schema')}
      create schema "Sales";
      create table "Sales"."Odd" (id smallint primary key, amount numeric, "At" timestamp, code char(3), tags text[]);
      insert into "Sales"."Odd" values (1, 2.675, '2024-01-01 00:00:00.9999', 'a', '{x,y}'), (2, null, null, null, null);`,
  });
  const port = { port: 5432 };
  const job = `${await readFile(new URL('jobs/untuned.sql', import.meta.url), 'utf8')}
    ${cdc('odd', 'id BIGINT, amount DECIMAL(10, 2), `At` TIMESTAMP(3), code STRING, tags ARRAY<STRING>', { ...port, 'schema-name': 'Sales', 'table-name': 'Odd' })}
    ${hudi('typed', 'id INT PRIMARY KEY NOT ENFORCED, amount STRING, `at` STRING, pair ROW<code STRING, tag STRING>')}
    ${hudi('totals', 'customer INT PRIMARY KEY NOT ENFORCED, orders BIGINT, half INT, origin STRING, has_twin BOOLEAN')}
    INSERT INTO typed SELECT id, CAST(amount AS STRING), CAST(\`At\` AS STRING), ROW(code || '|', tags[2]) FROM odd;
    CREATE VIEW counted (customer_id, n, origin) AS SELECT customer_id, COUNT(*), MAX(table_name) FROM orders GROUP BY customer_id;
    INSERT INTO totals
      SELECT customer_id, n, customer_id / 2, origin, EXISTS (SELECT * FROM customers t WHERE t.name = c.name AND t.customer_id <> c.customer_id)
      FROM customers c LEFT JOIN counted USING (customer_id);
    INSERT INTO totals SELECT -customer_id, 0, 0, o.table_name, customer_id IN (SELECT customer_id FROM orders)
      FROM customers LEFT JOIN (SELECT order_id, table_name FROM orders) o ON o.order_id = customer_id;`;

  const report = await importInto(pipeline, job);

  expect(report.changes.join()).toContain('enriched_orders.changed_at is the ordering column');
  await followChanges(pipeline, async () => {
    await pipeline.expectEqual(
      'totals',
      `select customer_id as customer, nullif(count(order_id), 0) as orders, customer_id / 2 as half, case when count(order_id) > 0 then 'orders' end as origin,
         exists (select from customers t where t.name = c.name and t.customer_id <> c.customer_id) as has_twin
       from customers c left join orders using (customer_id) group by customer_id
       union all select -customer_id, 0, 0, (select 'orders' from orders where order_id = c.customer_id), customer_id in (select customer_id from orders) from customers c`,
    );
    const expected = await pipeline.sql(`
      select order_id::text, name as customer_name, state as customer_state, current_database() || '.orders' as origin,
        order_value::text || case when order_value = trunc(order_value) then '.0' else '' end as price
      from orders join customers using (customer_id) order by 1`);
    const actual = await pipeline.query(`select * exclude (changed_at) from ${SHOP_TABLE}`);
    expectSameRows(actual, expected);
    return actual.length;
  });
  expect(await pipeline.query('select * exclude (operation_ts) from typed order by id')).toEqual([
    { id: 1, amount: '2.68', at: '2024-01-01 00:00:00.999', pair: { code: 'a  |', tag: 'y' } },
    { id: 2, amount: null, at: null, pair: { code: null, tag: null } },
  ]);
  expect((await pipeline.run('explain', SHOP_TABLE)).stdout).toMatch(/customers.* recomputes the anchors found by/);
});
