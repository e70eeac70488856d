import { identifier } from '../../duckdb/quote.js';
import { all, attempt, each, type Place, Refusal, refuse } from '../refusal.js';
import { nameOf, syntaxError } from '../syntax/tokens.js';
import { child, find, has, type Node } from '../syntax/tree.js';
import { AGGREGATES } from './builtins.js';
import { unify } from './casts.js';
import { condition, expression, naturalName } from './expressions.js';
import { fromClause, renamed } from './from.js';
import type { Column, Relation, Scope } from './scope.js';
import { indent, type Value } from './value.js';

export interface Item {
  readonly name: string;
  /** One that cannot be translated is left out of the SQL, and refused if it is used. */
  readonly value: Value | Refusal;
}

export interface Select {
  /** What joins it to the one before, such as `union all`. */
  readonly operator: string;
  readonly isDistinct: boolean;
  readonly items: readonly Item[];
  /** From FROM on. */
  readonly clauses: readonly string[];
}

/** Its selects have the same types, and the first has its names. */
export type Query = readonly Select[];

/** What a query needs to know of the tables and views that it names. */
export interface Catalog {
  open(path: Node, scope: Scope): Relation;
  /** Puts a query in the WITH at the top. */
  define(name: string, query: Query): Relation;
  /** Rows that differ only in a column that is left out have become one. */
  merges(at: Place): void;
}

export function translateQuery(node: Node, scope: Scope, catalog: Catalog): Query {
  const selects = selectsOf(node, scope, catalog, '');
  const [first, second] = selects;
  if (selects.some(({ items }) => items.length !== first!.items.length)) {
    refuse(node.at, 'The parts of this query have different numbers of columns.');
  }
  const columns = each(first!.items, (_, index) => {
    const values = selects.map(({ items }) => items[index]!.value);
    const refusal = values.find((value) => value instanceof Refusal);
    if (refusal && selects.some(({ operator }) => /^(intersect|except)/.test(operator))) throw refusal;
    if (refusal && selects.some(({ operator, isDistinct }) => isDistinct || operator === 'union'))
      catalog.merges(node.at);
    return refusal
      ? values.map(() => refusal)
      : second
        ? unify(values as Value[], scope.context.site(node.at))
        : values;
  });
  return selects.map((select, row) => ({
    ...select,
    items: first!.items.map(({ name }, index) => ({ name, value: columns[index]![row]! })),
  }));
}

/** Both dialects give set operators the same precedence, which the grammar lacks. So they are kept in their order. */
function selectsOf(node: Node, scope: Scope, catalog: Catalog, operator: string): Select[] {
  const [first, second] = node.children as [Node, Node];
  const leading = find(node, 'WithClause').find((it) => it.at === node.at);
  if (leading && !scope.definitions.has(keyOf(leading))) scope = withDefinitions(leading, scope, catalog);
  const extra = node.children.find(({ rule }) => rule === 'OrderByClause' || rule === 'LimitClause');
  if (extra) syntaxError(extra.at);
  if (first.rule === 'WithClause') return selectsOf(second, scope, catalog, operator);
  if (first.rule === 'SelectStatement') return [select(first, scope, catalog, operator)];
  if (first.rule === 'SelectClause') return [select(node, scope, catalog, operator)];
  if (has(node, '(')) {
    const inner = translateQuery(first, scope, catalog);
    return [{ ...(inner.length === 1 ? inner[0]! : wrapped(inner)), operator }];
  }
  const own = node.own.map(({ word }) => word.toLowerCase()).join(' ');
  if (own !== 'union all') scope.context.spansRows(own.toUpperCase(), node.own[0]!);
  return all(
    () => selectsOf(first, scope, catalog, operator),
    () => selectsOf(second, scope, catalog, own),
  ).flat();
}

/** Marks a WITH as read. No table can have this name. */
function keyOf({ at }: Node): string {
  return `\0${at.file}:${at.line}:${at.column}`;
}

function withDefinitions(clause: Node, outer: Scope, catalog: Catalog): Scope {
  // They move to the top of the query, so they cannot see the tables around them.
  let scope: Scope = { ...outer, aliases: new Map(), columns: [], outer: undefined };
  for (const item of clause.children) {
    const [name, before] = [nameOf(item.at), scope];
    const names = item.children.filter((it) => it.rule === 'ColumnName').map((it) => nameOf(it.at));
    const query = (): Query =>
      withNames(translateQuery(item.children.at(-1)!, before, catalog), names[0] ? names : undefined, item.at);
    let relation: Relation | Refusal | undefined;
    const open = (): Relation => orThrow((relation ??= attempt(() => catalog.define(name, query()))));
    scope = { ...scope, definitions: new Map([...scope.definitions, [name, open], [keyOf(clause), open]]) };
  }
  return { ...outer, definitions: scope.definitions };
}

export function orThrow<Result>(result: Result | Refusal): Result {
  if (result instanceof Refusal) throw result;
  return result;
}

export function withNames(query: Query, names: readonly string[] | undefined, at: Place): Query {
  return query.map((it) => ({ ...it, items: renamed(it.items, names, at) }));
}

