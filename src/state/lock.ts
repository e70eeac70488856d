import { closeSync, fstatSync, openSync, readdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../errors.js';
import { DuckDBInstance } from '../packages/duckdb.js';

const LOCK_FILE = 'lock.duckdb';

export type Unlock = () => void;

/** The descriptors of the folders that this module holds. */
const held = new Set<number>();

/** Locks a folder against other processes and within this one. Undefined if it is held. A holder's death frees it. */
export async function tryLock(folder: string): Promise<Unlock | undefined> {
  const leave = tryEnter(folder);
  if (!leave) return undefined;
  let file: DuckDBInstance | undefined;
  try {
    file = await tryLockFile(join(folder, LOCK_FILE));
  } finally {
    if (!file) leave();
  }
  if (!file) return undefined;
  return () => {
    file.closeSync();
    leave();
  };
}

/** Node has no file locks, but DuckDB takes one on its file. */
async function tryLockFile(file: string, isRetry = false): Promise<DuckDBInstance | undefined> {
  try {
    return await DuckDBInstance.create(file, { threads: '1' });
  } catch (error) {
    if (/Could not set lock/.test(messageOf(error))) return undefined;
    if (isRetry) throw error;
    await rm(file, { force: true });
    return tryLockFile(file, true);
  }
}

/**
 * That lock belongs to the process: a second taker within it would succeed, and free it for both on closing the file.
 * So a holder also keeps a marker open, and a taker looks for it among the process's descriptors, which are the same for
 * every thread, every copy of this module and every path to the folder. Two threads that come at once may both give way.
 */
function tryEnter(folder: string): Unlock | undefined {
  const own = openSync(join(folder, 'lock.marker'), 'a');
  const marker = fileOf(own);
  if (openDescriptors().some((other) => other !== own && fileOf(other) === marker)) return void closeSync(own);
  held.add(own);
  return () => {
    held.delete(own);
    closeSync(own);
  };
}

function openDescriptors(): number[] {
  try {
    return [...held, ...readdirSync('/dev/fd').map(Number)];
  } catch {
    return [...held];
  }
}

/** Undefined if the descriptor has been closed meanwhile. */
function fileOf(descriptor: number): string | undefined {
  try {
    const { dev, ino } = fstatSync(descriptor, { bigint: true });
    return `${dev}:${ino}`;
  } catch {
    return undefined;
  }
}
