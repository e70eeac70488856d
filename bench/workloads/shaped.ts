import type pg from 'pg';
import { LiveKeys } from './live-keys.js';
import { Random } from './random.js';
import type { Table, Workload } from './workload.js';

const CITIES = 1000;

/** For each type of key, its columns: a suffix of the name, and the SQL that makes the value from a row's number. */
const KEYS = {
  integer: (id) => ({ id }),
  bigint: (id) => ({ id: `${id} * 10000000000` }),
  text: (id) => ({ id: `'key-' || md5(${id}::text)` }),
  uuid: (id) => ({ id: `md5(${id}::text)::uuid` }),
  composite: (id) => ({ region: `'R' || ${id} % 16`, id: `${id} / 16` }),
} satisfies Record<string, (id: string) => Record<string, string>>;

/** How a workload differs from Shop. */
export interface Shape {
  readonly key?: keyof typeof KEYS;
  readonly partitions?: number;
  /** The orders are spread over this many source tables, each with a table in the lake. */
  readonly tables?: number;
  readonly commitsEachRow?: boolean;
}

/** Shop's join and mix of changes, in another shape. */
export class Shaped implements Workload {
  readonly table: Table;
  readonly siblings: readonly Table[];
  readonly #shape: Required<Shape>;
  readonly #random: Random;
  readonly #customers: number;
  readonly #ordersPerTable: number;
  readonly #keys: readonly LiveKeys[];

  constructor(orders: number, seed: number, shape: Shape) {
    this.#shape = { key: 'integer', partitions: 50, tables: 1, commitsEachRow: false, ...shape };
    this.#random = new Random(seed);
    this.#customers = Math.ceil(orders / 10);
    this.#ordersPerTable = Math.max(Math.ceil(orders / this.#shape.tables), 100);
    this.#keys = Array.from({ length: this.#shape.tables }, () => new LiveKeys(this.#ordersPerTable, this.#random));
    const [first, ...others] = this.#keys.map((_, index) => ({
      name: `enriched_orders_${index}`,
      query: `
        select ${this.#key('order')}, c.name as customer_name, c.city as customer_city,
               c.state as customer_state, o.order_value as price
        from orders_${index} o join customers c using (${this.#key('customer')})`,
      key: this.#key('order').split(','),
      partitionBy: ['customer_state'],
    }));
    [this.table, this.siblings] = [first!, others];
  }

  async load(client: pg.Client): Promise<void> {
    const random = this.#random;
    await client.query(`
      create table customers (${this.#key('customer')}, name, city, state) as
      select ${this.#keyOf('id')}, 'Customer ' || id, 'City ' || ${random.sqlBelow(CITIES, 0)},
             'S' || ${random.sqlBelow(this.#shape.partitions, 1)}
      from generate_series(1, ${this.#customers}) id;
      alter table customers add primary key (${this.#key('customer')})`);
    for (const index of this.#keys.keys()) {
      await client.query(`
        create table orders_${index} (${this.#key('order')}, order_value, ${this.#key('customer')}) as
        select ${this.#orderRow(index)} from generate_series(1, ${this.#ordersPerTable}) id;
        alter table orders_${index} add primary key (${this.#key('order')})`);
    }
  }

  /** With `commitsEachRow`, a hundred transactions. */
  transaction(): string {
    const { partitions, tables, commitsEachRow } = this.#shape;
    const random = this.#random;
    const index = random.below(tables);
    const { updated, deleted, inserted } = this.#keys[index]!.next();
    const customers = random.distinctBelow(this.#customers, 5).map((number) => number + 1);
    const each = (numbers: number[], sql: (source: string) => string): string[] =>
      (commitsEachRow ? numbers : [numbers.join()]).map((list) => sql(`unnest('{${list}}'::int[]) id`));
    const where = (name: string, source: string): string =>
      `where (${this.#key(name)}) in (select ${this.#keyOf('id')} from ${source})`;
    const city = `'City ' || (substr(city, 6)::int + ${random.step(CITIES)}) % ${CITIES}`;
    const state = `'S' || (substr(state, 2)::int + ${random.step(partitions)}) % ${partitions}`;
    const orders = `orders_${index}`;
    const statements = [
      ...each(inserted, (ids) => `insert into ${orders} select ${this.#orderRow(index)} from ${ids}`),
      ...each(updated, (ids) => `update ${orders} set order_value = order_value + 1 ${where('order', ids)}`),
      ...each(deleted, (ids) => `delete from ${orders} ${where('order', ids)}`),
      ...each(customers.slice(1), (ids) => `update customers set city = ${city} ${where('customer', ids)}`),
      ...each(customers.slice(0, 1), (ids) => `update customers set state = ${state} ${where('customer', ids)}`),
    ];
    return `begin; ${statements.join(commitsEachRow ? '; commit; begin; ' : '; ')}; commit;`;
  }

  /** The select list of the order with the number `id`. No two tables have the same rows. */
  #orderRow(table: number): string {
    const value = `${table * 1000} + ${this.#random.sqlBelow(100_000, 2)}::float8 / 100`;
    const customer = `(1 + (${this.#random.sqlBelow(this.#customers, 3)} + ${table}) % ${this.#customers})`;
    return `${this.#keyOf('id')}, ${value}, ${this.#keyOf(customer)}`;
  }

  #key(entity: string): string {
    return Object.keys(KEYS[this.#shape.key](''))
      .map((suffix) => `${entity}_${suffix}`)
      .join();
  }

  #keyOf(number: string): string {
    return Object.values(KEYS[this.#shape.key](number)).join();
  }
}
