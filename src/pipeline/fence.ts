import type { Writer } from '../commit/writer.js';
import type { Connection } from '../postgres/connection.js';
import type { Progress } from './progress.js';

/**
 * Makes it safe to change the slot and the publication through this connection, however long the process is paused.
 * The connection is marked with the writer's epoch before the lease is confirmed, so any successor finds and ends it.
 */
export async function fence(sql: Connection, writer: Writer<Progress>): Promise<void> {
  const pipeline = parseInt(writer.pipeline.slice(0, 7), 16);
  await sql.rows('select pg_advisory_lock_shared($1::int, $2::int)', [pipeline, writer.epoch]);
  await writer.save();
  // Only a writer that logs in as another role can be beyond our rights.
  await sql
    .rows(
      `select pg_terminate_backend(pid) from pg_locks
       where locktype = 'advisory' and objsubid = 2 and classid = $1 and objid < $2`,
      [pipeline, writer.epoch],
    )
    .catch(() => undefined);
}
