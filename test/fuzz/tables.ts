/** Random tables and transactions. Values come from small sets, so that rows often match, and often stop matching. */
import type { Dice } from './dice.js';

/** Columns of one kind can be compared with each other. */
export type Kind = 'int' | 'text' | 'number' | 'char' | 'citext' | 'long';

export interface Column {
  readonly name: string;
  readonly kind: Kind;
  readonly type: string;
}

export interface Table {
  readonly name: string;
  readonly columns: readonly Column[];
  readonly key: readonly string[];
  readonly identity: string;
}

const TYPES: Record<Kind, string[]> = {
  int: ['int', 'bigint', 'smallint'],
  text: ['text', 'varchar(9)'],
  number: ['numeric(6,2)', 'numeric', 'numeric(4,1)'],
  char: ['char(3)', 'char(5)'],
  citext: ['citext'],
  long: ['text'],
};

const VALUES: Record<Kind, string[]> = {
  int: ['0', '1', '2', '3', '4'],
  text: ["'a'", "'A'", "'b'", "''", "'a '", "'1'", "E'\\t\\\\é'"],
  number: ['1', '1.0', '1.50', '2.00', '-0.5'],
  char: ["'a'", "'A'", "'b '", "''"],
  citext: ["'a'", "'A'", "'b'", "'B'"],
  // Long enough to be stored out of line, so that an update of another column does not send it.
  long: ["'short'", "repeat('x', 2100)", "repeat('y', 2100)", "repeat('z', 2100)"],
};

export function randomTables(dice: Dice): Table[] {
  return dice.several(2, 4, (index) => {
    const column = (name: string, kind: Kind): Column => ({ name, kind, type: dice.pick(TYPES[kind]) });
    const key = dice.choose<Column[]>(
      [3, () => [column('id', 'int')]],
      [1, () => [column('id', 'int'), column('n', 'int')]],
      [1, () => [column('code', 'text')]],
      [1, () => [column('code', 'text'), column('id', 'int')]],
    );
    const usual = [column('a', 'int'), column('b', 'int'), column('s', 'text')];
    const rare = [
      column('amount', 'number'),
      column('fixed', 'char'),
      column('caseless', 'citext'),
      column('body', 'long'),
    ];
    return {
      name: `t${index}`,
      columns: [...key, ...usual, ...rare.filter(() => dice.chance(60))],
      key: key.map(({ name }) => name),
      identity: dice.pick(['default', 'default', 'full']),
    };
  });
}

export function createSql({ name, columns, key, identity }: Table): string {
  const definitions = columns.map((column) => `${column.name} ${column.type}`);
  const storage = columns.filter(({ kind }) => kind === 'long').map((it) => `, alter ${it.name} set storage external`);
  return [
    `create table ${name} (${definitions.join(', ')}, primary key (${key.join(', ')}))`,
    `alter table ${name} replica identity ${identity}${storage.join('')}`,
  ].join('; ');
}

export function randomValue(dice: Dice, kind: Kind): string {
  return dice.pick(VALUES[kind]);
}

export function randomInsert(dice: Dice, table: Table): string {
  const values = table.columns.map((column) => valueFor(dice, table, column));
  return `insert into ${table.name} values (${values.join(', ')}) on conflict do nothing`;
}

/** Statements that succeed whatever rows the tables have. */
export function randomStatements(dice: Dice, tables: readonly Table[]): string[] {
  const table = dice.pick(tables);
  const { name } = table;
  const keys = table.columns.filter((column) => table.key.includes(column.name));
  const others = table.columns.filter((column) => !keys.includes(column));
  const key = table.key.join(', ');
  const oneRow = () => `(${key}) = (select ${key} from ${name} order by ${key} offset ${dice.below(4)} limit 1)`;
  const someRows = () => (dice.chance(25) ? `${dice.pick(['a', 'b'])} <= ${randomValue(dice, 'int')}` : oneRow());
  const assignment = () => {
    const column = dice.pick(others);
    return `${column.name} = ${valueFor(dice, table, column)}`;
  };
  const changeKey = () => {
    const values = keys.map(({ kind }) => randomValue(dice, kind));
    const assignments = [...keys.map((it, at) => `${it.name} = ${values[at]}`), ...dice.several(0, 1, assignment)];
    const isFree = `not exists (select from ${name} where (${key}) = (${values.join(', ')}))`;
    return `update ${name} set ${assignments.join(', ')} where ${oneRow()} and ${isFree}`;
  };
  return dice.choose(
    [16, () => [`update ${name} set ${assignment()} where ${someRows()}`]],
    [10, () => dice.several(1, 2, () => randomInsert(dice, table))],
    [6, () => [`delete from ${name} where ${someRows()}`]],
    [8, () => dice.several(1, 3, changeKey)],
    [1, () => [`truncate ${name}`, ...dice.several(0, 6, () => randomInsert(dice, table))]],
  );
}

function valueFor(dice: Dice, { key }: Table, { name, kind }: Column): string {
  return !key.includes(name) && dice.chance(15) ? 'null' : randomValue(dice, kind);
}
