import type pg from 'pg';
import { LiveKeys } from './live-keys.js';
import { Random } from './random.js';
import type { Table, Workload } from './workload.js';

const COUNTRIES = 50;
const MANAGERS = 200;
/** Three quarters of the updates hit the newest tenth of the rows. */
const SKEW = 8;

const SCHEMA = `
  create table managers (manager_id uuid primary key, manager_name text, team text);
  create table accounts (
    account_id uuid primary key, account_name text, email text, country text, signed_up_at timestamptz, manager_id uuid);
  create table products (
    product_id uuid primary key, product_name text, category text, list_price numeric(12, 2), specs jsonb);
  create table purchases (
    purchase_id uuid primary key, account_id uuid, product_id uuid, status text, channel text, currency text, note text,
    quantity int, unit_price numeric(12, 2), discount numeric(12, 2), tax numeric(12, 2),
    created_at timestamptz, updated_at timestamptz, shipped_at timestamptz, attributes jsonb);`;

/** N purchases, N/10 accounts, N/20 products and 200 managers, all with uuid keys, joined into 25 columns. */
export class Wide implements Workload {
  readonly table: Table = {
    name: 'purchase_facts',
    query: `
      select p.purchase_id, p.account_id, p.product_id, p.status, p.channel, p.currency, p.note, p.quantity,
             p.unit_price, p.discount, p.tax, p.created_at, p.updated_at, p.shipped_at, p.attributes,
             a.account_name, a.email, a.country, a.signed_up_at,
             d.product_name, d.category, d.list_price, d.specs, m.manager_name, m.team
      from purchases p
      join accounts a on a.account_id = p.account_id
      left join products d on d.product_id = p.product_id
      left join managers m on m.manager_id = a.manager_id`,
    key: ['purchase_id'],
    partitionBy: ['country'],
  };
  readonly #random: Random;
  readonly #keys: LiveKeys;
  readonly #accounts: number;
  readonly #products: number;

  constructor(
    readonly purchases: number,
    seed: number,
  ) {
    this.#random = new Random(seed);
    this.#keys = new LiveKeys(purchases, this.#random);
    this.#accounts = Math.ceil(purchases / 10);
    this.#products = Math.ceil(purchases / 20);
  }

  async load(client: pg.Client): Promise<void> {
    const below = (bound: number, stream: number): string => this.#random.sqlBelow(bound, stream);
    await client.query(`
      ${SCHEMA}
      insert into managers
        select ${this.#uuid('manager')}, 'Manager ' || id, 'Team ' || id % 20 from generate_series(1, ${MANAGERS}) id;
      insert into accounts
        select ${this.#uuid('account')}, 'Account ' || id, 'user' || id || '@example.com', 'C' || ${below(COUNTRIES, 0)},
               ${secondsIn(below(3e7, 1))}, ${this.#optionalReference('manager', MANAGERS, 2)}
        from generate_series(1, ${this.#accounts}) id;
      insert into products
        select ${this.#uuid('product')}, 'Product ' || id, 'Category ' || ${below(100, 4)}, ${below(100_000, 5)} / 100.0,
               jsonb_build_object('grams', ${below(5000, 6)}, 'colour', 'colour ' || id % 12)
        from generate_series(1, ${this.#products}) id;
      ${this.#insertPurchases(1, this.purchases)}`);
  }

  transaction(): string {
    const random = this.#random;
    const { updated, deleted, inserted } = this.#keys.next(SKEW);
    const [mover, ...others] = random.distinctBelow(this.#accounts, 4).map((index) => index + 1);
    const among = (kind: string, ids: readonly number[]): string =>
      `${kind}_id in (${ids.map((id) => this.#uuid(kind, String(id))).join()})`;
    return `begin;
      ${this.#insertPurchases(inserted[0]!, inserted.at(-1)!)}
      update purchases set status = 'shipped', shipped_at = updated_at, updated_at = updated_at + interval '1 minute',
          attributes = attributes || '{"revision": ${random.below(1000)}}'
        where ${among('purchase', updated)};
      delete from purchases where ${among('purchase', deleted)};
      update accounts set email = 'x' || left(email, 40) where ${among('account', others)};
      update accounts set country = 'C' || (substr(country, 2)::int + ${random.step(COUNTRIES)}) % ${COUNTRIES}
        where ${among('account', [mover!])};
      update products set list_price = list_price + 0.01 where ${among('product', [1 + random.below(this.#products)])};
      commit;`;
  }

  #insertPurchases(first: number, last: number): string {
    const below = (bound: number, stream: number): string => this.#random.sqlBelow(bound, stream);
    const created = secondsIn(`id + ${below(1e6, 7)} / 1e6`);
    return `insert into purchases
      select ${this.#uuid('purchase')}, ${this.#uuid('account', `1 + ${below(this.#accounts, 8)}`)},
             ${this.#optionalReference('product', this.#products, 9)}, 'placed',
             (array['web', 'app', 'store'])[1 + ${below(3, 11)}], (array['USD', 'EUR', 'JPY'])[1 + ${below(3, 12)}],
             'Leave at the door, code ' || md5(id::text), 1 + ${below(9, 13)}, ${below(100_000, 14)} / 100.0,
             ${below(2000, 15)} / 100.0, ${below(9000, 16)} / 100.0, ${created}, ${created}, null,
             jsonb_build_object('gift', id % 7 = 0, 'campaign', 'campaign ' || ${below(500, 17)}, 'tags', '["a", "b"]'::jsonb)
      from generate_series(${first}, ${last}) id;`;
  }

  #uuid(kind: string, number = 'id'): string {
    return `md5('${kind} ${this.#random.seed} ' || (${number})::text)::uuid`;
  }

  /** Null in a tenth of the rows. It takes two streams. */
  #optionalReference(kind: string, count: number, stream: number): string {
    const number = `1 + ${this.#random.sqlBelow(count, stream)}`;
    return `case when ${this.#random.sqlBelow(10, stream + 1)} > 0 then ${this.#uuid(kind, number)} end`;
  }
}

function secondsIn(seconds: string): string {
  return `timestamptz '2024-01-01 00:00Z' + (${seconds}) * interval '1 second'`;
}
