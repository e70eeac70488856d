import type { Config } from '../config/config.js';
import { slotName } from '../pipeline/context.js';
import type { Progress } from '../pipeline/progress.js';
import { Connection } from '../postgres/connection.js';
import { type Lsn, parseLsn } from '../postgres/lsn.js';
import { flushedMoment } from '../postgres/server.js';
import { readSlot, type Slot } from '../postgres/slot.js';

/** `at risk`: past `max_slot_wal_keep_size`, so that Postgres's next checkpoint invalidates it. */
export type SlotHealth = 'ok' | 'creating' | 'at risk' | 'lost' | 'missing';

export interface SlotStatus {
  readonly name: string;
  readonly health: SlotHealth;
  /** Whether a process is reading it. */
  readonly active: boolean;
  readonly retainedBytes: number;
  /** How much more WAL may be written before the slot is at risk. Null if there is no limit. */
  readonly safeBytes: number | null;
}

/** One look at Postgres. */
export interface SourceReading {
  readonly slot: SlotStatus;
  readonly position: Lsn;
  /** How far the server's clock is ahead of ours. */
  readonly clockLeadMs: number;
}

/** How far the lake is behind Postgres. Both are null before the first load, and `bytes` while Postgres is down. */
export interface Lag {
  readonly seconds: number | null;
  readonly bytes: number | null;
}

const PATIENCE_MS = 5000;

/** Uses a connection of its own, since the pipeline has none just when the slot matters most. It changes nothing. */
export async function readSource(config: Config, stop: AbortSignal): Promise<SourceReading> {
  const ending = new AbortController();
  const timer = setTimeout(() => ending.abort(new Error(`no answer in ${PATIENCE_MS / 1000} s`)), PATIENCE_MS);
  stop.addEventListener('abort', () => ending.abort(stop.reason), { signal: ending.signal });
  try {
    const sql = await Connection.open({ url: config.source.postgres(), signal: ending.signal });
    return await read(sql, slotName(config)).finally(() => sql.close());
  } finally {
    clearTimeout(timer);
    ending.abort();
  }
}

async function read(sql: Connection, name: string): Promise<SourceReading> {
  const { position, time } = await flushedMoment(sql);
  const clockLeadMs = time / 1000 - Date.now();
  const slot = await readSlot(sql, name);
  const [room] = await sql.rows<{ safeBytes: number | null; isAtRisk: boolean | null }>(
    `select safe_wal_size::float8 as "safeBytes", wal_status = 'unreserved' as "isAtRisk"
     from pg_replication_slots where slot_name = $1`,
    [name],
  );
  return {
    position,
    clockLeadMs,
    slot: {
      name,
      health: healthOf(slot, room?.isAtRisk ?? false),
      active: slot?.isActive ?? false,
      retainedBytes: slot?.retainedBytes ?? 0,
      safeBytes: room?.safeBytes ?? null,
    },
  };
}

function healthOf(slot: Slot | undefined, isAtRisk: boolean): SlotHealth {
  if (!slot?.isInThisDatabase) return 'missing';
  if (slot.isLost) return 'lost';
  if (slot.confirmed === undefined) return 'creating';
  return isAtRisk ? 'at risk' : 'ok';
}

/** The time is by the server's clock, as the watermark is, if the server can be asked. */
export function lagOf(progress: Progress | null, source: SourceReading | undefined): Lag {
  if (!progress) return { seconds: null, bytes: null };
  const ms = Date.now() + (source?.clockLeadMs ?? 0) - progress.watermark / 1000;
  return {
    seconds: Math.max(Math.round(ms), 0) / 1000,
    bytes: source ? Math.max(Number(source.position - parseLsn(progress.position)), 0) : null,
  };
}
