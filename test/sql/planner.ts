/** Plans queries over a made-up shop, without Postgres. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { Database } from '../../src/duckdb/database.js';
import type { InputTable } from '../../src/sql/inputs.js';
import { type Plan, planQuery } from '../../src/sql/plan.js';
import { parseQuery } from '../../src/sql/syntax.js';

const scratch = await mkdtemp(join(tmpdir(), 'lakejoin-test-'));
export const db = await Database.open({ scratch, memoryBytes: 1e9 });
afterAll(async () => {
  db.close();
  await rm(scratch, { recursive: true });
});

function table(name: string, key: string[], types: Record<string, string>): InputTable {
  const columns = Object.entries(types).map(([name, type]) => ({ name, type }));
  return { id: 0, name, key, columns, catalog: { columns } };
}

export const TABLES = [
  table('customers', ['customer_id'], { customer_id: 'int', name: 'text', state: 'text', referrer_id: 'int' }),
  table('orders', ['order_id'], { order_id: 'int', customer_id: 'int', total: 'int', placed: 'timestamp' }),
  table('items', ['order_id', 'line'], { order_id: 'int', line: 'int', sku: 'text', quantity: 'int' }),
  table('shipments', ['shipment_id'], { shipment_id: 'int', order_id: 'int', line: 'int' }),
  table('products', ['sku'], { sku: 'text', title: 'text' }),
];

export async function plan(sql: string, key = 'id'): Promise<Plan> {
  const tableOf = (name?: string) => TABLES.find((table) => table.name === name)!;
  return planQuery(db, await parseQuery(db, sql), key.split(' '), (ref) => tableOf(ref.table_name));
}
