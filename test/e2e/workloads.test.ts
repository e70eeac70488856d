import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { postgresBin } from '../../src/demo/postgres-programs.js';
import { TestPipeline } from '../support/pipeline.js';
import { createDatabase } from '../support/postgres.js';
import { WHOLESALE_SCHEMA, WHOLESALE_TABLES, wholesaleChanges } from './wholesale.js';

async function expectAllEqual(pipeline: TestPipeline): Promise<void> {
  const names = Object.keys(pipeline.config.tables);
  expect((await pipeline.run('verify')).stdout.match(/: equal to Postgres/g)).toHaveLength(names.length);
  for (const name of names) expect(await pipeline.expectEqual(name), name).toBeGreaterThan(0);
}

test("pgbench's tables follow its workload, once its history has a key", async () => {
  const database = await createDatabase();
  const pgbench = (...args: string[]) => promisify(execFile)(join(postgresBin(), 'pgbench'), [...args, database.url]);
  await pgbench('--initialize', '--quiet');
  const pipeline = await TestPipeline.create({
    database,
    sql: 'select',
    tables: {
      pgbench_accounts: {},
      pgbench_tellers: {},
      pgbench_branches: {},
      movements: {
        query: `select h.id, h.delta, a.abalance, t.tbalance, b.bbalance
                from pgbench_history h join pgbench_accounts a using (aid) join pgbench_tellers t using (tid)
                join pgbench_branches b on b.bid = h.bid`,
        key: ['id'],
      },
    },
  });
  const refused = await pipeline.attempt('run', '--once');
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('pgbench_history has no primary key') });

  await pipeline.sql('alter table pgbench_history add id bigint generated always as identity primary key');
  const service = pipeline.start();
  await pipeline.caughtUp(service);
  // Each run starts by truncating the history.
  const workload = () => pgbench('--client=4', '--transactions=250', '--random-seed=1');
  await workload();
  await Promise.all([workload(), pipeline.run('verify')]);
  await pipeline.caughtUp(service);
  await expectAllEqual(pipeline);
});

test('five joins over a schema like that of TPC-H stay equal to Postgres, and none is recomputed in full', async () => {
  const pipeline = await TestPipeline.create({ sql: WHOLESALE_SCHEMA, tables: WHOLESALE_TABLES });
  expect((await pipeline.run('explain')).stdout).not.toMatch(/in full|everything/);
  await pipeline.sync();
  for (const round of [1, 2]) expect(await pipeline.sync(wholesaleChanges(round))).not.toContain('snapshot');
  await expectAllEqual(pipeline);
});
