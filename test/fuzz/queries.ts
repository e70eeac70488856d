/** Random queries that mean the same to DuckDB and to Postgres, each with a key that is unique and never null. */
import type { Dice } from './dice.js';
import { type Kind, randomValue, type Table } from './tables.js';
import { computed, list, nullable, ofKind, type Rows, type Value } from './values.js';

export type Dialect = 'duckdb' | 'postgres';

const MAX_DEPTH = 2;
const COMPARABLE: Record<string, Kind[]> = {
  int: ['int'],
  number: ['number', 'int'],
  text: ['text'],
  char: ['char', 'text'],
  citext: ['citext', 'text'],
};

export function randomQuery(dice: Dice, tables: readonly Table[], dialect: Dialect): { sql: string; key: string[] } {
  const writer = new QueryWriter(dice, tables, dialect);
  const { sql, key } = writer.query(0);
  const definitions = [...writer.definitions].map(([name, rows]) => `${name} as (${rows.sql})`);
  return { sql: definitions.length > 0 ? `with ${definitions.join(', ')} ${sql}` : sql, key: key.map((it) => it.sql) };
}

class QueryWriter {
  readonly definitions = new Map<string, Rows>();
  #aliases = 0;

  constructor(
    readonly dice: Dice,
    readonly tables: readonly Table[],
    readonly dialect: Dialect,
  ) {}

