import { alignOperands, commonEquality, refuseRounding, refuseUnlessPlain, unpadOperands } from './equality.js';
import { groupingsOf, isKeptBy, type Grouping, refuseCaselessGroups } from './grouping.js';
import { aliasOf, type Input } from './inputs.js';
import { foldCase, sameName } from './names.js';
import { columnOf, columnTerm, type Field, type Fields, type Resolver, type Scope, type Term } from './scope.js';
import {
  conjunctsOf,
  type Expression,
  operandsOf,
  ownExpressionsOf,
  type QueryNode,
  type TableRef,
  tableRefsOf,
} from './syntax.js';
import { breakResultTies, breakTies } from './ties.js';

/** A row of `from.input` has a bearing only on results that come from a row of `to.input` on which the terms agree. */
export interface Link {
  readonly from: Term;
  readonly to: Term;
}

/** One SELECT, analysed. */
export interface Block extends Fields {
  readonly scope: Scope;
  readonly groupings: readonly Grouping[];
}

const UNKNOWN: Fields = { fields: [], isComplete: false };

/**
 * Traces each column of a query to the input that it comes from, and finds the equalities that tie inputs together.
 * A missed link costs only speed. On the way, it makes comparisons agree with Postgres, and orders total.
 */
export class Lineage {
  readonly links: Link[] = [];
  readonly blocks = new Map<QueryNode, Block>();

  /** What the names of a WITH that was not inlined stand for. */
  readonly #definitions = new Map<string, Fields>();

  constructor(
    readonly inputs: ReadonlyMap<TableRef, Input>,
    readonly resolver: Resolver,
  ) {}

  query(node: QueryNode, outer?: Scope): Fields {
    for (const { key, value } of node.cte_map.map)
      this.#define(key, value.aliases, this.query(value.query_node, outer));
    if (node.type === 'SELECT_NODE') return this.#select(node, outer);
    const children = node.children ?? [node.left!, node.right!];
    const parts = children.map((child, at) => {
      const part = this.query(child, outer);
      if (at === 0 && node.cte_name) this.#define(node.cte_name, node.aliases, part);
      return part;
    });
    const fields = parts[0]!.fields.map(({ name }, at) => {
      // A literal takes the other side's type, and two literals make text.
      const isTyped = children.map((child) => child.select_list?.[at]?.class !== 'CONSTANT');
      const typed = parts.filter((_, index) => isTyped[index] || (index === 0 && !isTyped[1]));
      return { name, equality: commonEquality(typed.map((part) => part.fields[at]?.equality)) };
    });
    breakResultTies(node, fields.length);
    return { fields, isComplete: parts[0]!.isComplete && node.setop_type !== 'UNION_BY_NAME' };
  }

