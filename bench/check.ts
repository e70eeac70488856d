import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Database } from '../src/duckdb/database.js';
import { literal } from '../src/duckdb/quote.js';
import { columnsOf } from './columns.js';
import { measure } from './measure.js';
import type { Rig } from './rig.js';

const MEMORY_BYTES = 4e9;

/** Saves a table's rows as Parquet files in a folder, with `_hoodie_commit_time`. */
export type Export = (folder: string) => Promise<unknown>;

/** Fails unless the table holds exactly the rows that Postgres gives now. `inspect` may then read them, as `lake`. */
export async function checkTable<Result = void>(
  rig: Rig,
  writer: string,
  save: Export,
  inspect?: (database: Database) => Promise<Result>,
): Promise<Result> {
  const scratch = await mkdtemp(join(rig.folder, 'check-'));
  const expected = join(scratch, 'postgres.csv');
  await measure(rig.copyResult('with csv'), expected);
  await save(scratch);
  const columns = await columnsOf(rig.client, rig.workload.table.query);
  const types = columns.map(({ name, duckdb }) => `${name}: ${literal(duckdb)}`);
  const database = await Database.open({ scratch, memoryBytes: MEMORY_BYTES });
  try {
    await database.run(`
      create view lake as from read_parquet(${literal(join(scratch, '*.parquet'))});
      create view postgres as from read_csv(${literal(expected)}, auto_detect = false, header = false,
        quote = '"', escape = '"', allow_quoted_nulls = false, columns = {${types.join()}})`);
    const { missing, extra } = await differences(database, columns.map(({ name }) => name).join());
    if (missing || extra) {
      throw new Error(`The table of ${writer} differs from Postgres: ${missing} rows missing, ${extra} extra.`);
    }
    return (await inspect?.(database)) as Result;
  } finally {
    await database.close();
    await rm(scratch, { recursive: true });
  }
}

/** Rows are compared by a 64-bit hash, so that large tables need little memory. The union gives both sides one type. */
function differences(database: Database, names: string): Promise<Record<'missing' | 'extra', bigint>> {
  return database.row(`
    with sides as (select 1 as side, ${names} from postgres union all select -1, ${names} from lake),
         balances as (select sum(side) as balance from sides group by hash(${names}))
    select coalesce(sum(balance) filter (balance > 0), 0)::bigint as missing,
           coalesce(-sum(balance) filter (balance < 0), 0)::bigint as extra
    from balances`);
}
