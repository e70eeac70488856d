/** Makes each row of a query tell which message it comes from, and its place among that message's rows. */
import type { Column } from '../../duckdb/database.js';
import type { Functions } from '../../sql/functions.js';
import { aliasOf } from '../../sql/inputs.js';
import { columnRef, sameName } from '../../sql/scope.js';
import {
  type Expression,
  expressionsOf,
  operandsOf,
  ownExpressionsOf,
  type QueryNode,
  type TableRef,
} from '../../sql/syntax.js';
import { become, call, integer, selectNode } from './nodes.js';
import { readsTopic } from './rules.js';

/** The message's index in its batch. */
export const ROW = '_lj_row';

export interface TracingContext {
  readonly functions: Functions;
  readonly topicColumns: readonly string[];
  /** Columns of the topic's relation that `*` must leave out, beside `ROW`. */
  readonly envelope: readonly string[];
  /** `row_number() over ()`. */
  readonly rowNumber: Expression;
  readonly star: Expression;
  describe(query: QueryNode): Promise<Column[]>;
}

/** An item of a FROM clause. */
interface Relation {
  readonly alias: string;
  /** Columns that the user does not know of. */
  readonly hidden: readonly string[];
  /** A list of numbers that orders its rows. */
  readonly order?: Expression;
  /** What its bare name stood for, before it had hidden columns. Undefined if that is one of its columns. */
  readonly whole?: () => Promise<Expression | undefined>;
}

export class Tracer {
  /** Whether a message may give several rows, or a join may shuffle them. */
  needsSort = false;
  #names = 0;

  constructor(readonly context: TracingContext) {}

  /** Appends two columns, `ROW` if the query reads the topic, and the order, whose name it gives. */
  async trace(node: QueryNode): Promise<string> {
    const name = this.#newName();
    await this.#trace(node, name, []);
    return name;
  }

  #newName(): string {
    return `_lj_order_${this.#names++}`;
  }

  async #trace(node: QueryNode, name: string, branch: readonly number[]): Promise<void> {
    if (node.type !== 'SELECT_NODE') {
      this.needsSort = true;
      for (const [index, child] of node.children!.entries()) await this.#trace(child, name, [...branch, index]);
      return;
    }
    const hasRow = readsTopic(node.from_table);
    const unnests = ownExpressionsOf(node.select_list).filter((it) => this.#expands(it));
    const relations = await this.#relationsOf(node.from_table!);
    await hideColumns(node, relations);
    const orders = [call('list_value', branch.map(integer)), ...relations.flatMap(({ order }) => order ?? [])];
    // A subquery beside the topic is joined back to it, in any order. Only the lists themselves can number its rows.
    if (!hasRow) orders.push(call('list_value', unnests.flatMap(subscriptsOf)));
    const order = call('list_concat', [call('range', [integer(0)]), ...orders], name);
    node.select_list!.push(...(hasRow ? [columnRef(ROW)] : []), order);
    if (!hasRow || unnests.length === 0) return;

    // Rows leave an unnest in order, and a count without a window frame follows them as they come.
    this.needsSort = true;
    const { home, ...inner } = node;
    const numbered = call('list_append', [columnRef(name), this.context.rowNumber]);
    const from = { type: 'SUBQUERY', alias: '', subquery: { node: { ...inner, home } } };
    become(node, selectNode([{ ...this.context.star, replace_list: [{ key: name, value: numbered }] }], from));
  }

  #expands({ function_name: name = '' }: Expression): boolean {
    return this.context.functions.expanding.has(name.toLowerCase());
  }

  async #relationsOf(ref: TableRef): Promise<Relation[]> {
    if (ref.type === 'JOIN') {
      this.needsSort = true;
      const left = await this.#relationsOf(ref.left!);
      return ['SEMI', 'ANTI'].includes(ref.join_type!) ? left : [...left, ...(await this.#relationsOf(ref.right!))];
    }
    const alias = aliasOf(ref);
    if (ref.type === 'BASE_TABLE') {
      const { topicColumns, envelope } = this.context;
      return [{ alias, hidden: [...envelope, ROW], whole: () => Promise.resolve(wholeRow(ref, topicColumns)) }];
    }
    if (ref.type === 'TABLE_FUNCTION') return this.#numberFunction(ref);
    const node = ref.subquery?.node;
    const hasRow = readsTopic(node);
    if (!node || (!hasRow && !this.#isPlainExpansion(node))) return [];
    const name = await this.trace(node);
    const hidden = hasRow ? [ROW, name] : [name];
    const whole = async (): Promise<Expression | undefined> =>
      wholeRow(
        ref,
        (await this.context.describe(node)).slice(0, -hidden.length).map((it) => it.name),
      );
    return [{ alias, hidden, order: columnRef(name), whole }];
  }

  /** Whether it unnests, and has nothing that another column would disturb. */
  #isPlainExpansion(node: QueryNode): boolean {
    if (node.type !== 'SELECT_NODE')
      return (
        node.setop_type === 'UNION' &&
        !!node.setop_all &&
        node.modifiers.length === 0 &&
        node.children!.every((child) => this.#isPlain(child))
      );
    return this.#isPlain(node) && expressionsOf(node).some((it) => this.#expands(it) || isSeries(it) || isJsonWalk(it));
  }

  #isPlain(node: QueryNode): boolean {
    const { aggregates } = this.context.functions;
    const isGrouped = node.group_sets?.length || node.having || node.aggregate_handling !== 'STANDARD_HANDLING';
    return (
      node.type === 'SELECT_NODE' &&
      !isGrouped &&
      node.modifiers.every(({ type }) => type !== 'DISTINCT_MODIFIER') &&
      !ownExpressionsOf(node.select_list).some((it) => aggregates.has(it.function_name?.toLowerCase() ?? ''))
    );
  }

  #numberFunction(ref: TableRef): Relation[] {
    const source = ref.function as Expression;
    const name = source.function_name!.toLowerCase();
    const alias = ref.alias || name;
    if (isJsonWalk(source)) return [{ alias, hidden: [], order: call('list_value', [columnRef(alias, 'id')]) }];
    const order = this.#newName();
    const { column, isScalar } = unfold(ref, order);
    const whole = (): Promise<Expression | undefined> =>
      Promise.resolve(isScalar && !sameName(column, alias) ? columnRef(alias, column) : undefined);
    return [{ alias, hidden: [order], order: call('list_value', [columnRef(order)]), whole }];
  }
}