function select(node: Node, outer: Scope, catalog: Catalog, operator: string): Select {
  const open = (it: Node, scope: Scope): Relation =>
    it.rule.endsWith('Path') ? catalog.open(it, scope) : subquery(translateQuery(it.children[0]!, scope, catalog));
  const [head, fromNode] = [child(node, 'SelectClause')!, child(node, 'FromClause')];
  const [from, scope] = fromNode ? fromClause(fromNode, outer, open) : ['', outer];
  const isDistinct = child(head, 'SetQuantifier')?.at.word === 'DISTINCT';
  if (isDistinct) scope.context.spansRows('DISTINCT', head.at);
  const filter = (rule: string, word: string): string => {
    const clause = child(node, rule);
    return clause ? `${word} ${condition(clause.children[0]!, scope).sql}` : '';
  };
  const [items, ...clauses] = all(
    () =>
      each(child(head, 'SelectList')?.children ?? syntaxError(head.at), (it, index) =>
        itemsOf(it, index, scope),
      ).flat(),
    () => filter('WhereClause', 'where'),
    () => grouping(child(node, 'GroupByClause'), scope),
    () => filter('HavingClause', 'having'),
  );
  // Without GROUP BY, an aggregate that is left out may be all that makes one row of many.
  const omitted = items.map(({ value }) => value).find((value) => value instanceof Refusal);
  const hasAggregate = head.tokens.some(
    ({ word }, index) => AGGREGATES.has(word) && head.tokens[index + 1]?.word === '(',
  );
  if (omitted && hasAggregate && !child(node, 'GroupByClause'))
    throw new Refusal(omitted.problems.map((it) => ({ ...it, clock: undefined })));
  return { operator, isDistinct, items, clauses: [from, ...clauses].filter(Boolean) };
}

function itemsOf(node: Node, index: number, scope: Scope): Item[] {
  const [body, alias] = node.children as [Node, Node?];
  if (body.rule === 'TableAllColumns') {
    const [table, field] = body.children.map((it) => nameOf(it.at));
    const columns = table === undefined ? scope.columns : field === undefined && scope.aliases.get(table);
    if (alias || !columns) refuse(node.at, 'Only * and TABLE.* are translated. Name the columns.');
    return columns.map(({ name, read }) => ({ name, value: attempt(read) }));
  }
  if (alias && alias.tokens.length > (alias.at.word === 'AS' ? 2 : 1)) syntaxError(alias.at);
  const value = attempt(() => expression(body, scope));
  if (value instanceof Refusal && !value.isClock) throw value;
  return [{ name: alias ? nameOf(alias.tokens.at(-1)!) : (naturalName(body) ?? `EXPR$${index}`), value }];
}

function grouping(node: Node | undefined, scope: Scope): string {
  if (!node) return '';
  scope.context.spansRows('GROUP BY', node.at);
  const keys = each(
    node.children.flatMap((it) => it.children),
    (it) => {
      const { sql, constant } = expression(it, scope);
      // DuckDB takes a number for the position of a column.
      return constant === undefined ? sql : `(select ${sql})`;
    },
  );
  return keys.length > 0 ? `group by ${keys.join(', ')}` : '';
}

/** The names that a query's columns have in its SQL, where no two may differ in case alone. */
function storedNames([first]: Query): string[] {
  const taken = new Set<string>();
  return first!.items.map(({ name }) => {
    while (taken.has(name.toLowerCase())) name += '_';
    taken.add(name.toLowerCase());
    return name;
  });
}

export function columnsOf(query: Query, alias: string): Column[] {
  const stored = storedNames(query);
  return query[0]!.items.map(({ name, value }, index) => ({
    name,
    read: () => {
      const { type, origin } = orThrow(value);
      const isShared = query.every(({ items }) => (items[index]!.value as Value).origin === origin);
      return { sql: `${identifier(alias)}.${identifier(stored[index]!)}`, type, origin: isShared ? origin : undefined };
    },
  }));
}

function subquery(query: Query): Relation {
  return { sql: `(\n${indent(sqlOf(query))}\n)`, columns: (alias) => columnsOf(query, alias) };
}

/** The same rows from one select. */
export function wrapped(query: Query): Select {
  const items = columnsOf(query, 'parts').map(({ name, read }) => ({ name, value: attempt(read) }));
  return { operator: '', isDistinct: false, items, clauses: [`from ${subquery(query).sql} as "parts"`] };
}

export function sqlOf(query: Query): string {
  const names = storedNames(query).map(identifier);
  const parts = query.map(({ operator, isDistinct, items, clauses }) => {
    const list = items.flatMap(({ value }, index) => {
      if (value instanceof Refusal) return [];
      const isNamed = value.sql.endsWith(`.${names[index]}`) && /^("[^"]*"\.)+"[^"]*"$/.test(value.sql);
      return isNamed ? value.sql : `${value.sql} as ${names[index]}`;
    });
    return [operator, `select${isDistinct ? ' distinct' : ''}`, indent(list.join(',\n') || '1'), ...clauses];
  });
  return parts.flat().filter(Boolean).join('\n');
}
