import { BlockedAt } from '../kafka/errors.js';
import { lagOf, type Offsets } from '../kafka/topics.js';
import type { StreamActivity } from './activity.js';

/** Keeps a stream's phase and lag true to its committed offsets. */
export class Progress {
  readonly #committed = new Map<number, bigint>();
  readonly #ends = new Map<number, bigint>();

  constructor(private readonly activity: StreamActivity) {}

  /** At the start of a share of the topic. */
  begin(committed: Offsets, ends: Offsets): void {
    this.#committed.clear();
    this.#ends.clear();
    this.activity.partitions = [...committed.keys()].sort((a, b) => a - b);
    this.#record(committed, ends);
    // With work waiting, only a commit shows that a failure has passed.
    const { error, lag } = this.activity;
    if (!error || lag === 0 || error instanceof BlockedAt) this.#recover();
  }

  commit(committed: Offsets, ends: Offsets): void {
    this.activity.commits++;
    this.activity.lastCommitAt = Date.now();
    this.#record(committed, ends);
    this.#recover();
  }

  see(ends: Offsets): void {
    this.#record(new Map(), ends);
  }

  #record(committed: Offsets, ends: Offsets): void {
    for (const entry of committed) this.#committed.set(...entry);
    for (const [partition, end] of ends) if (end > (this.#ends.get(partition) ?? 0n)) this.#ends.set(partition, end);
    this.activity.lag = lagOf(this.#committed, this.#ends);
  }

  /** Other partitions may advance while one stays blocked. */
  #recover(): void {
    const { activity } = this;
    const place = activity.error instanceof BlockedAt ? activity.error.place : undefined;
    if (place && this.#committed.get(place.partition) === place.offset) return;
    activity.error = undefined;
    activity.phase = this.#committed.size > 0 ? 'streaming' : 'standby';
  }
}
