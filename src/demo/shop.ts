/** The demo's shop: the files in `sql/`, and its one table as Postgres and as the lake give it. */
import { readFileSync } from 'node:fs';
import type pg from 'pg';
import type { Cli } from './cli.js';

export const SHOP_TABLE = 'enriched_orders';
export const SHOP_COLUMNS = 'order_id, customer_name, customer_city, customer_state, price';
export const SHOP_LISTING = `select ${SHOP_COLUMNS} from ${SHOP_TABLE} order by order_id`;

export function shopSql(name: 'schema' | 'seed' | typeof SHOP_TABLE): string {
  return readFileSync(new URL(`../../sql/${name}.sql`, import.meta.url), 'utf8');
}

/** The `tables` section of a config. */
export function shopTables(): object {
  return { [SHOP_TABLE]: { query: shopSql(SHOP_TABLE), key: ['order_id'], partition_by: ['customer_state'] } };
}

export async function rowsInPostgres(client: pg.Client): Promise<unknown[]> {
  return (await client.query<object>(`with ${SHOP_TABLE} as (${shopSql(SHOP_TABLE)}) ${SHOP_LISTING}`)).rows;
}

export async function rowsInLake(cli: Cli, ...flags: string[]): Promise<unknown[]> {
  const lines = (await cli.run('query', '--format=json', ...flags, SHOP_LISTING)).split('\n');
  return lines.filter(Boolean).map((line) => JSON.parse(line) as unknown);
}
