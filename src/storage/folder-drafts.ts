import { randomUUID } from 'node:crypto';
import { rmdirSync } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ABSENT, ignoring, inFolder } from './disk.js';

const SUFFIX = '.lakejoin-drafts';
const DRAFT_NAME = /^([0-9a-f-]{36})?\.lakejoin-drafts$/;
const ABANDONED_AFTER_MS = 3600_000;

export function draftName(): string {
  return randomUUID() + SUFFIX;
}

/** Whether a listing must hide this name. */
export function isDraft(name: string): boolean {
  return DRAFT_NAME.test(name);
}

/** Where files are written before they get their names: apart from the tables, whose readers list whole folders. */
export class Drafts {
  readonly #folder: string;
  #sweptAt: number | undefined;

  constructor(root: string) {
    this.#folder = join(root, SUFFIX);
  }

  /** Has `create` make a file or folder, then `use` move it away. It is removed if either fails. */
  async with<Result>(create: (path: string) => Promise<void>, use: (path: string) => Promise<Result>): Promise<Result> {
    await this.#sweep();
    const path = join(this.#folder, draftName());
    try {
      await inFolder(this.#folder, () => create(path));
      return await use(path);
    } catch (error) {
      await rm(path, { recursive: true, force: true }).catch(() => undefined);
      throw error;
    }
  }

  /** Removes what killed writers left, which may hold rows that have since been erased. */
  async #sweep(): Promise<void> {
    const now = Date.now();
    if (this.#sweptAt !== undefined && now - this.#sweptAt < ABANDONED_AFTER_MS) return;
    this.#sweptAt = now;
    for (const name of (await ignoring(ABSENT, readdir(this.#folder))) ?? []) {
      const path = join(this.#folder, name);
      const stats = await ignoring(ABSENT, stat(path));
      if (stats && now - stats.mtimeMs > ABANDONED_AFTER_MS) await rm(path, { recursive: true, force: true });
    }
  }

  close(): void {
    if (this.#sweptAt === undefined) return;
    try {
      rmdirSync(this.#folder);
    } catch {
      // Another writer is using it, or has removed it.
    }
  }
}
