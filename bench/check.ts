import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { SHOP_COLUMNS, SHOP_TABLE } from '../src/demo/shop.js';
import { Database } from '../src/duckdb/database.js';
import { literal } from '../src/duckdb/quote.js';
import type { Command } from './measure.js';
import type { Rig } from './rig.js';

const MEMORY_BYTES = 2e9;

/** Fails unless a pipeline's table holds exactly the rows that Postgres gives now. */
export async function checkTable(rig: Rig, pipeline: string): Promise<void> {
  const scratch = await mkdtemp(join(rig.folder, 'check-'));
  const [postgresFile, lakeFile] = [join(scratch, 'postgres.tsv'), join(scratch, 'lake.parquet')];
  await saveOutput(rig.copyResult(), postgresFile);
  await saveOutput(
    rig.lakejoin(pipeline, 'query', '--format=parquet', `select ${SHOP_COLUMNS} from ${SHOP_TABLE}`),
    lakeFile,
  );

  const database = await Database.open({ scratch, memoryBytes: MEMORY_BYTES });
  const { missing, extra } = await database
    .row<{ missing: bigint; extra: bigint }>(
      `with lake as (from read_parquet(${literal(lakeFile)})),
            postgres as (from read_csv(${literal(postgresFile)}, delim = '\t', header = false))
       select (select count(*) from (from postgres except all from lake)) as missing,
              (select count(*) from (from lake except all from postgres)) as extra`,
    )
    .finally(() => database.close());
  await rm(scratch, { recursive: true });
  if (missing || extra) {
    throw new Error(`The table of ${pipeline} differs from Postgres: ${missing} rows missing, ${extra} extra.`);
  }
}

async function saveOutput({ program, args, env }: Command, path: string): Promise<void> {
  const file = await open(path, 'w');
  const child = spawn(program, args, { env, stdio: ['ignore', file.fd, 'inherit'] });
  const [code] = await once(child, 'close').finally(() => file.close());
  if (code !== 0) throw new Error(`${program} failed while writing ${path}.`);
}
