import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { mapLightly, WorkQueue } from '../concurrency.js';
import { LakejoinError } from '../errors.js';
import type { Store } from '../storage/store.js';
import { controlPrefix, type Pending } from './head.js';

export interface Upload {
  readonly key: string;
  readonly file: string;
  readonly size?: number;
}

/** The local files of a commit. Readers must not find one of `last` before they can find all of `data`. */
export interface CommitFiles {
  readonly data: readonly Upload[];
  readonly last: readonly Upload[];
}

/** Someone else has deleted a decided file, from staging or from its table. */
export class StagedFileLost extends LakejoinError {
  constructor(store: Store, key: string) {
    super(
      'fatal',
      `The staged copy of ${key} was deleted before it was published.`,
      `Make sure that nothing else deletes under ${store.url}/.lakejoin/. Then delete the tables' folders and run again.`,
      { summary: 'A staged file was deleted before it was published.' },
    );
  }
}

function stagingRoot(name: string): string {
  return `${controlPrefix(name)}staging/`;
}

/** Uploads one commit's files to where no reader looks. What is never decided is left for `sweepStaging`. */
export class Staging {
  readonly #store: Store;
  readonly #prefix: string;
  readonly #queue = new WorkQueue();
  /** By key, in the order of their numbers. */
  readonly #uploads = new Map<string, Promise<void>>();

  constructor(store: Store, name: string, epoch: number) {
    this.#store = store;
    this.#prefix = `${stagingRoot(name)}${epoch}-${randomUUID()}/`;
  }

  /** Starts on a finished file that the commit is sure to have among its `data`, while others are being written. */
  add({ key, file, size }: Upload): void {
    if (this.#uploads.has(key)) return;
    const staged = `${this.#prefix}${this.#uploads.size}`;
    const upload = this.#queue.add(() => this.#store.upload(staged, file), size);
    // `complete` reports it.
    upload.catch(() => undefined);
    this.#uploads.set(key, upload);
  }

  async complete({ data, last }: CommitFiles): Promise<Pending> {
    for (const upload of data) this.add(upload);
    const keys = [...this.#uploads.keys()];
    for (const upload of last) this.add(upload);
    await Promise.all(this.#uploads.values()).finally(() => this.stop());
    return { staging: this.#prefix, data: keys, last: last.map(({ key }) => key) };
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }
}

/**
 * Copies decided files into place, however often it was tried before. Staging is deleted at the end, so that a paused
 * writer's late copy finds no source and cannot bring back a file that has been cleaned since.
 */
export async function publish(store: Store, { staging, data, last }: Pending): Promise<void> {
  const listings = new Map<string, Promise<Set<string>>>();
  const isInPlace = async (key: string): Promise<boolean> => {
    const folder = `${posix.dirname(key)}/`;
    const list = async (): Promise<Set<string>> =>
      new Set((await store.list(folder, { shallow: true })).map(({ key }) => key));
    if (!listings.has(folder)) listings.set(folder, list());
    return (await listings.get(folder)!).has(key);
  };
  const place = async (key: string, index: number): Promise<void> => {
    if ((await store.copy(`${staging}${index}`, key)) || (await isInPlace(key))) return;
    throw new StagedFileLost(store, key);
  };
  await mapLightly(data, place);
  await mapLightly(last, (key, index) => place(key, data.length + index));
  await store.delete([...data, ...last].map((_, index) => `${staging}${index}`));
}

/** Deletes what earlier writers staged but never decided. A paused caller cannot harm its successor's files. */
export async function sweepStaging(store: Store, name: string, epoch: number): Promise<void> {
  const root = stagingRoot(name);
  const keys = (await store.list(root)).map(({ key }) => key);
  await store.delete(keys.filter((key) => parseInt(key.slice(root.length), 10) < epoch));
}
