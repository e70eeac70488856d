/** Makes each row of a query tell which message it comes from, and its place among that message's rows. */
import type { Column } from '../../duckdb/database.js';
import type { Functions } from '../../sql/functions.js';
import { aliasOf } from '../../sql/inputs.js';
import { sameName } from '../../sql/names.js';
import { columnRef } from '../../sql/scope.js';
import {
  type Expression,
  expressionsOf,
  nodesOf,
  operandsOf,
  ownExpressionsOf,
  type QueryNode,
  type TableRef,
} from '../../sql/syntax.js';
import { become, call, integer, selectNode } from './nodes.js';
import { isJsonWalk, isPlainUnnest, numberUnnest, unfold, unordered } from './numbering.js';
import { aggregateIn, isGrouped, readsTopic } from './rules.js';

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
  /** Unnests in subqueries beside the topic, each with the place for the numbers of its rows. */
  readonly #unnumbered: { unnest: Expression; numbers: Expression }[] = [];

  constructor(readonly context: TracingContext) {}

  /** Appends two columns: `ROW`, and a list of numbers that orders the rows of one message. */
  async trace(query: QueryNode): Promise<void> {
    await this.#trace(query, this.#newName(), []);
    const binds = (): Promise<boolean> => this.context.describe(query).then(Boolean, () => false);
    for (const { unnest, numbers } of this.#unnumbered) await numberUnnest(unnest, numbers, binds);
    for (const ref of nodesOf(query) as TableRef[]) {
      if (ref.with_ordinality === 'WITH_ORDINALITY' && !isJsonWalk(ref.function as Expression)) unfold(ref);
    }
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
    for (const unnest of hasRow ? [] : unnests) {
      if (!isPlainUnnest(unnest) || ownExpressionsOf(unnest.arguments).some((it) => this.#expands(it))) {
        throw unordered(unnest);
      }
      const order = call('list_value', [integer(0)]);
      this.#unnumbered.push({ unnest, numbers: operandsOf(order)[0]! });
      orders.push(order);
    }
    node.select_list!.push(
      ...(hasRow ? [columnRef(ROW)] : []),
      call('list_concat', [call('range', [integer(0)]), ...orders], name),
    );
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
    if (ref.type === 'TABLE_FUNCTION') return [this.#numberFunction(ref)];
    if (ref.type === 'EXPRESSION_LIST') return [numberValues(ref)];
    const node = ref.subquery?.node;
    if (!node || !this.#isPlain(node)) return [];
    const name = this.#newName();
    const hidden = readsTopic(node) ? [ROW, name] : [name];
    const hasOwnName = node.select_list?.some((item) => sameName(item.alias, alias));
    await this.#trace(node, name, []);
    const columns = async (): Promise<string[]> =>
      (await this.context.describe(node)).slice(0, -hidden.length).map((it) => it.name);
    return [
      {
        alias,
        hidden,
        order: columnRef(name),
        whole: async () => (hasOwnName ? undefined : wholeRow(ref, await columns())),
      },
    ];
  }

  /** Whether one more column leaves its rows as they are. */
  #isPlain(node: QueryNode): boolean {
    if (node.modifiers.some(({ type }) => type === 'DISTINCT_MODIFIER')) return false;
    if (node.type !== 'SELECT_NODE') {
      return node.setop_type === 'UNION' && !!node.setop_all && node.children!.every((child) => this.#isPlain(child));
    }
    return !isGrouped(node) && !aggregateIn(node, this.context.functions);
  }

  #numberFunction(ref: TableRef): Relation {
    const source = ref.function as Expression;
    const alias = ref.alias || source.function_name!;
    if (isJsonWalk(source)) return { alias, hidden: [], order: call('list_value', [columnRef(alias, 'id')]) };
    const order = this.#newName();
    const columns = unfold(ref, order);
    const whole = (): Promise<Expression | undefined> => Promise.resolve(wholeRow(ref, columns));
    return { alias, hidden: [order], order: call('list_value', [columnRef(order)]), whole };
  }
}

function numberValues(ref: TableRef): Relation {
  const rows = ref.values as Expression[][];
  const column = `col${rows[0]!.length}`;
  rows.forEach((row, index) => row.push(integer(index)));
  return { alias: ref.alias, hidden: [column], order: call('list_value', [columnRef(ref.alias, column)]) };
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
