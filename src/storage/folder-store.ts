import { createHash } from 'node:crypto';
import { constants, type Dirent } from 'node:fs';
import { copyFile, link, mkdir, readdir, readFile, rename, rmdir, stat, unlink, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { ABSENT, flush, ignoring, inFolder, onDisk, succeeds } from './disk.js';
import { draftName, Drafts, isDraft } from './folder-drafts.js';
import { replaceUnderLock } from './folder-lock.js';
import { checkedKey, checkedPrefix, sortedByKey, sortsAfter } from './keys.js';
import type { ListedObject, ListOptions, Store, StoredObject } from './store.js';

/** Objects as files under one folder, on one file system with hard links and atomic renames. */
export class FolderStore implements Store {
  readonly url: string;
  readonly #drafts: Drafts;

  constructor(root: string) {
    this.url = resolve(root);
    this.#drafts = new Drafts(this.url);
  }

  get(key: string): Promise<StoredObject | undefined> {
    return this.#at('read', key, async (path) => {
      const body = await ignoring([...ABSENT, 'EISDIR'], readFile(path));
      return body && { body, version: versionOf(body) };
    });
  }

  download(key: string, file: string): Promise<boolean> {
    return this.#at('read', key, (path) => unlessAbsent(path, () => clone(path, file)));
  }

  put(key: string, body: Buffer): Promise<void> {
    return this.#write(key, (draft) => writeFile(draft, body));
  }

  upload(key: string, file: string): Promise<void> {
    return this.#write(key, (draft) => clone(file, draft));
  }

  swap(key: string, body: Buffer, expected: string | undefined): Promise<string | undefined> {
    const isExpected = async (): Promise<boolean> => (await this.get(key))?.version === expected;
    return this.#at('write', key, async (path) => {
      // A writer that was paused long enough to be fenced starts again.
      while (await isExpected()) {
        const outcome = await this.#drafts.with(mkdir, async (folder) => {
          const draft = join(folder, draftName());
          await writeFile(draft, body);
          await flush(draft);
          return replaceUnderLock(draft, path, isExpected);
        });
        if (outcome !== 'replaced') continue;
        await flushName(path);
        return versionOf(body);
      }
      return undefined;
    });
  }

  copy(from: string, to: string): Promise<boolean> {
    return this.#at('write', to, async (target) => {
      const source = this.#path(from);
      const linkSource = (): Promise<boolean> => unlessAbsent(source, () => ignoring(['EEXIST'], link(source, target)));
      const linked = await inFolder(dirname(target), linkSource);
      const inodeOf = async (path: string): Promise<bigint | undefined> =>
        (await ignoring(ABSENT, stat(path, { bigint: true })))?.ino;
      const [wanted, found] = [await inodeOf(source), await inodeOf(target)];
      if (wanted && found && wanted !== found) await this.#write(to, (draft) => link(source, draft));
      if (linked) await flushName(target);
      return linked;
    });
  }

  list(prefix: string, options: ListOptions = {}): Promise<ListedObject[]> {
    return onDisk(`list ${join(this.url, prefix)}`, async () =>
      sortedByKey(await this.#walk(checkedPrefix(prefix), options)),
    );
  }

  delete(keys: readonly string[]): Promise<void> {
    return onDisk(`delete from ${this.url}`, async () => {
      const paths = keys.map((key) => this.#path(key));
      await Promise.all(paths.map((path) => ignoring(ABSENT, unlink(path))));
      const survivors = new Set<string>();
      for (const folder of new Set(paths.map(dirname))) survivors.add(await this.#removeWhileEmpty(folder));
      for (const folder of survivors) await ignoring(ABSENT, flush(folder));
    });
  }

  close(): void {
    this.#drafts.close();
  }

  #path(key: string): string {
    return join(this.url, checkedKey(key));
  }

  #at<Result>(verb: string, key: string, work: (path: string) => Promise<Result>): Promise<Result> {
    return onDisk(`${verb} ${join(this.url, key)}`, () => work(this.#path(key)));
  }

  #write(key: string, fill: (draft: string) => Promise<void>): Promise<void> {
    return this.#at('write', key, (path) =>
      this.#drafts.with(fill, async (draft) => {
        await flush(draft);
        await inFolder(dirname(path), () => rename(draft, path));
        await flushName(path);
      }),
    );
  }

  async #walk(prefix: string, options: ListOptions): Promise<ListedObject[]> {
    const visit = async (entry: Dirent): Promise<ListedObject[]> => {
      const key = prefix + entry.name;
      if (entry.isDirectory()) return options.shallow ? [] : this.#walk(`${key}/`, options);
      if (options.after !== undefined && !sortsAfter(key, options.after)) return [];
      const stats = await ignoring(ABSENT, stat(join(this.url, key)));
      return stats?.isFile() ? [{ key, size: stats.size, modified: Math.floor(stats.mtimeMs) }] : [];
    };
    const entries = (await ignoring(ABSENT, readdir(join(this.url, prefix), { withFileTypes: true }))) ?? [];
    return (await Promise.all(entries.filter((entry) => !isDraft(entry.name)).map(visit))).flat();
  }

  /** Gives the innermost folder that stays. `rmdir` refuses a folder in which a writer has put something. */
  async #removeWhileEmpty(folder: string): Promise<string> {
    const kept = ['ENOTEMPTY', 'EEXIST', 'ENOTDIR', 'EBUSY'];
    while (folder !== this.url && (await succeeds(kept, ignoring(['ENOENT'], rmdir(folder))))) folder = dirname(folder);
    return folder;
  }
}

function versionOf(body: Buffer): string {
  return createHash('sha256').update(body).digest('hex');
}

function clone(source: string, target: string): Promise<void> {
  return copyFile(source, target, constants.COPYFILE_FICLONE);
}

/** The folder is gone only if the file has already been deleted again. */
async function flushName(path: string): Promise<void> {
  await ignoring(ABSENT, flush(dirname(path)));
}

/** Tells a missing source from a missing target folder, which fail with the same code. */
async function unlessAbsent(source: string, work: () => Promise<unknown>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    if ((await ignoring(ABSENT, stat(source)))?.isFile()) throw error;
    return false;
  }
}
