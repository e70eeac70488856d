import type { Config } from '../config/config.js';
import type { Database } from '../duckdb/database.js';
import { Queries } from '../pipeline/blueprint.js';
import { withScratchDatabase } from '../pipeline/scratch-database.js';
import type { CheckReport } from './check.js';
import { Findings } from './findings.js';

/** Checks the SQL of a config that has loaded. It connects to nothing, reads no secret, and starts no user's program. */
export async function checkOffline(config: Config, stop: AbortSignal): Promise<CheckReport> {
  const findings = new Findings(stop);
  await withScratchDatabase(config.memoryBytes, stop, (db) => checkSql(db, config, findings));
  return { ok: findings.all.every(({ status }) => status !== 'problem'), findings: findings.all, preview: null };
}

async function checkSql(db: Database, config: Config, findings: Findings): Promise<void> {
  const { tables, topicTables, streams, jobs } = config;
  await Queries.parse(db, config, (problem) => findings.fail('queries', problem));
  for (const table of topicTables) {
    await findings.attempt('queries', async () =>
      (await import('../topic-tables/plan.js')).planTable(db, config, table),
    );
  }
  if (tables.length > 0)
    findings.pass('queries', 'Those over Postgres parse. Only Postgres knows their tables and columns.');
  if (topicTables.length > 0) findings.pass('queries', 'Those over topics are sound.');
  for (const stream of streams) {
    await findings.attempt('streams', async () => (await import('../streams/plan.js')).planStream(db, config, stream));
  }
  if (streams.length > 0) findings.pass('streams', 'Each query is sound.');
  if (jobs.length > 0) await (await import('../jobs/check.js')).checkJobsOffline(db, config, findings);
}