  query(depth: number): Rows {
    return this.dice.choose(
      [8, () => this.#plain(depth)],
      [2, () => this.#distinct(depth)],
      [depth > 0 ? 10 : 5, () => this.#grouped(depth)],
      [3, () => this.#windowed(depth)],
      [1, () => this.#firstRows(depth)],
      [depth < MAX_DEPTH ? 2 : 0, () => this.#union(depth)],
    );
  }

  #plain(depth: number): Rows {
    const from = this.#filtered(depth);
    const items = this.dice.several(1, 4, () => this.#item(from, depth));
    return this.#select(from.key, items, `from ${from.sql}`);
  }

  #distinct(depth: number): Rows {
    const from = this.#filtered(depth);
    return this.#select(this.#groups(from), [], `from ${from.sql}`, 'distinct ');
  }

  #grouped(depth: number): Rows {
    const { dice } = this;
    const from = this.#filtered(depth);
    const groups = dice.chance(8) ? [] : this.#groups(from);
    const aggregates = dice.several(1, 3, () => this.#aggregate(from));
    const having = dice.chance(30) ? ` having ${dice.pick(['count(*) > 1', `sum(${this.#int(from)}) < 5`])}` : '';
    // Postgres 15 gives wrong subtotals where two columns of a subquery are one column of a table.
    const areApart = groups.filter(({ sql }) => /\.v\d/.test(sql)).length < 2;
    if (groups.length > 1 && dice.chance(15) && areApart) {
      const sets = `group by ${groups[0]!.sql}, rollup (${list(groups.slice(1))})`;
      const key = [...nullable(groups), computed(`grouping(${list(groups)})`)];
      return this.#select(key, aggregates, `from ${from.sql} ${sets}${having}`);
    }
    const by = dice.chance(25) ? groups.map((_, at) => at + 1).join(', ') : list(groups);
    return this.#select(groups, aggregates, `from ${from.sql}${by && ` group by ${by}`}${having}`);
  }

  #windowed(depth: number): Rows {
    const { dice } = this;
    const from = this.#filtered(depth);
    const partition = dice.chance(8) ? '' : `partition by ${list(this.#groups(from))}`;
    const window = () => {
      const value = this.#int(from);
      return dice.choose(
        [2, () => `row_number() over (${partition} order by ${this.#order(from)})`],
        [1, () => `lag(${value}) over (${partition} order by ${this.#order(from)})`],
        [1, () => `rank() over (${partition} order by ${value})`],
        [1, () => `sum(${value}) over (${partition})`],
      );
    };
    const items = [...dice.several(1, 3, () => dice.pick(from.values)), computed(window())];
    const rows = this.#select(from.key, items, `from ${from.sql}`);
    if (!dice.chance(60)) return rows;
    const condition = `${rows.values[from.key.length + items.length - 1]!.sql} ${dice.pick(['= 1', '<= 2'])}`;
    const isQualified = this.dialect === 'duckdb';
    return {
      ...rows,
      sql: isQualified ? `${rows.sql} qualify ${condition}` : `select * from (${rows.sql}) w where ${condition}`,
    };
  }

  #firstRows(depth: number): Rows {
    const from = this.#filtered(depth);
    const items = this.dice.several(1, 3, () => this.dice.pick(from.values));
    if (this.dice.chance(30))
      return this.#select(from.key, items, `from ${from.sql} order by ${this.#order(from)} limit 3`);
    const groups = list(this.#groups(from));
    return this.#select(
      from.key,
      items,
      `from ${from.sql} order by ${groups}, ${this.#order(from)}`,
      `distinct on (${groups}) `,
    );
  }

  #union(depth: number): Rows {
    const operator = this.dice.chance(15) ? this.dice.pick(['union', 'except']) : 'union all';
    const branches = this.dice.several(2, 3, (index) => {
      const from = this.#filtered(depth + 1);
      const text = this.dice.pick([...ofKind(from.values, 'text'), computed("'none'")]);
      const key = `concat('${index}', ${this.#keyText(from.key)})`;
      return `select ${key} as k, ${this.#int(from)} as v0, ${text.sql} as v1 from ${from.sql}`;
    });
    const key: Value = { sql: 'k', kind: 'text', isNullable: false };
    return { sql: branches.join(` ${operator} `), values: [key, computed('v0'), computed('v1', 'text')], key: [key] };
  }

  /** Selects values that are unique together, and others. Where the former cannot be a key, it adds one made of them. */
  #select(unique: readonly Value[], others: readonly Value[], rest: string, distinct = ''): Rows {
    const isKey = unique.length > 0 && unique.every(({ isNullable }) => !isNullable) && !this.dice.chance(15);
    const made: Value[] = isKey ? [] : [{ sql: this.#keyText(unique), kind: 'text', isNullable: false }];
    const items = [...unique, ...others, ...made];
    const prefix = `${this.#alias('v')}_`;
    const values = items.map((item, at) => ({ ...item, sql: `${prefix}${at}` }));
    return {
      sql: `select ${distinct}${items.map(({ sql }, at) => `${sql} as ${values[at]!.sql}`).join(', ')} ${rest}`,
      values,
      key: isKey ? values.slice(0, unique.length) : values.slice(-1),
    };
  }

  #keyText(values: readonly Value[]): string {
    return [`'k'`, ...values.map(({ sql }) => `coalesce('(' || cast(${sql} as text) || ')', '-')`)].join(' || ');
  }

  #filtered(depth: number): Rows {
    let rows = this.#source(depth);
    const joins = this.dice.pick(depth === 0 ? [0, 1, 1, 1, 2, 2, 3] : [0, 0, 1]);
    for (let count = 0; count < joins; count++) rows = this.#join(rows, depth);
    const conditions = this.dice.several(
      0,
      depth === 0 ? 2 : 1,
      () => this.dice.chance(50) && this.#condition(rows, depth),
    );
    const where = conditions.filter(Boolean).join(' and ');
    return { ...rows, sql: where ? `${rows.sql} where ${where}` : rows.sql };
  }

  #join(left: Rows, depth: number): Rows {
    const { dice } = this;
    const type = dice.pick([
      ...Array<string>(8).fill('inner'),
      ...Array<string>(9).fill('left'),
      'right',
      'right',
      'full',
    ]);
    const isNested = depth < MAX_DEPTH && dice.chance(10);
    const right = isNested ? this.#join(this.#source(depth + 1), depth + 1) : this.#source(depth);
    const equalities = dice.several(1, dice.chance(30) ? 2 : 1, () => this.#equality(left, right));
    const extra = dice.chance(20) ? [this.#comparison(dice.pick([left, right]))] : [];
    const isUnequal = type !== 'full' && dice.chance(4);
    const on = isUnequal ? `${this.#int(left)} < ${this.#int(right)}` : [...equalities, ...extra].join(' and ');
    const has = ({ values }: Rows) => values.filter(({ sql }) => sql.endsWith('.a')).length === 1;
    const condition = has(left) && has(right) && dice.chance(15) ? 'using (a)' : `on ${on}`;
    const sides = (part: 'values' | 'key') => [
      ...(type === 'right' || type === 'full' ? nullable(left[part]) : left[part]),
      ...(type === 'left' || type === 'full' ? nullable(right[part]) : right[part]),
    ];
    const sql = `${left.sql} ${type} join ${isNested ? `(${right.sql})` : right.sql} ${condition}`;
    return { sql, values: sides('values'), key: sides('key') };
  }

  #source(depth: number): Rows {
    const alias = this.#alias('r');
    const named = (sql: string, { values, key }: Omit<Rows, 'sql'>): Rows => {
      const qualify = (value: Value) => ({ ...value, sql: `${alias}.${value.sql}` });
      return { sql: `${sql} ${alias}`, values: values.map(qualify), key: key.map(qualify) };
    };
    if (depth >= MAX_DEPTH || !this.dice.chance(depth === 0 ? 30 : 12)) {
      const { name, columns, key } = this.dice.pick(this.tables);
      const values = columns.map(({ name: sql, kind }) => ({ sql, kind, isNullable: !key.includes(sql) }));
      return named(name, { values, key: values.slice(0, key.length) });
    }
    if (this.definitions.size > 0 && this.dice.chance(30)) return named(...this.dice.pick([...this.definitions]));
    const rows = this.query(depth + 1);
    if (!this.dice.chance(40)) return named(`(${rows.sql})`, rows);
    this.definitions.set(`with_${alias}`, rows);
    return named(`with_${alias}`, rows);
  }

  #equality(left: Rows, right: Rows): string {
    const { dice } = this;
    const one = dice.pick(dice.chance(50) ? right.key : right.values);
    const matches = ofKind(left.values, ...(COMPARABLE[one.kind] ?? []));
    if (matches.length === 0) return `${this.#int(left)} = ${this.#int(right)}`;
    const sides = [one, dice.pick(matches)].map((value) => this.#expression(value, 12).sql);
    return (dice.chance(50) ? sides.reverse() : sides).join(' = ');
  }

  #condition(outer: Rows, depth: number): string {
    const { dice } = this;
    const not = dice.pick(['', 'not ']);
    const among = () => {
      const inner = this.#source(depth + 1);
      return `${this.#int(outer)} ${not}in (select ${this.#int(inner)} from ${inner.sql} where ${this.#comparison(inner)})`;
    };
    const condition = () =>
      dice.choose(
        [3, () => this.#comparison(outer)],
        [depth < MAX_DEPTH ? 4 : 0, () => `${not}exists (select * from ${this.#correlated(outer, depth).sql})`],
        [depth < MAX_DEPTH ? 1 : 0, among],
      );
    return dice.chance(15) ? `(${condition()} or ${condition()})` : condition();
  }

  #correlated(outer: Rows, depth: number): Rows {
    const first = this.#source(depth + 1);
    const inner = this.dice.chance(25) ? this.#join(first, depth + 1) : first;
    const extra = this.dice.chance(40) ? ` and ${this.#condition(inner, depth + 1)}` : '';
    return { ...inner, sql: `${inner.sql} where ${this.#equality(outer, inner)}${extra}` };
  }

  #comparison(rows: Rows): string {
    const { sql, kind } = this.dice.pick(rows.values);
    if (kind === 'list' || this.dice.chance(25)) return `${sql} is ${this.dice.pick(['not null', 'null'])}`;
    return `${sql} ${this.dice.pick(['<>', '<>', '>=', '<=', '='])} ${randomValue(this.dice, kind)}`;
  }

  #item(rows: Rows, depth: number): Value {
    if (depth >= MAX_DEPTH || !this.dice.chance(8)) return this.#expression(this.dice.pick(rows.values), 20);
    const inner = this.#correlated(rows, depth);
    return computed(`(select ${this.dice.pick(['count(*)', `max(${this.#int(inner)})`])} from ${inner.sql})`);
  }

  #aggregate(rows: Rows): Value {
    const value = this.dice.pick(ofKind(rows.values, 'int', 'text', 'number', 'char', 'long'));
    return this.dice.choose(
      [2, () => computed('count(*)')],
      [2, () => computed(`sum(${this.#int(rows)})`)],
      [2, () => computed(`${this.dice.pick(['min', 'max'])}(${value.sql})`, value.kind)],
      [1, () => computed(`count(distinct ${value.sql})`)],
      [2, () => computed(`array_agg(${value.sql} order by ${this.#order(rows)})`, 'list')],
    );
  }

  #groups({ values, key }: Rows): Value[] {
    const pick = () => this.#expression(this.dice.pick(ofKind(values, 'int', 'text')), 20);
    const leading = this.dice.chance(30) ? key.slice(0, 1 + this.dice.below(2)) : [];
    const groups = [...leading, ...this.dice.several(leading.length > 0 ? 0 : 1, 2, pick)];
    return [...new Map(groups.map((group) => [group.sql, group])).values()];
  }

  /** It leaves no ties. */
  #order(rows: Rows): string {
    return `${this.#int(rows)} ${this.dice.pick(['asc', 'desc'])} nulls last, ${list(rows.key)}`;
  }

  #expression(value: Value, percent: number): Value {
    const { sql, kind } = value;
    const forms: Partial<Record<Value['kind'], string[]>> = {
      int: [
        `(${sql} + 1)`,
        `(${sql} % 2)`,
        `coalesce(${sql}, 0)`,
        `cast(${sql} as bigint)`,
        `(case when ${sql} > 1 then 1 else 0 end)`,
      ],
      text: [`lower(${sql})`, `coalesce(${sql}, 'a')`, `trim(${sql})`],
      char: [`coalesce(${sql}, 'a')`],
    };
    return this.dice.chance(percent) && forms[kind] ? { ...value, sql: this.dice.pick(forms[kind]) } : value;
  }

  #int({ values }: Rows): string {
    const integers = ofKind(values, 'int');
    return integers.length > 0 ? this.dice.pick(integers).sql : `length(${ofKind(values, 'text')[0]!.sql})`;
  }

  #alias(prefix: string): string {
    return `${prefix}${this.#aliases++}`;
  }
}
