/** The Shop workload: the demo's schema with N orders, N/10 customers and 50 states. A seed fixes every value. */
import type pg from 'pg';
import { shopSql } from '../src/demo/shop.js';

const STATES = 50;
const CITIES = 1000;
const MIX = { inserts: 50, updates: 40, deletes: 5, customerUpdates: 5 } as const;
export const CHANGES_PER_TRANSACTION = MIX.inserts + MIX.updates + MIX.deletes + MIX.customerUpdates;
const TRANSACTIONS_PER_REQUEST = 50;

export class ShopWorkload {
  readonly #customers: number;
  /** The ids of the orders that exist, so that every update and delete finds its row. */
  readonly #live: number[];
  #lastOrder: number;
  #randomState: number;

  constructor(
    readonly orders: number,
    readonly seed: number,
  ) {
    this.#customers = Math.floor(orders / 10);
    this.#live = Array.from({ length: orders }, (_, index) => index + 1);
    this.#lastOrder = orders;
    this.#randomState = seed;
  }

  async load(client: pg.Client): Promise<void> {
    const below = (bound: number, stream: number): string =>
      `(hashint4extended(id, ${this.seed * 4 + stream}) & 2147483647) % ${bound}`;
    await client.query(`
      ${shopSql('schema')}
      insert into customers
        select id, 'Customer ' || id, 'City ' || ${below(CITIES, 0)}, 'S' || ${below(STATES, 1)}
        from generate_series(1, ${this.#customers}) id;
      insert into orders
        select id, ${below(100_000, 2)} / 100.0, 1 + ${below(this.#customers, 3)}
        from generate_series(1, ${this.orders}) id`);
    await client.query('vacuum (freeze, analyze)');
  }

  /** Commits the transactions, and gives the number of rows that Postgres says they changed. */
  async change(client: pg.Client, transactions: number): Promise<number> {
    let changed = 0;
    for (let left = transactions; left > 0; left -= TRANSACTIONS_PER_REQUEST) {
      const request = Array.from({ length: Math.min(left, TRANSACTIONS_PER_REQUEST) }, () => this.#transaction());
      for (const { rowCount } of [await client.query(request.join('\n'))].flat()) changed += rowCount ?? 0;
    }
    return changed;
  }

  #transaction(): string {
    const updated = this.#distinctBelow(this.#live.length, MIX.updates).map((index) => this.#live[index]);
    const deleted = Array.from({ length: MIX.deletes }, () => this.#takeLiveOrder());
    const inserted = Array.from({ length: MIX.inserts }, () => ++this.#lastOrder);
    this.#live.push(...inserted);
    const newRows = inserted.map((id) => `(${id}, ${this.#below(100_000) / 100}, ${1 + this.#below(this.#customers)})`);
    const [mover, ...others] = this.#distinctBelow(this.#customers, MIX.customerUpdates).map((index) => index + 1);
    // Each update adds a step that is not zero, so none leaves its row as it was.
    return `begin;
      insert into orders values ${newRows.join()};
      update orders set order_value = round(order_value * 100 + ${this.#step(1000)}) / 100
        where order_id in (${updated.join()});
      delete from orders where order_id in (${deleted.join()});
      update customers set city = 'City ' || (substr(city, 6)::int + ${this.#step(CITIES)}) % ${CITIES}
        where customer_id in (${others.join()});
      update customers set state = 'S' || (substr(state, 2)::int + ${this.#step(STATES)}) % ${STATES}
        where customer_id = ${mover};
      commit;`;
  }

  #takeLiveOrder(): number {
    const index = this.#below(this.#live.length);
    const id = this.#live[index]!;
    this.#live[index] = this.#live.at(-1)!;
    this.#live.pop();
    return id;
  }

  #distinctBelow(bound: number, count: number): number[] {
    const chosen = new Set<number>();
    while (chosen.size < count) chosen.add(this.#below(bound));
    return [...chosen];
  }

  #step(bound: number): number {
    return 1 + this.#below(bound - 1);
  }

  /** A linear congruential generator, of which only the high bits are used. */
  #below(bound: number): number {
    this.#randomState = (Math.imul(this.#randomState, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#randomState / 2 ** 32) * bound);
  }
}