/**
 * Turns `unnest(list)` or `range(…)` in FROM into a subquery that numbers its rows, in a column `order` if that is
 * given. DuckDB's WITH ORDINALITY counts on from one row's list to the next.
 */
export function unfold(ref: TableRef, order?: string): { column: string; isScalar: boolean } {
  const source = ref.function as Expression;
  const name = source.function_name!.toLowerCase();
  const list = isSeries(source) ? source : operandsOf(source)[0]!;
  const numbers = (alias: string): Expression =>
    call('generate_subscripts', [structuredClone(list), integer(1)], alias);
  const hasOrdinality = ref.with_ordinality === 'WITH_ORDINALITY';
  const items = [
    call('unnest', [list], name),
    ...(hasOrdinality ? [numbers('ordinality')] : []),
    ...(order ? [numbers(order)] : []),
  ];
  const renamed = ref.column_name_alias ?? [];
  become(ref, {
    type: 'SUBQUERY',
    alias: ref.alias || name,
    subquery: { node: selectNode(items) },
    column_name_alias: renamed,
  });
  return { column: renamed[0] ?? name, isScalar: !hasOrdinality };
}

function isSeries({ function_name: name = '' }: Expression): boolean {
  return /^(range|generate_series)$/i.test(name);
}

function isJsonWalk({ function_name: name = '' }: Expression): boolean {
  return /^json_(each|tree)$/i.test(name);
}

function subscriptsOf(unnest: Expression): Expression[] {
  const [list, ...options] = operandsOf(unnest);
  if (!/^un(nest|list)$/i.test(unnest.function_name!) || options.length > 0) return [];
  return [call('generate_subscripts', [structuredClone(list!), integer(1)])];
}

function wholeRow(ref: TableRef, columns: readonly string[]): Expression | undefined {
  const alias = aliasOf(ref);
  const names = columns.map((name, index) => ref.column_name_alias?.[index] ?? name);
  if (names.some((name) => sameName(name, alias))) return undefined;
  const fields = names.map((name) => ({ name, expression: { ...columnRef(alias, name), alias: name } }));
  return { ...call('struct_pack', []), arguments: fields };
}

/** Keeps the hidden columns out of each `*`, and out of a relation that is named as a whole. */
async function hideColumns(select: QueryNode, relations: readonly Relation[]): Promise<void> {
  for (const star of ownExpressionsOf(select).filter((it) => it.class === 'STAR')) {
    const covered = relations.filter(({ alias }) => !star.relation_name || sameName(alias, star.relation_name));
    star.exclude_list = [...star.exclude_list!, ...covered.flatMap(({ hidden }) => hidden)];
  }
  const inScope = [...expressionsOf({ ...select, from_table: undefined }), ...ownExpressionsOf(select.from_table)];
  for (const { alias, whole } of relations) {
    const uses = inScope.filter(({ column_names: path }) => path?.length === 1 && sameName(path[0], alias));
    const row = uses.length > 0 ? await whole?.() : undefined;
    if (!row) continue;
    for (const use of uses) {
      const name = use.alias || (select.select_list!.includes(use) ? use.column_names![0]! : '');
      become(use, { ...structuredClone(row), alias: name });
    }
  }
}