  #define(name: string, aliases: readonly string[] | undefined, { fields, isComplete }: Fields): void {
    const renamed = fields.map(({ name, equality }, at) => ({ name: aliases?.[at] ?? name, equality }));
    this.#definitions.set(foldCase(name), { fields: renamed, isComplete });
  }

  #select(node: QueryNode, outer: Scope | undefined): Fields {
    const scope = { ...this.#from(node.from_table!, outer), outer, aliases: node.select_list };
    const own = this.#inputsOf(node.from_table);
    this.#visit({ ...node, from_table: undefined, cte_map: undefined }, scope);
    this.#linkCondition(node.where_clause, scope, own);
    for (const conjunct of conjunctsOf(node.where_clause)) {
      if (conjunct.subquery_type !== 'ANY' || conjunct.comparison_type !== 'COMPARE_EQUAL') continue;
      this.#link(this.resolver.subqueries.get(conjunct)?.fields[0]?.term, this.resolver.term(conjunct.child!, scope));
    }

    const items = node.select_list!.map((item) => this.#expand(item, scope));
    const known = items.findIndex(({ isComplete }) => !isComplete);
    const outputs = items.slice(0, known < 0 ? undefined : known).flatMap(({ fields }) => fields);
    const groupings = groupingsOf(node, scope, outputs, this.resolver);
    refuseCaselessGroups(groupings);
    const fields = outputs.map(({ name, term, equality }) => {
      const isKept = term && own.has(term.input) && isKeptBy(groupings, term);
      return { name, equality, term: isKept ? term : undefined };
    });
    // DuckDB renames the second of two columns with one name.
    const hasRepeats = fields.some(({ name }, at) => name && fields.findIndex((it) => sameName(it.name, name)) < at);
    const block = { fields, isComplete: known < 0 && !hasRepeats, scope, groupings };
    breakTies(node, block, this.resolver);
    this.blocks.set(node, block);
    return block;
  }

  #expand(item: Expression, scope: Scope): Fields {
    if (item.class !== 'STAR') {
      const expands = ownExpressionsOf(item).some(
        (part) => part.class === 'STAR' || this.resolver.functions.expanding.has(part.function_name ?? ''),
      );
      return expands ? UNKNOWN : { fields: [this.resolver.describe(item, scope)], isComplete: true };
    }
    const isFancy =
      (item.qualified_exclude_list as unknown[])?.length || item.rename_list?.some(({ key }) => key.table);
    if (!scope.isComplete || item.columns || item.expr || isFancy) return UNKNOWN;
    const fields = scope.fields
      .filter(({ table, isMerged }) => (item.relation_name ? sameName(table, item.relation_name) : !isMerged))
      .filter(({ name }) => !item.exclude_list?.some((excluded) => sameName(excluded, name)))
      .map((field) => {
        const replaced = item.replace_list?.find(({ key }) => sameName(key, field.name));
        const name = item.rename_list?.find(({ key }) => sameName(key.column, field.name))?.value ?? field.name;
        return { ...(replaced ? this.resolver.describe(replaced.value, scope) : field), name };
      });
    return fields.length > 0 ? { fields, isComplete: true } : UNKNOWN;
  }

  #from(ref: TableRef, outer: Scope | undefined): Fields {
    if (ref.type === 'JOIN') return this.#join(ref, outer);
    const { fields, isComplete } = this.#source(ref, outer);
    const renamed = ref.column_name_alias ?? [];
    const table = aliasOf(ref) || undefined;
    return { fields: fields.map((field, at) => ({ ...field, table, name: renamed[at] ?? field.name })), isComplete };
  }

  #source(ref: TableRef, outer: Scope | undefined): Fields {
    if (ref.type === 'EMPTY') return { fields: [], isComplete: true };
    if (ref.type === 'SUBQUERY') return this.query(ref.subquery!.node, outer);
    const input = this.inputs.get(ref);
    if (!input) return this.#definitions.get(foldCase(ref.table_name ?? '')) ?? UNKNOWN;
    const fields = input.table.columns.map(({ name, equality }) => ({
      name,
      equality,
      term: columnTerm(input, name),
      followsKey: !input.table.key.includes(name),
    }));
    return { fields, isComplete: true };
  }

  #join(ref: TableRef, outer: Scope | undefined): Fields {
    const left = this.#from(ref.left!, outer);
    const right = this.#from(ref.right!, { ...left, outer });
    const isComplete = left.isComplete && right.isComplete;
    const scope = { fields: [...left.fields, ...right.fields], isComplete, outer };
    this.#visit(ref.condition, scope);
    const type = ref.join_type!;
    const isKnown = ['REGULAR', 'CROSS'].includes(ref.ref_type!) || (ref.ref_type === 'NATURAL' && isComplete);
    if (!isKnown || !['INNER', 'LEFT', 'RIGHT', 'FULL', 'OUTER', 'SEMI', 'ANTI'].includes(type)) return UNKNOWN;

    // The side whose rows count only where the condition holds.
    const filtered = this.#inputsOf(
      { INNER: ref, LEFT: ref.right, SEMI: ref.right, ANTI: ref.right, RIGHT: ref.left }[type],
    );
    this.#linkCondition(ref.condition, scope, filtered);
    const find = ({ fields }: Fields, name: string): Field | undefined =>
      fields.find((field) => !field.isMerged && sameName(field.name, name));
    const common = left.fields.filter(({ name, isMerged }) => !isMerged && find(right, name)).map(({ name }) => name);
    const using = ref.ref_type === 'NATURAL' ? common : (ref.using_columns ?? []);
    for (const name of using) {
      refuseUnlessPlain(find(left, name), find(right, name));
      this.#linkEqual(find(left, name)?.term, find(right, name)?.term, filtered);
    }
    if (type === 'SEMI' || type === 'ANTI') return left;

    const side = ({ fields }: Fields, isPreserved: boolean): Field[] =>
      fields.map((field) => ({
        ...field,
        term: isPreserved ? field.term : field.term && { ...field.term, nullable: true },
        isMerged: field.isMerged || using.some((name) => sameName(name, field.name)),
      }));
    const [keepsLeft, keepsRight] = [type === 'INNER' || type === 'LEFT', type === 'INNER' || type === 'RIGHT'];
    const withMerged = side(left, keepsLeft).flatMap((field, at) => {
      if (!field.isMerged || left.fields[at]!.isMerged) return [field];
      const owner = keepsLeft ? left.fields[at] : keepsRight ? find(right, field.name) : undefined;
      return [{ name: field.name, equality: field.equality, term: owner?.term }, field];
    });
    return { fields: [...withMerged, ...side(right, keepsRight)], isComplete };
  }

  /** Analyses the subqueries in some expressions, and aligns their comparisons. */
  #visit(tree: unknown, scope: Scope): void {
    const { resolver } = this;
    const align = (...sides: unknown[]): Expression[] =>
      alignOperands(
        (sides as Expression[]).map((expression) => ({ expression, ...resolver.describe(expression, scope) })),
      );
    const isRow = (side: Expression | undefined): boolean => side?.function_name === 'row';
    const partsOf = (side: Expression): readonly Field[] =>
      (isRow(side) ? operandsOf(side) : [side]).map((part) => resolver.describe(part, scope));
    const refuseSpecial = (left: readonly Field[], right: readonly Field[]): void =>
      left.forEach((part, at) => {
        refuseUnlessPlain(part, right[at]);
        refuseRounding(columnOf(part.term), columnOf(right[at]?.term));
      });

    // Operands come before their operators.
    for (const it of ownExpressionsOf(tree).reverse()) {
      if (it.subquery) resolver.subqueries.set(it, this.query(it.subquery.node, scope));
      if (it.subquery && it.child) refuseSpecial(partsOf(it.child), resolver.subqueries.get(it)!.fields);
      if (isRow(it.left)) refuseSpecial(partsOf(it.left!), partsOf(it.right!));
      if (it.class === 'COMPARISON') [it.left, it.right] = align(it.left, it.right);
      if (it.class === 'BETWEEN') [it.input, it.lower, it.upper] = align(it.input, it.lower, it.upper);
      if (it.type === 'COMPARE_IN' || it.type === 'COMPARE_NOT_IN') {
        const [first, ...others] = it.children!;
        if (isRow(first)) for (const other of others) refuseSpecial(partsOf(first!), partsOf(other));
        it.children = align(...it.children!);
      }
      unpadOperands(it, (operand) => resolver.equality(operand, scope));
    }
  }

  #linkCondition(condition: Expression | null | undefined, scope: Scope, filtered: ReadonlySet<Input>): void {
    for (const { type, left, right } of conjunctsOf(condition)) {
      if (type !== 'COMPARE_EQUAL') continue;
      this.#linkEqual(this.resolver.term(left!, scope), this.resolver.term(right!, scope), filtered);
    }
  }

  #linkEqual(a: Term | undefined, b: Term | undefined, filtered: ReadonlySet<Input>): void {
    if (a && filtered.has(a.input)) this.#link(a, b);
    if (b && filtered.has(b.input)) this.#link(b, a);
  }

  #link(from: Term | undefined, to: Term | undefined): void {
    if (from && to && from.input !== to.input) this.links.push({ from, to });
  }

  #inputsOf(tree: unknown): Set<Input> {
    return new Set(tableRefsOf(tree).flatMap((ref) => this.inputs.get(ref) ?? []));
  }
}
