import PQueue from 'p-queue';

/** Enough requests in flight to hide a store's latency. */
const STORAGE_CONCURRENCY = 16;

/** Maps with bounded concurrency. It stops at the first failure, but only settles once nothing is running. */
export async function mapConcurrently<Item, Result>(
  items: readonly Item[],
  work: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  const queue = new PQueue({ concurrency: STORAGE_CONCURRENCY });
  try {
    return await Promise.all(items.map((item, index) => queue.add(() => work(item, index))));
  } finally {
    queue.clear();
    await queue.onIdle();
  }
}
