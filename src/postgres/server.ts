import { literal } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { Connection, type Endpoint } from './connection.js';
import { ForeignSource, Unmet } from './errors.js';
import { formatLsn, type Lsn, parseLsn } from './lsn.js';

/** What tells one database's history from another's. */
export interface Identity {
  readonly system: string;
  readonly timeline: number;
  /** The OID, which changes if a database is dropped and made again. */
  readonly database: number;
  /** When the server started. Until it stops, its history can only grow. */
  readonly startedAt: string;
  /** Changes when it starts from a backup or after a crash, which resets its statistics. */
  readonly recoveredAt: string | null;
}

export interface Server {
  /** The major version. */
  readonly version: number;
  readonly identity: Identity;
}

/** A moment on the server: every transaction that had committed by `time` lies before `position`. */
export interface Moment {
  readonly position: Lsn;
  /** Unix microseconds. */
  readonly time: number;
}

export const OLDEST_VERSION = 13;

/** How a managed service turns logical replication on, by the role that gives the service away. */
const PROVIDERS = {
  rds_superuser: 'Set rds.logical_replication = 1 in the parameter group, and reboot the instance.',
  cloudsqlsuperuser: 'Set the flag cloudsql.logical_decoding to on, which restarts the instance.',
  azure_pg_admin: 'Set the server parameter wal_level to logical, and restart the server.',
} as const;

/** Checks that the server can be followed, without harm to its users. It changes nothing. */
export async function inspectServer(endpoint: Endpoint, sql: Connection): Promise<Server> {
  const settings = await readSettings(sql);
  const [problem] = settingProblems(settings);
  if (problem) throw problem;
  await refuseSynchronousRole(sql);
  return identify(endpoint, settings);
}

export function readSettings(sql: Connection): Promise<Settings> {
  return sql.row<Settings>(`
    select current_setting('server_version_num')::int / 10000 as version, current_setting('wal_level') as "walLevel",
           pg_is_in_recovery() as "isStandby", (select oid from pg_database where datname = current_database()) as database,
           pg_postmaster_start_time()::text as "startedAt", (select stats_reset::text from pg_stat_archiver) as "recoveredAt",
           (select min(rolname::text) from pg_roles where rolname = any (${literal(`{${Object.keys(PROVIDERS).join()}}`)})) as provider`);
}

/** This takes a replication connection. */
export async function identify(endpoint: Endpoint, settings: Settings): Promise<Server> {
  const replication = await Connection.open(endpoint, 'replication');
  try {
    const { systemid, timeline } = await replication.row<{ systemid: string; timeline: string }>('IDENTIFY_SYSTEM');
    const { version, database, startedAt, recoveredAt } = settings;
    return { version, identity: { system: systemid, timeline: Number(timeline), database, startedAt, recoveredAt } };
  } finally {
    await replication.close();
  }
}

export interface Settings extends Pick<Identity, 'database' | 'startedAt' | 'recoveredAt'> {
  readonly version: number;
  readonly walLevel: string;
  readonly isStandby: boolean;
  /** Null unless it is a managed service, which allows no ALTER SYSTEM. */
  readonly provider: keyof typeof PROVIDERS | null;
}

export function* settingProblems({ version, walLevel, isStandby, provider }: Settings): Generator<LakejoinError> {
  if (version < OLDEST_VERSION) {
    yield new Unmet(`The server is Postgres ${version}.`, `Use Postgres ${OLDEST_VERSION} or newer.`);
  }
  if (walLevel !== 'logical') {
    const statement = 'alter system set wal_level = logical';
    yield new Unmet(
      `Postgres has wal_level = ${walLevel}, and logical replication needs wal_level = logical.`,
      provider ? PROVIDERS[provider] : `Run \`${statement}\` and restart Postgres.`,
      provider ? [] : [statement],
    );
  }
  if (isStandby) {
    yield new LakejoinError('unavailable', 'The server is a standby.', 'Point source.postgres at the primary.');
  }
}

/** As a synchronous standby, we would make each of the user's commits wait for a checkpoint. */
export async function refuseSynchronousRole(sql: Connection): Promise<void> {
  const { names, own } = await sql.row<{ names: string; own: string }>(`
    select current_setting('synchronous_standby_names') as names, current_setting('application_name') as own`);
  if (!names.split(/[\s,()"]+/).some((name) => name === '*' || (name && name.toLowerCase() === own.toLowerCase())))
    return;
  throw new LakejoinError(
    'fatal',
    `synchronous_standby_names is '${names}', so commits in Postgres could wait for lakejoin.`,
    'List the real standbys by name in synchronous_standby_names.',
  );
}

/** Refuses a server whose history may not include everything up to `position` of the recorded one. */
export async function checkHistory(
  endpoint: Endpoint,
  sql: Connection,
  { identity }: Server,
  recorded: Identity,
  position: Lsn,
): Promise<void> {
  if (identity.system !== recorded.system) throw new ForeignSource('the server has another system identifier');
  if (identity.database !== recorded.database) throw new ForeignSource('it is another database on the same server');
  if (identity.timeline !== recorded.timeline) {
    const fork = await forkFrom(endpoint, recorded.timeline, identity.timeline);
    if (fork === undefined || fork < position) {
      throw new ForeignSource(`its timeline ${identity.timeline} does not include the lake's ${formatLsn(position)}`);
    }
  }
  const now = await flushedMoment(sql);
  if (now.position < position) {
    throw new ForeignSource(`it is at ${formatLsn(now.position)}, before the lake's ${formatLsn(position)}`);
  }
}

async function forkFrom(endpoint: Endpoint, ancestor: number, timeline: number): Promise<Lsn | undefined> {
  if (timeline < ancestor) return undefined;
  const replication = await Connection.open(endpoint, 'replication');
  try {
    const { content } = await replication.row<{ content: string | Buffer }>(`TIMELINE_HISTORY ${timeline}`);
    const fork = new RegExp(`^${ancestor}\\s+(\\S+)`, 'm').exec(content.toString());
    return fork ? parseLsn(fork[1]!) : undefined;
  } finally {
    await replication.close();
  }
}

/** A position that the stream can reach at once. It may lack commits that were made with synchronous_commit off. */
export function flushedMoment(sql: Connection): Promise<Moment> {
  return momentOf(sql, 'pg_current_wal_flush_lsn()');
}

/** A position after every commit so far, which the stream will reach soon. */
export async function presentMoment(sql: Connection): Promise<Moment> {
  const inserted = await momentOf(sql, 'pg_current_wal_insert_lsn()');
  // An empty commit makes the server flush the log, which it might otherwise leave for many seconds.
  if ((await flushedMoment(sql)).position < inserted.position) await sql.run('select pg_current_xact_id()');
  return inserted;
}

async function momentOf(sql: Connection, position: string): Promise<Moment> {
  const row = await sql.row<{ time: string; position: string }>(
    `select (extract(epoch from now()) * 1e6)::bigint as time, ${position} as position`,
  );
  return { time: Number(row.time), position: parseLsn(row.position) };
}
