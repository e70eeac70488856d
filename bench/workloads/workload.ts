import type pg from 'pg';

export const CHANGES_PER_TRANSACTION = 100;
const TRANSACTIONS_PER_REQUEST = 50;

/** The table that an engine keeps. The query is valid in Postgres, DuckDB and Flink alike. */
export interface Table {
  readonly name: string;
  readonly query: string;
  readonly key: readonly string[];
  readonly partitionBy: readonly string[];
}

/** Source tables and an endless series of transactions on them. The size and the seed fix every value. */
export interface Workload {
  readonly table: Table;
  /** More tables of the same columns, which lakejoin alone keeps. They are checked as one with `table`. */
  readonly siblings?: readonly Table[];
  load(client: pg.Client): Promise<void>;
  /** The SQL of the next transaction. */
  transaction(): string;
}

/** Changed rows, as Postgres counted them. */
export interface Changes {
  readonly rows: number;
  /** How many of `rows` were updates. */
  readonly updates: number;
}

export function tablesOf({ table, siblings = [] }: Workload): Table[] {
  return [table, ...siblings];
}

export async function commitTransactions(client: pg.Client, workload: Workload, count: number): Promise<Changes> {
  const changes = { rows: 0, updates: 0 };
  for (let left = count; left > 0; left -= TRANSACTIONS_PER_REQUEST) {
    const request = Array.from({ length: Math.min(left, TRANSACTIONS_PER_REQUEST) }, () => workload.transaction());
    for (const { command, rowCount } of [await client.query(request.join('\n'))].flat()) {
      changes.rows += rowCount ?? 0;
      if (command === 'UPDATE') changes.updates += rowCount ?? 0;
    }
  }
  return changes;
}
