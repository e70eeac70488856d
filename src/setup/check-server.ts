import { identifier } from '../duckdb/quote.js';
import { codeOf, LakejoinError } from '../errors.js';
import type { Connection, Endpoint } from '../postgres/connection.js';
import { Unmet } from '../postgres/errors.js';
import { identify, refuseSynchronousRole, type Server, type Settings, settingProblems } from '../postgres/server.js';
import type { Findings } from './findings.js';

interface Capacity {
  readonly setting: string;
  readonly most: number;
  readonly used: number;
  /** The pipeline has one of them already. */
  readonly isHeld: boolean;
}

/** What the statement that raises a limit adds, so that the next pipeline needs no restart. */
const HEADROOM = 4;
const [NOT_PERMITTED, TOO_MANY_CONNECTIONS] = ['42501', '53300'];

export async function checkServer(
  sql: Connection,
  settings: Settings,
  slot: string,
  findings: Findings,
): Promise<void> {
  findings.fail('server', ...settingProblems(settings));
  await findings.attempt('server', () => refuseSynchronousRole(sql));
  const capacities = await sql.rows<Capacity>(
    `select *, current_setting(setting)::int as most from (
       select 'max_replication_slots', count(*)::int, count(*) filter (where slot_name = $1) > 0 from pg_replication_slots
       union all
       select 'max_wal_senders', count(*)::int,
              count(*) filter (where pid = (select active_pid from pg_replication_slots where slot_name = $1)) > 0
       from pg_stat_replication) counts (setting, used, "isHeld")`,
    [slot],
  );
  for (const capacity of capacities) checkCapacity(capacity, settings, findings);
  const encryption = sql.isEncrypted ? 'with TLS' : 'without TLS';
  findings.pass(
    'server',
    `Postgres ${settings.version}, ${encryption}, is a primary with room for logical replication.`,
  );
  const { limit } = await sql.row<{ limit: string }>(`select current_setting('max_slot_wal_keep_size', true) as limit`);
  if (limit !== '-1') return;
  findings.warn(
    'server',
    'max_slot_wal_keep_size is not set, so a lakejoin that is stopped makes Postgres keep WAL until its disk is full.',
    'Set it to what the disk can spare. Past that, lakejoin recovers by a snapshot.',
  );
}

/** Gives the server's identity, if the role gets a replication connection. */
export async function checkRole(
  endpoint: Endpoint,
  sql: Connection,
  settings: Settings,
  findings: Findings,
): Promise<Server | undefined> {
  const { name, mayReplicate, isRds } = await sql.row<{ name: string; mayReplicate: boolean; isRds: boolean }>(`
    select me.rolname as name, rds.oid is not null as "isRds",
           me.rolsuper or me.rolreplication or coalesce(pg_has_role(me.oid, rds.oid, 'member'), false) as "mayReplicate"
    from pg_roles me left join pg_roles rds on rds.rolname = 'rds_replication' where me.rolname = session_user`);
  return findings.attempt('role', async () => {
    try {
      const server = await identify(endpoint, settings);
      findings.pass('role', `${name} may replicate.`);
      return server;
    } catch (error) {
      const code = error instanceof LakejoinError && codeOf(error.cause);
      if (mayReplicate && code === TOO_MANY_CONNECTIONS && !findings.areSound('server')) return undefined;
      // Managed services have ways of their own to give the right, so the attempt decides and the catalog explains.
      if (mayReplicate && code !== NOT_PERMITTED) throw error;
      const role = identifier(name);
      const statement = isRds ? `grant rds_replication to ${role}` : `alter role ${role} replication`;
      throw new Unmet(`The role ${name} may not replicate.`, `Run \`${statement}\`.`, [statement]);
    }
  });
}

function checkCapacity({ setting, most, used, isHeld }: Capacity, { provider }: Settings, findings: Findings): void {
  const spare = most - used - (isHeld ? 0 : 1);
  const message = `${setting} is ${most}, with ${used} in use`;
  const remedy = `Free one, or raise ${setting} and restart Postgres.`;
  if (spare === 0) findings.warn('server', `${message}, which leaves none for \`lakejoin verify\`.`, remedy);
  if (spare >= 0) return;
  const statements = provider ? [] : [`alter system set ${setting} = ${used + HEADROOM}`];
  findings.fail('server', new Unmet(`${message}, and lakejoin needs one.`, remedy, statements));
}
