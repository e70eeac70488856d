import PQueue from 'p-queue';

/** Each holds megabytes while it runs. */
const LARGE_AT_ONCE = 16;
/** A small request is nearly all latency. At 30 ms, this many keep a core busy. */
const SMALL_AT_ONCE = 64;
const SMALL_BYTES = 256e3;

/** Runs work with bounded concurrency, which is higher for work that is known to hold few bytes. */
export class WorkQueue {
  readonly #large = new PQueue({ concurrency: LARGE_AT_ONCE });
  readonly #small = new PQueue({ concurrency: SMALL_AT_ONCE });

  add<Result>(work: () => Promise<Result>, bytes = Infinity): Promise<Result> {
    return (bytes <= SMALL_BYTES ? this.#small : this.#large).add(work);
  }

  /** Drops what has not started, which then never settles, and waits for the rest. */
  async stop(): Promise<void> {
    this.#large.clear();
    this.#small.clear();
    await Promise.all([this.#large.onIdle(), this.#small.onIdle()]);
  }
}

/** Maps in a `WorkQueue`. It stops at the first failure, but only settles once nothing is running. */
export function mapConcurrently<Item, Result>(
  items: readonly Item[],
  work: (item: Item, index: number) => Promise<Result>,
  bytesOf?: (item: Item) => number,
): Promise<Result[]> {
  const queue = new WorkQueue();
  const results = items.map((item, index) => queue.add(() => work(item, index), bytesOf?.(item)));
  return Promise.all(results).finally(() => queue.stop());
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
