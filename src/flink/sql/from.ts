import { identifier } from '../../duckdb/quote.js';
import { each, type Place, refuse } from '../refusal.js';
import type { Token } from '../syntax/tokens.js';
import { child, has, namesOf, type Node } from '../syntax/tree.js';
import { typeName } from '../types.js';
import { requireKnown, unify } from './casts.js';
import { condition, expression } from './expressions.js';
import { comparable } from './operators.js';
import type { Column, Relation, Scope } from './scope.js';
import { fieldOf, operand } from './value.js';

/** A table of FROM, with the words before it and the condition after it. */
interface Step {
  readonly words: readonly string[];
  readonly table: Node;
  on?: Node;
}

/** Gives the relation for a table's name or a subquery. */
export type Opener = (node: Node, scope: Scope) => Relation;

/** Gives the clause, and the scope of the expressions over it. */
export function fromClause(node: Node, outer: Scope, open: Opener): [sql: string, scope: Scope] {
  const steps = stepsOf(node);
  const empty: Scope = { ...outer, aliases: new Map(), columns: [], outer };
  if (
    steps.some(({ words }) => words.includes(',')) &&
    steps.some(({ words }) => words.includes('RIGHT') || words.includes('FULL'))
  ) {
    refuse(node.at, 'A comma beside a RIGHT or FULL JOIN is not translated. Write CROSS JOIN.');
  }
  const primaries = steps.map(({ table }) => child(table, 'TablePrimary')!.children[0]!);
  const opened = each(primaries, (it) => (has(it, 'UNNEST') ? undefined : open(it, { ...outer })));
  let scope = empty;
  const lines = steps.map((step, index) => {
    const [primary, aliasNode] = [primaries[index]!, child(step.table, 'TableAlias')];
    const isNamed = primary.rule.endsWith('Path');
    const alias = aliasNode
      ? namesOf(aliasNode.children[0]!)[0]!
      : isNamed
        ? namesOf(primary).at(-1)!
        : `_from${index + 1}`;
    refuseTwin(scope, alias, primary.at);
    const relation = opened[index] ?? unnested(primary.children[0]!, scope);
    const columns = renamed(relation.columns(alias), child(aliasNode, 'IdentifierList'), primary.at);
    const isAliased = relation.sql !== identifier(alias);
    const table = `${relation.sql}${isAliased ? ` as ${identifier(alias)}` : ''}${opened[index] ? '' : '("item")'}`;
    const left = scope;
    scope = { ...left, aliases: new Map([...left.aliases, [alias, columns]]), columns: [...left.columns, ...columns] };
    if (index === 0) return `from ${table}`;
    const side = step.words.find((word) => ['LEFT', 'RIGHT', 'FULL'].includes(word))?.toLowerCase();
    const join = `${side ? `${side} ` : ''}join ${table} on`;
    if (step.on && has(step.on, 'ON')) return `${join} ${condition(step.on.children[0]!, scope).sql}`;
    if (!step.on && !step.words.includes('NATURAL')) {
      return step.words.includes('JOIN') && !step.words.includes('CROSS')
        ? refuse(primary.at, 'A JOIN needs its ON right after its table.')
        : `cross join ${table}`;
    }
    const common = left.columns.filter((it) => columns.some(({ name }) => name === it.name)).map(({ name }) => name);
    const shared = sharedColumns(step.on ? namesOf(step.on.children[0]!) : common, left, columns, side, primary.at);
    const others = scope.columns.filter((it) => !shared.some(({ name }) => name === it.name));
    scope = { ...scope, columns: [...shared, ...others] };
    return `${join} ${shared.map(({ equality }) => equality).join(' and ') || 'true'}`;
  });
  return [lines.join('\n'), scope];
}

/** The grammar nests joins in more than one way. Flink has no brackets around them, so their order tells all. */
function stepsOf(from: Node): Step[] {
  const steps: Step[] = [];
  const starts = new Map<Token, Node>();
  const visit = (node: Node): void => {
    if (node.rule === 'TableReference' || node.rule === 'JoinCondition') starts.set(node.at, node);
    else if (node.rule === 'FromClause' || node.rule === 'TableExpression') node.children.forEach(visit);
    else refuse(node.at, 'This kind of table is not translated.');
  };
  visit(from);
  for (let [index, words] = [1, [] as string[]]; index < from.tokens.length;) {
    const node = starts.get(from.tokens[index]!);
    if (!node) words.push(from.tokens[index]!.word);
    else if (node.rule === 'TableReference') [words] = [[], steps.push({ words, table: node })];
    else if (steps.at(-1)!.on) refuse(node.at, 'A JOIN needs its ON right after its table.');
    else steps.at(-1)!.on = node;
    index += node?.tokens.length ?? 1;
  }
  return steps;
}

/** DuckDB ignores the case of names, and Flink does not. */
function refuseTwin(scope: Scope, alias: string, at: Place): void {
  const isTwin = (name: string): boolean => name.toLowerCase() === alias.toLowerCase();
  let isTaken = [...scope.aliases.keys()].some(isTwin);
  for (let outer = scope.outer; outer; outer = outer.outer) {
    isTaken ||= [...outer.aliases.keys()].some((name) => name !== alias && isTwin(name));
  }
  if (isTaken) refuse(at, `Two tables are called ${alias}. Give one another alias.`);
}

export function renamed<Named extends { readonly name: string }>(
  columns: readonly Named[],
  list: Node | readonly string[] | undefined,
  at: Place,
): readonly Named[] {
  if (!list) return columns;
  const names = 'rule' in list ? namesOf(list) : list;
  if (names.length !== columns.length) refuse(at, `There are ${names.length} names for ${columns.length} columns.`);
  return columns.map((column, index) => ({ ...column, name: names[index]! }));
}

/** Flink gives the fields of a row, and the key and the value of a map, as columns. */
function unnested(node: Node, scope: Scope): Relation {
  const { sql, type } = requireKnown(expression(node, scope), scope.context.site(node.at));
  if (type.kind !== 'array' && type.kind !== 'map') refuse(node.at, `UNNEST of ${typeName(type)} is not translated.`);
  const fields = type.kind === 'map' && [
    { name: 'KEY', type: type.key },
    { name: 'VALUE', type: type.item },
  ];
  return {
    sql: `unnest(${fields ? `map_entries(${sql})` : sql})`,
    columns: (alias) => {
      const item = {
        sql: `${identifier(alias)}."item"`,
        type: fields ? ({ kind: 'row', fields } as const) : type.item,
      };
      if (item.type.kind !== 'row') return [{ name: alias, read: () => item }];
      return item.type.fields.map(({ name }, index) => ({ name, read: () => fieldOf(item, index) }));
    },
  };
}

/** The columns of USING, each as the one that stands for both. */
function sharedColumns(
  names: readonly string[],
  left: Scope,
  right: readonly Column[],
  side: string | undefined,
  at: Place,
): (Column & { equality: string })[] {
  const site = left.context.site(at);
  return each(names, (name) => {
    const pair = [left.columns, right].map((columns) => {
      const [column, twin] = columns.filter((it) => it.name === name);
      return column && !twin ? column.read() : refuse(at, `The column ${name} must be once on each side of the join.`);
    });
    const [a, b] = unify(pair, site);
    const value =
      side === 'full' ? { sql: `coalesce(${a!.sql}, ${b!.sql})`, type: a!.type } : side === 'right' ? b! : a!;
    return { name, read: () => value, equality: comparable(pair, site).map(operand).join(' = ') };
  });
}
