import type { Cursor } from './batcher.js';
import type { Connection, Endpoint } from './connection.js';
import { ForeignSource, SnapshotNeeded } from './errors.js';
import type { Fingerprint } from './fingerprint.js';
import { readPublication } from './publication.js';
import type { Identity } from './server.js';
import { readSlot, slotGap } from './slot.js';
import { ChangeStream, type StreamOptions } from './stream.js';

/** What the lake knows of the server that it last followed. */
export interface Recorded {
  readonly identity: Identity;
  readonly cursor: Cursor;
  readonly checkpoint: string;
  readonly fingerprint: Fingerprint;
}

/**
 * Refuses a server that passed `checkHistory` but may still be a backup that has run on past the lake's position. The
 * stream finds that out by itself. A snapshot would not, and would delete from the lake whatever the backup lacks.
 */
export async function proveContinuity(
  { endpoint, sql, name, folder }: { endpoint: Endpoint; sql: Connection; name: string; folder: string },
  now: Identity,
  { identity, cursor, checkpoint, fingerprint }: Recorded,
): Promise<void> {
  // A shared publication is older than the slot, so it proves nothing. Its version is never that of one of ours.
  const { publication: version, sharedPublication } = fingerprint;
  // A new timeline has been shown to fork after the lake's position.
  if (now.startedAt === identity.startedAt || now.timeline !== identity.timeline) return;
  const [slot, publication] = [await readSlot(sql, name), await readPublication(sql, name)];
  // We proved it before, and were interrupted in the snapshot.
  if (publication?.checkpoint === checkpoint) return;
  // The slot remembers that we acknowledged the lake's last transaction.
  if (slot?.confirmed !== undefined && cursor.lastCommit && slot.confirmed > cursor.lastCommit.position) return;

  const gap = slotGap(slot, cursor.position);
  if (!gap) return repeatLastCommit(endpoint, sql, { name, publication: sharedPublication, folder, cursor });
  // A backup that needs no recovery is a copy of a stopped server, and would have the slot if it has our publication.
  if (now.recoveredAt === identity.recoveredAt && publication?.version === version) return;
  if (slot && !cursor.lastCommit && publication?.version === version) return;
  throw new ForeignSource(`${gap} and the server has restarted, as after a restore`);
}

async function repeatLastCommit(
  endpoint: Endpoint,
  sql: Connection,
  options: Pick<StreamOptions, 'name' | 'publication' | 'folder' | 'cursor'>,
): Promise<void> {
  try {
    const until = options.cursor.position;
    const stream = await ChangeStream.open(endpoint, sql, { ...options, tables: [], until, batchBytes: Infinity });
    await stream.next(Infinity, endpoint.signal).finally(() => stream.close());
    endpoint.signal.throwIfAborted();
  } catch (error) {
    throw error instanceof SnapshotNeeded ? new ForeignSource(`the server has restarted, and ${error.reason}`) : error;
  }
}
