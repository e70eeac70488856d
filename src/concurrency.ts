import PQueue from 'p-queue';

/** Each holds megabytes while it runs. */
const LARGE_AT_ONCE = 16;
/** A small request is nearly all latency. At 30 ms, this many keep a core busy. */
const SMALL_AT_ONCE = 64;
const SMALL_BYTES = 256e3;

/**
 * Maps with bounded concurrency, which is higher for items whose work is known to hold few bytes. It stops at the first
 * failure, but only settles once nothing is running.
 */
export async function mapConcurrently<Item, Result>(
  items: readonly Item[],
  work: (item: Item, index: number) => Promise<Result>,
  bytesOf: (item: Item) => number = () => Infinity,
): Promise<Result[]> {
  const large = new PQueue({ concurrency: LARGE_AT_ONCE });
  const small = new PQueue({ concurrency: SMALL_AT_ONCE });
  const queueOf = (item: Item): PQueue => (bytesOf(item) <= SMALL_BYTES ? small : large);
  try {
    return await Promise.all(items.map((item, index) => queueOf(item).add(() => work(item, index))));
  } finally {
    large.clear();
    small.clear();
    await Promise.all([large.onIdle(), small.onIdle()]);
  }
}

/** As `mapConcurrently`, for work that holds no file's content, such as listings and deletes. */
export function mapLightly<Item, Result>(
  items: readonly Item[],
  work: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  return mapConcurrently(items, work, () => 0);
}

/** Waits for both, so that neither outlives a failure of the other. If both fail, the first one's error counts. */
export async function both<First, Second>(first: Promise<First>, second: Promise<Second>): Promise<[First, Second]> {
  await Promise.allSettled([first, second]);
  return [await first, await second];
}
