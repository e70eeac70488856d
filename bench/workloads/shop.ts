import type pg from 'pg';
import { SHOP_TABLE, shopSql } from '../../src/demo/shop.js';
import { LiveKeys } from './live-keys.js';
import { Random } from './random.js';
import type { Table, Workload } from './workload.js';

const STATES = 50;
const CITIES = 1000;

/** The demo's schema with N orders, N/10 customers and 50 states. */
export class Shop implements Workload {
  readonly table: Table = {
    name: SHOP_TABLE,
    query: shopSql(SHOP_TABLE),
    key: ['order_id'],
    partitionBy: ['customer_state'],
  };
  protected readonly random: Random;
  protected readonly customers: number;
  readonly #keys: LiveKeys;

  constructor(
    readonly orders: number,
    seed: number,
  ) {
    this.random = new Random(seed);
    this.customers = Math.ceil(orders / 10);
    this.#keys = new LiveKeys(orders, this.random);
  }

  async load(client: pg.Client): Promise<void> {
    await client.query(`${shopSql('schema')} ${this.customerRows(this.customers)} ${this.orderRows()}`);
  }

  transaction(): string {
    const { random, customers } = this;
    const { updated, deleted, inserted } = this.#keys.next();
    const newRows = inserted.map((id) => `(${id}, ${random.below(100_000) / 100}, ${1 + random.below(customers)})`);
    const [mover, ...others] = random.distinctBelow(customers, 5).map((index) => index + 1);
    return `begin;
      insert into orders values ${newRows.join()};
      update orders set order_value = round(order_value * 100 + ${random.step(1000)}) / 100
        where order_id in (${updated.join()});
      delete from orders where order_id in (${deleted.join()});
      update customers set city = 'City ' || (substr(city, 6)::int + ${random.step(CITIES)}) % ${CITIES}
        where customer_id in (${others.join()});
      ${this.move(mover!)}
      commit;`;
  }

  protected customerRows(count: number, name = "'Customer ' || id"): string {
    return `insert into customers
      select id, ${name}, 'City ' || ${this.random.sqlBelow(CITIES, 0)}, 'S' || ${this.random.sqlBelow(STATES, 1)}
      from generate_series(1, ${count}) id;`;
  }

  protected orderRows(customer = `1 + ${this.random.sqlBelow(this.customers, 3)}`): string {
    return `insert into orders
      select id, ${this.random.sqlBelow(100_000, 2)} / 100.0, ${customer} from generate_series(1, ${this.orders}) id;`;
  }

  protected move(customer: number): string {
    return `update customers set state = 'S' || (substr(state, 2)::int + ${this.random.step(STATES)}) % ${STATES}
      where customer_id = ${customer};`;
  }
}

/** Shop's data and changes, summed by city. It sums decimals, on which all engines agree exactly. */
export class Rollup extends Shop {
  override readonly table: Table = {
    name: 'sales_by_city',
    query: `
      select c.state as customer_state, c.city as customer_city, count(*) as order_count,
             cast(sum(cast(o.order_value as decimal(12, 2))) as decimal(20, 2)) as revenue
      from orders o join customers c using (customer_id)
      group by c.state, c.city`,
    key: ['customer_state', 'customer_city'],
    partitionBy: ['customer_state'],
  };
}
