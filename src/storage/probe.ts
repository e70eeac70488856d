import { randomUUID } from 'node:crypto';
import { LakejoinError } from '../errors.js';
import type { Store } from './store.js';

/**
 * Refuses a store that does not honour both conditions of `swap`: on it, two writers could each believe that they
 * hold the lease. Nobody else may use `key` meanwhile.
 */
export async function probeConditionalWrites(store: Store, key: string): Promise<void> {
  try {
    await probe(store, key);
  } catch (error) {
    await store.delete([key]).catch(() => undefined);
    throw error;
  }
  await store.delete([key]);
}

async function probe(store: Store, key: string): Promise<void> {
  // Judged by reading back: a write whose reply was lost lands, and its retry then reports a failed condition.
  const lands = async (expected: string | undefined): Promise<boolean> => {
    const body = Buffer.from(randomUUID());
    const version = await store.swap(key, body, expected);
    return version !== undefined || ((await store.get(key))?.body.equals(body) ?? false);
  };

  await store.put(key, Buffer.from(randomUUID()));
  const first = await store.get(key);
  if (!first) throw unfit(store, 'does not show an object that was just written');
  if (await lands(undefined)) throw unfit(store, 'ignores If-None-Match on writes');
  if (!(await lands(first.version))) throw unfit(store, 'refuses a write whose If-Match condition holds');
  if (await lands(first.version)) throw unfit(store, 'ignores If-Match on writes');
}

function unfit(store: Store, fault: string): LakejoinError {
  return new LakejoinError(
    'fatal',
    `The store at ${store.url} ${fault}, so it cannot keep two writers apart.`,
    'Use a store with conditional writes, such as Amazon S3 or a current MinIO, and no proxy that drops those headers.',
  );
}
