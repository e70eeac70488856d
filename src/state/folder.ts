import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DuckDBInstance } from '../packages/duckdb.js';
import { asResourceError } from '../duckdb/errors.js';
import { LakejoinError, messageOf } from '../errors.js';

const LOCK_FILE = 'lock.duckdb';
const ID_FILE = 'id';

/** A pipeline's local files, held by one process at a time. */
export class StateFolder {
  /** Emptied whenever the folder is taken. */
  readonly scratch: string;
  readonly outbox: string;
  readonly #lock: DuckDBInstance;

  private constructor(
    readonly path: string,
    /** Names this folder in the lease. */
    readonly id: string,
    lock: DuckDBInstance,
  ) {
    this.scratch = join(path, 'scratch');
    this.outbox = join(path, 'outbox');
    this.#lock = lock;
  }

  /** Undefined if another process holds it. */
  static async tryTake(path: string): Promise<StateFolder | undefined> {
    let lock: DuckDBInstance | undefined;
    try {
      await mkdir(path, { recursive: true, mode: 0o700 });
      lock = await tryLock(join(path, LOCK_FILE));
      if (!lock) return undefined;
      const idFile = join(path, ID_FILE);
      if (!(await readFile(idFile, 'utf8').catch(() => ''))) await writeFile(idFile, randomUUID());
      const folder = new StateFolder(path, await readFile(idFile, 'utf8'), lock);
      await rm(folder.scratch, { recursive: true, force: true });
      return folder;
    } catch (cause) {
      lock?.closeSync();
      const message = `The state folder ${path} cannot be used: ${messageOf(cause)}`;
      throw (
        asResourceError(cause) ?? new LakejoinError('fatal', message, 'Point `state` at a folder that you may write.')
      );
    }
  }

  static async holdsRows(path: string): Promise<boolean> {
    return (await dataFiles(path)).length > 0;
  }

  /** Only while no database is open in it. */
  async dropRows(): Promise<void> {
    for (const name of await dataFiles(this.path)) await rm(join(this.path, name), { recursive: true, force: true });
  }

  async release(): Promise<void> {
    await rm(this.scratch, { recursive: true, force: true }).finally(() => this.#lock.closeSync());
  }
}

/** Sorted, so that a database comes before its log. */
async function dataFiles(path: string): Promise<string[]> {
  const names = await readdir(path).catch(() => []);
  return names.filter((name) => /^(outbox$|(state|next)\.duckdb)/.test(name)).sort();
}

/** Node has no file locks, but DuckDB takes one on its file, which the system frees when the process dies. */
async function tryLock(file: string, isRetry = false): Promise<DuckDBInstance | undefined> {
  try {
    return await DuckDBInstance.create(file, { threads: '1' });
  } catch (error) {
    if (/Could not set lock/.test(messageOf(error))) return undefined;
    if (isRetry) throw error;
    await rm(file, { force: true });
    return tryLock(file, true);
  }
}
