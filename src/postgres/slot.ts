import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, LakejoinError } from '../errors.js';
import type { Log } from '../log.js';
import type { Connection } from './connection.js';
import { formatLsn, type Lsn, parseLsn } from './lsn.js';

export interface Slot {
  /** Undefined while it is being created. */
  readonly confirmed: Lsn | undefined;
  readonly isLost: boolean;
  readonly isActive: boolean;
  readonly database: string | null;
  readonly isInThisDatabase: boolean;
  readonly retainedBytes: number;
}

/** A snapshot that sees exactly the transactions before `position`. It lasts while the slot's creator stays idle. */
export interface ExportedSnapshot {
  readonly name: string;
  readonly position: Lsn;
}

const SUPPORTS_FAILOVER = 17;
const OBJECT_IN_USE = '55006';
const RELEASE_ATTEMPTS = 50;
const WAIT_REPORT_MS = 5000;

export async function readSlot(sql: Connection, name: string): Promise<Slot | undefined> {
  const [row] = await sql.rows<Omit<Slot, 'confirmed'> & { confirmed: string | null }>(
    `select confirmed_flush_lsn as confirmed, active as "isActive", database,
            database is not distinct from current_database() as "isInThisDatabase",
            wal_status is not distinct from 'lost' or to_jsonb(s) ->> 'invalidation_reason' is not null as "isLost",
            coalesce(pg_current_wal_lsn() - restart_lsn, 0)::float8 as "retainedBytes"
     from pg_replication_slots s where slot_name = $1`,
    [name],
  );
  return row && { ...row, confirmed: row.confirmed ? parseLsn(row.confirmed) : undefined };
}

/** Says why a slot cannot give every change from `position` on, if it cannot. */
export function slotGap(slot: Slot | undefined, position: Lsn): string | undefined {
  if (slot?.confirmed === undefined) return 'the replication slot is gone';
  if (slot.isLost) return 'Postgres invalidated the replication slot';
  if (slot.confirmed <= position) return undefined;
  return `the replication slot is at ${formatLsn(slot.confirmed)}, past the lake's ${formatLsn(position)}`;
}

/** Does something that needs the slot. The caller holds the lease, so whoever has the slot is a leftover: it is ended. */
export async function takingSlot<Result>(sql: Connection, name: string, work: () => Promise<Result>): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      const isInUse = error instanceof LakejoinError && codeOf(error.cause) === OBJECT_IN_USE;
      if (!isInUse || attempt === RELEASE_ATTEMPTS) throw error;
    }
    // Without the right to do so, we wait for it to time out.
    await sql
      .rows('select pg_terminate_backend(active_pid) from pg_replication_slots where slot_name = $1', [name])
      .catch(() => undefined);
    await sleep(100);
  }
}

export async function dropSlot(sql: Connection, name: string): Promise<void> {
  await takingSlot(sql, name, () =>
    sql.rows('select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = $1', [name]),
  );
}

/** Postgres first waits for every open transaction that has written, so we say which those are. */
export async function createSlot(
  replication: Connection,
  sql: Connection,
  { name, isTemporary, version }: { name: string; isTemporary: boolean; version: number },
  log: Log,
): Promise<ExportedSnapshot> {
  const options = !isTemporary && version >= SUPPORTS_FAILOVER ? `(SNAPSHOT 'export', FAILOVER)` : 'EXPORT_SNAPSHOT';
  const report = setInterval(() => void reportWait(sql, log).catch(() => undefined), WAIT_REPORT_MS);
  try {
    const row = await replication.row<{ consistent_point: string; snapshot_name: string }>(
      `CREATE_REPLICATION_SLOT ${name} ${isTemporary ? 'TEMPORARY' : ''} LOGICAL pgoutput ${options}`,
    );
    return { name: row.snapshot_name, position: parseLsn(row.consistent_point) };
  } finally {
    clearInterval(report);
  }
}

async function reportWait(sql: Connection, log: Log): Promise<void> {
  const open = await sql.row<object>(`
    select array(select pid from pg_stat_activity where backend_xid is not null) as pids,
           array(select gid from pg_prepared_xacts) as prepared`);
  log.warn(open, 'The snapshot waits for open transactions to end');
}
