/** Where Spark writes a result, and how it gets here. */
import { randomUUID } from 'node:crypto';
import { join, posix } from 'node:path';
import { mapConcurrently } from '../../concurrency.js';
import { storageOf } from '../../config/tables.js';
import { LakejoinError, messageOf } from '../../errors.js';
import { FolderStore } from '../../storage/folder-store.js';
import type { Store } from '../../storage/store.js';
import type { Attempt } from '../attempt.js';
import { hadoopUrl } from './views.js';

/** For clocks that disagree, and for the download. */
const MARGIN_MS = 3_600_000;
const SUCCESS = '_SUCCESS';

/** Gives `write` the URL of an empty folder, and then gives the Parquet files there as local files. */
export async function receive(attempt: Attempt, write: (url: string) => Promise<void>): Promise<string[]> {
  const { config, store, job, folder, log } = attempt;
  const storage = storageOf(config);
  if (storage.kind === 'folder') {
    await write(hadoopUrl({ kind: 'folder', path: folder }, 'result'));
    return collect(new FolderStore(folder), 'result/', (key) => Promise.resolve(join(folder, key)));
  }
  // Other attempts may be running, here or elsewhere. Each folder's name says when its own must be over.
  const root = `.lakejoin/${config.name}.spark/`;
  const name = `${Date.now() + job.timeoutMs + MARGIN_MS}-${randomUUID()}`;
  try {
    await write(hadoopUrl(storage, root + name));
    return await collect(store, `${root}${name}/`, async (key, index) => {
      const file = join(folder, `${index}.parquet`);
      if (!(await store.download(key, file))) throw incomplete();
      return file;
    });
  } finally {
    await sweep(store, root, name).catch((error) =>
      log.warn({ cause: messageOf(error) }, "Spark's scratch files were left for a later run to delete"),
    );
  }
}

async function collect(
  store: Store,
  prefix: string,
  fetch: (key: string, index: number) => Promise<string>,
): Promise<string[]> {
  const keys = (await store.list(prefix, { shallow: true })).map(({ key }) => key);
  const parts = keys.filter((key) => /^[^._].*\.parquet$/.test(posix.basename(key)));
  // A sweep deletes this file first. So if it is still there, the listing was whole.
  if (parts.length === 0 || !(await store.get(prefix + SUCCESS))) throw incomplete();
  return mapConcurrently(parts, fetch);
}

/** Deletes this attempt's folder, and those of attempts that were killed. */
async function sweep(store: Store, root: string, own: string): Promise<void> {
  const keys = (await store.list(root, { folders: true }))
    .map(({ key }) => key)
    .filter((key) => key.startsWith(root + own) || parseInt(key.slice(root.length)) < Date.now());
  await store.delete(keys.filter((key) => key.endsWith(`/${SUCCESS}`)));
  await store.delete(keys, { folders: true });
}

function incomplete(): LakejoinError {
  const summary = 'spark-submit ended without leaving a whole result.';
  const remedy = 'Check that spark.submit waits for Spark to end, and that Spark and lakejoin reach the same storage.';
  return new LakejoinError('unavailable', summary, remedy, { summary });
}
