import type pg from 'pg';

const STATES = ["'WA'", "'OR'", "'CA'", 'null', "''", "'a/b=c'", "'Zürich 😀'", "'50%'"];
const NAMES = [
  "'Ann'",
  'null',
  "''",
  "e'tab\\there'",
  "e'two\\nlines\\r'",
  "'back\\slash'",
  "'\\N'",
  "'\\U'",
  '\'"quoted", too\'',
];

/** Whole numbers below a bound, fixed by the seed. */
export function seededRandom(seed: number): (bound: number) => number {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

/** Random transactions on the shop's tables, over few enough keys that they keep meeting. */
export function shopTransactions(seed: number, customers = 40, orders = 400): () => string {
  const below = seededRandom(seed);
  const pick = (values: readonly string[]) => values[below(values.length)];
  const customer = () => 1 + below(customers);
  const order = () => 1 + below(orders);
  const changeKey = (table: string, key: string, from: number, to: number) =>
    `update ${table} set ${key} = ${to} where ${key} = ${from} and not exists (select from ${table} where ${key} = ${to})`;
  const statements = [
    // The customer may not exist yet, or any more.
    () => `insert into orders values (${order()}, ${below(10_000) / 4}, ${customer()}) on conflict do nothing`,
    () => `insert into orders values (${order()}, null, ${below(5) ? customer() : 'null'}) on conflict do nothing`,
    () =>
      `insert into customers values (${customer()}, ${pick(NAMES)}, 'City', ${pick(STATES)}) on conflict do nothing`,
    () => `update orders set order_value = ${below(10_000) / 4} where order_id = ${order()}`,
    () => `update orders set customer_id = ${customer()} where order_id = ${order()}`,
    () => `update customers set state = ${pick(STATES)} where customer_id = ${customer()}`,
    () => `update customers set name = ${pick(NAMES)} where customer_id = ${customer()}`,
    () => `delete from orders where order_id = ${order()}`,
    () => `delete from customers where customer_id = ${below(3) ? 0 : customer()}`,
    () => changeKey('orders', 'order_id', order(), order()),
    () => changeKey('customers', 'customer_id', customer(), customer()),
  ];
  return () =>
    `begin; ${Array.from({ length: 1 + below(6) }, () => statements[below(statements.length)]!()).join('; ')}; commit`;
}

/** Runs transactions one after another until the function that it gives is called, which gives their number. */
export function keepWriting(client: pg.Client, next: () => string, pauseMs = 5): () => Promise<number> {
  let isRunning = true;
  const done = (async () => {
    let count = 0;
    for (; isRunning; count++) await client.query(`${next()}; select pg_sleep(${pauseMs / 1000})`);
    return count;
  })();
  // A test that fails closes the connection under it.
  done.catch(() => undefined);
  return () => {
    isRunning = false;
    return done;
  };
}
