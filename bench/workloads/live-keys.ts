import type { Random } from './random.js';

export const INSERTS_PER_TRANSACTION = 50;

/** The numbers of the rows that exist, so that every update and delete finds its row. Later rows come later. */
export class LiveKeys {
  /** Place `i` holds `i + 1` unless it is listed here, so memory grows with the changes and not with the table. */
  readonly #changed = new Map<number, number>();
  #count: number;
  #highest: number;

  constructor(
    count: number,
    readonly random: Random,
  ) {
    this.#count = this.#highest = count;
  }

  /** The keys of one transaction's 40 updates, 5 deletes and 50 inserts. A `skew` above 1 favours recent rows. */
  next(skew = 1): Record<'updated' | 'deleted' | 'inserted', number[]> {
    return {
      updated: this.random.distinctBelow(this.#count, 40, skew).map((age) => this.#at(this.#count - 1 - age)),
      deleted: Array.from({ length: 5 }, () => this.#remove(this.random.below(this.#count))),
      inserted: Array.from({ length: INSERTS_PER_TRANSACTION }, () => this.#add()),
    };
  }

  #at(place: number): number {
    return this.#changed.get(place) ?? place + 1;
  }

  #remove(place: number): number {
    const key = this.#at(place);
    this.#changed.set(place, this.#at(--this.#count));
    return key;
  }

  #add(): number {
    this.#changed.set(this.#count++, ++this.#highest);
    return this.#highest;
  }
}
