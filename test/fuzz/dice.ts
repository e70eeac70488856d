import fc from 'fast-check';

/**
 * Makes choices from a list of numbers. Zero, and the end of the list, mean the simplest choice, so a list with more
 * zeros makes a simpler thing.
 */
export class Dice {
  #used = 0;

  constructor(readonly rolls: readonly number[]) {}

  get used(): number {
    return this.#used;
  }

  below(limit: number): number {
    return (this.rolls[this.#used++] ?? 0) % limit;
  }

  chance(percent: number): boolean {
    return this.below(100) >= 100 - percent;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)]!;
  }

  /** Calls one of some makers, each as often as its weight says. */
  choose<Item>(...options: [weight: number, make: () => Item][]): Item {
    return this.pick(options.flatMap(([weight, make]) => Array<() => Item>(weight).fill(make)))();
  }

  several<Item>(least: number, most: number, make: (index: number) => Item): Item[] {
    return Array.from({ length: least + this.below(most - least + 1) }, (_, index) => make(index));
  }
}

export function rollsOf(seed: number, count: number): number[] {
  return fc.sample(fc.noBias(fc.nat(999_999)), { seed, numRuns: count });
}
