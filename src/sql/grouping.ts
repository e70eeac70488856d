import { refuseCaselessGroup } from './equality.js';
import { sameName } from './names.js';
import { columnOf, columnTerm, coversKey, type Field, type Resolver, type Scope, type Term } from './scope.js';
import { type Expression, ownExpressionsOf, type QueryNode } from './syntax.js';

/** A term, and how the SELECT at hand can spell it. */
export interface Spelled {
  readonly term: Term;
  readonly expression: Expression | undefined;
}

/** A step of a SELECT in which rows affect each other, but only rows that agree on `by`. */
export interface Grouping {
  readonly clause: string;
  readonly by: readonly Spelled[];
  /** Some of its rows have null for an expression of the GROUP BY, even one over the columns in `by`. */
  readonly hasSubtotals?: boolean;
}

export function groupingsOf(node: QueryNode, scope: Scope, outputs: readonly Field[], resolver: Resolver): Grouping[] {
  const items = node.select_list!;
  const own = ownExpressionsOf({ ...node, from_table: undefined, cte_map: undefined });
  const spell = (expression: Expression): Spelled[] => {
    const term = resolver.term(expression, scope);
    return term ? [{ term, expression }] : [];
  };
  const output = (field: Field | undefined): Spelled[] =>
    field?.term ? [{ term: field.term, expression: undefined }] : [];
  const spellOrPosition = (expression: Expression): Spelled[] =>
    expression.literal?.kind === 'INTEGER' ? output(outputs[Number(expression.literal.text) - 1]) : spell(expression);
  const groupings: Grouping[] = [];

  const groups = node.group_expressions ?? [];
  const aggregates = own.some(
    (it) => it.class === 'FUNCTION' && resolver.functions.aggregates.has(it.function_name!.toLowerCase()),
  );
  if (node.aggregate_handling === 'FORCE_AGGREGATES') {
    groupings.push({ clause: 'GROUP BY', by: outputs.flatMap(output) });
  } else if (aggregates || node.having || node.group_sets?.length) {
    const inEverySet = groups.filter((_, index) => node.group_sets!.every((set) => set.includes(index)));
    groupings.push({
      clause: groups.length > 0 ? 'GROUP BY' : 'aggregate',
      by: inEverySet.flatMap(spellOrPosition),
      hasSubtotals: inEverySet.length < groups.length,
    });
  }
  for (const { partitions } of own.filter((it) => it.class === 'WINDOW')) {
    groupings.push({ clause: 'window', by: (partitions ?? []).flatMap(spell) });
  }
  for (const { type, distinct_on_targets: targets = [] } of node.modifiers) {
    if (type.startsWith('LIMIT')) groupings.push({ clause: 'LIMIT', by: [] });
    if (type !== 'DISTINCT_MODIFIER') continue;
    // Here an output's name hides a column's.
    const aliased = (target: Expression): Expression =>
      items.findLast(({ alias }) => alias && sameName(alias, target.column_names?.join('.'))) ?? target;
    const by = targets.length > 0 ? targets.map(aliased).flatMap(spellOrPosition) : outputs.flatMap(output);
    groupings.push({ clause: 'DISTINCT', by });
  }
  return groupings;
}

/** Whether rows that differ in a term stay out of each other's results. */
export function isKeptBy(groupings: readonly Grouping[], term: Term): boolean {
  return groupings.every(({ by, hasSubtotals }) => {
    const has = ({ id }: Term): boolean => by.some((grouped) => grouped.term.id === id);
    return has(term) || (!hasSubtotals && term.columns.every((column) => has(columnTerm(term.input, column))));
  });
}

/** A grouping that has a table's key keeps its rows apart however text compares. */
export function refuseCaselessGroups(groupings: readonly Grouping[]): void {
  for (const { clause, by } of groupings) {
    const terms = by.map(({ term }) => term);
    if (terms.some(({ input }) => coversKey(input, terms))) continue;
    for (const column of terms.map(columnOf)) if (column) refuseCaselessGroup(clause, column);
  }
}
