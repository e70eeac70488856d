import type { Database } from '../duckdb/database.js';
import { type Blueprint, Queries, type Report } from '../pipeline/blueprint.js';
import { type Context, slotName } from '../pipeline/context.js';
import { withScratchDatabase } from '../pipeline/scratch-database.js';
import { checkOwnership, type Claimant } from '../pipeline/ownership.js';
import { fingerprintOf, gapSince } from '../pipeline/source.js';
import { type CatalogTable, displayName } from '../postgres/catalog.js';
import { Connection, type Endpoint } from '../postgres/connection.js';
import { Unmet } from '../postgres/errors.js';
import { parseLsn } from '../postgres/lsn.js';
import { checkHistory, OLDEST_VERSION, readSettings, type Server } from '../postgres/server.js';
import { sharedProblems } from '../postgres/shared-publication.js';
import { checkRole, checkServer } from './check-server.js';
import { atOneHead } from './check-storage.js';
import type { Findings } from './findings.js';
import { publisherProblems } from './publisher.js';

export interface CheckedSource {
  readonly blueprint: Blueprint;
  /** Why the stream cannot carry on from the lake's position, if it cannot. */
  readonly gap: string | undefined;
}

/** What the checks of one database share. `lake` is undefined if the storage cannot be read. */
interface Examination {
  readonly context: Context;
  readonly lake: Claimant | undefined;
  readonly findings: Findings;
  readonly endpoint: Endpoint;
  readonly sql: Connection;
}

/** Gives the planned queries, if nothing is wrong with them. */
export function checkPostgres(
  context: Context,
  lake: Claimant | undefined,
  findings: Findings,
): Promise<CheckedSource | undefined> {
  const { config, stop: signal } = context;
  const examine = async (db: Database): Promise<CheckedSource | undefined> => {
    const queries = await Queries.parse(db, config, (problem) => findings.fail('queries', problem));
    const source = await findings.attempt('server', async () => {
      const endpoint = { url: config.source.postgres(), signal };
      const sql = await Connection.open(endpoint);
      return checkDatabase({ context, lake, findings, endpoint, sql }, db, queries).finally(() => sql.close());
    });
    for (const subject of ['role', 'slot', 'tables', 'queries', 'publication'] as const) {
      if (!findings.all.some((it) => it.subject === subject)) findings.skip(subject, 'Another problem is in the way.');
    }
    return source;
  };
  return findings.attempt('state', () => withScratchDatabase(config.memoryBytes, signal, examine));
}

async function checkDatabase(exam: Examination, db: Database, queries: Queries): Promise<CheckedSource | undefined> {
  const { context, lake, findings, endpoint, sql } = exam;
  const slot = slotName(context.config);
  const settings = await readSettings(sql);
  const { version } = settings;
  await checkServer(sql, settings, slot, findings);
  if (version < OLDEST_VERSION) return undefined;
  const server = await checkRole(endpoint, sql, settings, findings);
  if (settings.isStandby) findings.skip('slot', 'A standby has no slots of ours.');
  else await checkSlot(exam, server);

  const resolved = await queries.resolve(sql);
  const blueprint = await checkQueries(exam, db, queries, resolved, version);
  await checkPublication(exam, queries.usage(resolved), version);
  if (!findings.areSound('tables', 'queries')) return undefined;
  if (!lake?.progress) return { blueprint, gap: undefined };
  if (!findings.areSound('slot')) return undefined;
  const fingerprint = await fingerprintOf(sql, queries, resolved, version);
  const gap = await atOneHead(context, async ({ progress }) => progress && gapSince(progress, sql, slot, fingerprint));
  return { blueprint, gap: gap ?? undefined };
}

async function checkSlot({ context, lake, findings, endpoint, sql }: Examination, server?: Server): Promise<void> {
  if (!lake) return;
  const { progress } = lake;
  await findings.attempt('slot', () => atOneHead(context, (now) => checkOwnership(sql, context, now)));
  if (progress && server) {
    await findings.attempt('slot', () =>
      checkHistory(endpoint, sql, server, progress.source, parseLsn(progress.position)),
    );
  }
  if (!progress || server) findings.pass('slot', `No other lake has ${slotName(context.config)}.`);
  else
    findings.skip('slot', "Without a replication connection, the server's history cannot be compared with the lake's.");
}

async function checkQueries(
  { context, lake, findings, sql }: Examination,
  db: Database,
  queries: Queries,
  resolved: readonly (CatalogTable | undefined)[],
  version: number,
): Promise<Blueprint> {
  const refused = new Set<string | undefined>();
  const report: Report = (problem, output) => {
    findings.fail(problem instanceof Unmet ? 'tables' : 'queries', problem);
    refused.add(output);
  };
  const blueprint = await queries.bind(db, resolved, { sql, version, scales: lake?.progress?.scales ?? {}, report });
  const planned = blueprint.outputs.map(({ definition }) => definition.name);
  for (const { name } of queries.parsed.keys()) {
    if (!planned.includes(name) && !refused.has(name)) findings.skip('queries', `${name} reads a table without a key.`);
  }
  const tables = blueprint.tables.map(({ catalog }) => displayName(catalog));
  if (tables.length > 0) findings.pass('tables', `${listed(tables)} can be read and followed.`);
  findings.pass('queries', `${listed(context.config.tables.map(({ name }) => name))} can be maintained.`);
  return blueprint;
}

async function checkPublication(
  { context: { config }, findings, sql }: Examination,
  usage: ReturnType<Queries['usage']>,
  version: number,
): Promise<void> {
  const { publication } = config.source;
  if (publication) {
    findings.fail('publication', ...(await sharedProblems(sql, publication, usage, version)));
    findings.pass('publication', `${publication} sends every change to the tables.`);
  } else {
    findings.fail('publication', ...(await publisherProblems(sql, [...usage.keys()])));
    findings.pass('publication', `The role may make ${slotName(config)}.`);
  }
}

function listed(names: readonly string[]): string {
  return names.length > 4 ? `${names.slice(0, 3).join(', ')} and ${names.length - 3} more` : names.join(', ');
}
