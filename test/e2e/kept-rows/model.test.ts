import { expect, test } from 'vitest';
import { Dice, rollsOf } from '../../fuzz/dice.js';
import { Keeper, type Row, type Span, within } from './keeper.js';

const FIRST_SEED = Number(process.env.KEPT_SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.KEPT_CASES ?? 1) }, (_, index) => FIRST_SEED + index);

const REFILL = `
  insert into customers select n, 'R' || n % 3 from generate_series(1, 5) n on conflict do nothing;
  insert into orders select n, 1 + n % 5, n from generate_series(1, 16) n on conflict do nothing`;
const SQL = `
  create table customers (id int primary key, region text);
  create table orders (id int primary key, customer int, value int); ${REFILL}`;

const TABLES = {
  joined: {
    query: 'select o.id, value, region from orders o join customers c on c.id = customer where value % 7 <> 0',
    key: ['id'],
    partition_by: ['region'],
  },
  grouped: {
    query: 'select customer as id, count(*)::int as n, max(value) as top from orders group by 1 having count(*) > 1',
    key: ['id'],
  },
  // A key can move between its branches, and the second is recomputed whole when an order changes.
  branched: {
    query: `
      select id, 'large' as kind, value from orders where value > 9 and id > 5 union all
      select id, region, null from customers c where not exists (select 1 from orders where value < c.id)`,
    key: ['id'],
    partition_by: ['kind'],
  },
};

/** What a table must keep, from Postgres's answers alone. */
class Model {
  #live = new Map<number, Row>();
  readonly #kept = new Map<number, Row>();
  /** When each live row was first seen to be gone, since the last checkpoint. */
  readonly #goneFrom = new Map<number, number>();

  afterTransaction(answer: readonly Row[], [from]: Span): void {
    for (const id of this.#live.keys()) {
      if (!answer.some((row) => row.id === id) && !this.#goneFrom.has(id)) this.#goneFrom.set(id, from);
    }
  }

  /** `span` is that of the last transaction, or of the snapshot. */
  afterCheckpoint(answer: readonly Row[], span: Span, isSnapshot: boolean): void {
    for (const [id, row] of this.#live) {
      this.#kept.set(id, { ...row, _deleted_at: within(isSnapshot ? span : [this.#goneFrom.get(id)!, span[1]]) });
    }
    this.#live = new Map(answer.map((row) => [row.id, row]));
    for (const id of this.#live.keys()) this.#kept.delete(id);
    this.#goneFrom.clear();
  }

  forget(isForgotten: (row: Row) => boolean): void {
    for (const [id, row] of this.#kept) if (isForgotten(row)) this.#kept.delete(id);
  }

  /** From then on, the times must stay exactly as they are. */
  expectKept(rows: readonly Row[]): void {
    expect(rows).toEqual([...this.#kept.values()].sort((a, b) => a.id - b.id));
    for (const row of rows) this.#kept.set(row.id, row);
  }
}

function statement(dice: Dice): string {
  const [order, other, customer] = [1 + dice.below(18), 1 + dice.below(18), 1 + dice.below(5)];
  return dice.choose(
    [6, () => `delete from orders where id in (${order}, ${other})`],
    [3, () => `update orders set value = ${dice.below(22)} where id in (${order}, ${other})`],
    [2, () => `update orders set customer = ${customer} where id = ${order}`],
    [2, () => `update orders set id = ${other} where id = ${order} and ${other} not in (select id from orders)`],
    [3, () => `insert into orders values (${order}, ${customer}, ${dice.below(22)}) on conflict do nothing`],
    [2, () => `delete from customers where id = ${customer}`],
    [
      3,
      () =>
        `insert into customers values (${customer}, 'R${dice.below(4)}') on conflict (id) do update set region = excluded.region`,
    ],
    [1, () => `truncate ${dice.pick(['orders', 'customers'])}`],
    [2, () => REFILL],
  );
}

test.for(SEEDS)(
  'live rows equal the query, and kept rows the model, whatever happens between (seed %i)',
  async (seed) => {
    const dice = new Dice(rollsOf(seed, 5000));
    const keeper = await Keeper.create(SQL, TABLES);
    const models = Object.keys(TABLES).map((name) => ({ name, model: new Model() }));
    for (const { name, model } of models) model.afterCheckpoint(await keeper.answer(name), [0, 0], true);

    // Each catches up, and gives the span of its snapshot if it takes one.
    const events: (() => Promise<Span | void>)[] = [
      () => keeper.resync(),
      () => keeper.loseState().then(() => keeper.reload()),
      () => keeper.loseSlot().then(() => keeper.reload()),
      () => keeper.reload(...Object.keys(TABLES)),
      () => keeper.compact(false).then(() => keeper.stream()),
      () => keeper.compact(true),
      async () => void expect(await keeper.verify()).toMatchObject({ isEqual: true }),
    ];
    const first = dice.below(events.length);
    let keptRows = 0;
    for (let round = 0; round < 2 * events.length; round++) {
      let last: Span = [0, 0];
      for (const sql of dice.several(1, 4, () => dice.several(1, 2, () => statement(dice)).join(';'))) {
        last = await keeper.commit(sql);
        for (const { name, model } of models) model.afterTransaction(await keeper.answer(name), last);
      }
      const forgets = round % 2 === 0 && dice.chance(25);
      const snapshot = await (round % 2 === 0 ? keeper.stream() : events[(first + (round - 1) / 2) % events.length]!());
      if (forgets) await keeper.perform({ kind: 'forget', table: 'joined', condition: 'id % 2 = 0' });
      for (const { name, model } of models) {
        model.afterCheckpoint(await keeper.answer(name), snapshot ?? last, snapshot !== undefined);
        if (forgets && name === 'joined') model.forget(({ id }) => id % 2 === 0);
        const kept = await keeper.kept(name);
        model.expectKept(kept);
        keptRows += kept.length;
      }
    }
    expect(keptRows).toBeGreaterThan(20);
  },
);
