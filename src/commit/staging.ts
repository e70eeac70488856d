import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { mapConcurrently, mapLightly } from '../concurrency.js';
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
    );
  }
}

function stagingRoot(name: string): string {
  return `${controlPrefix(name)}staging/`;
}

/** Uploads files to where no reader looks. */
export async function stage(store: Store, name: string, epoch: number, { data, last }: CommitFiles): Promise<Pending> {
  const staging = `${stagingRoot(name)}${epoch}-${randomUUID()}/`;
  const upload = ({ file }: Upload, index: number): Promise<void> => store.upload(`${staging}${index}`, file);
  await mapConcurrently([...data, ...last], upload, ({ size }) => size ?? Infinity);
  return { staging, data: data.map(({ key }) => key), last: last.map(({ key }) => key) };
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
