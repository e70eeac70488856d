import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { asResourceError } from '../duckdb/errors.js';
import { LakejoinError, messageOf } from '../errors.js';
import { tryLock, type Unlock } from './lock.js';

const ID_FILE = 'id';

/** A pipeline's local files, held by one writer at a time. */
export class StateFolder {
  /** Emptied whenever the folder is taken. */
  readonly scratch: string;
  readonly outbox: string;
  readonly #unlock: Unlock;

  private constructor(
    readonly path: string,
    /** Names this folder in the lease. */
    readonly id: string,
    unlock: Unlock,
  ) {
    this.scratch = join(path, 'scratch');
    this.outbox = join(path, 'outbox');
    this.#unlock = unlock;
  }

  /** Undefined if it is held, by this process or another. */
  static async tryTake(path: string): Promise<StateFolder | undefined> {
    let unlock: Unlock | undefined;
    try {
      await mkdir(path, { recursive: true, mode: 0o700 });
      unlock = await tryLock(path);
      if (!unlock) return undefined;
      const idFile = join(path, ID_FILE);
      if (!(await readFile(idFile, 'utf8').catch(() => ''))) await writeFile(idFile, randomUUID());
      const folder = new StateFolder(path, await readFile(idFile, 'utf8'), unlock);
      await rm(folder.scratch, { recursive: true, force: true });
      return folder;
    } catch (cause) {
      unlock?.();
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
    await rm(this.scratch, { recursive: true, force: true }).finally(this.#unlock);
  }
}

/** Sorted, so that a database comes before its log. */
async function dataFiles(path: string): Promise<string[]> {
  const names = await readdir(path).catch(() => []);
  return names.filter((name) => /^(outbox$|(state|next)\.duckdb)/.test(name)).sort();
}
