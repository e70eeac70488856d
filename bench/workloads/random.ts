/** A linear congruential generator, of which only the high bits are used. */
export class Random {
  #state: number;

  constructor(readonly seed: number) {
    this.#state = seed;
  }

  /** A higher `skew` favours lower numbers. */
  below(bound: number, skew = 1): number {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) ** skew * bound);
  }

  distinctBelow(bound: number, count: number, skew = 1): number[] {
    const chosen = new Set<number>();
    while (chosen.size < count) chosen.add(this.below(bound, skew));
    return [...chosen];
  }

  /** Never zero modulo the bound, so an update that adds it changes its row. */
  step(bound: number): number {
    return 1 + this.below(bound - 1);
  }

  /** SQL for a number that follows from the column `id`. Different streams are independent. */
  sqlBelow(bound: number, stream: number): string {
    return `((hashint4extended(id, ${this.seed * 32 + stream}) & 2147483647) % ${bound})::int`;
  }
}
