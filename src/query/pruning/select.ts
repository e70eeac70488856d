import { type Expression, expressionsOf, type QueryNode } from '../../sql/syntax.js';
import { applyCondition, originOf, type Output, type Relation, UNKNOWN, withoutOrigins } from './relation.js';

/** Applies a SELECT's WHERE to its FROM, and gives its columns. */
export function selectFrom(node: QueryNode, from: Relation): Relation {
  // A sample is drawn before WHERE.
  if (node.sample) return UNKNOWN;
  const items = node.select_list!.map((item) => outputsOf(item, from));
  const aliases = items
    .flatMap((outputs, index) => (node.select_list![index]!.alias ? (outputs ?? []) : []))
    .filter(({ name }) => !isTaken(name, from));
  applyCondition(node.where_clause, from.isComplete ? { ...from, outputs: [...from.outputs, ...aliases] } : from);

  if (items.includes(undefined)) return UNKNOWN;
  const outputs = items.flatMap((item) => item!);
  // DuckDB renames a repeated `p` to `p_1`, and a `p_1` that follows to something else.
  const names = new Set(outputs.map(({ name }) => name));
  const isComplete = names.size === outputs.length;
  if (!isComplete && outputs.some(({ name }) => /_\d+$/.test(name))) return UNKNOWN;
  return mixesRows(node) ? withoutOrigins({ outputs, isComplete }) : { outputs, isComplete };
}

/** WHERE takes a name for an alias only if it means nothing in FROM. */
function isTaken(alias: string, { outputs }: Relation): boolean {
  return alias.startsWith('_hoodie_') || outputs.some(({ name, table }) => name === alias || table === alias);
}

/**
 * Whether dropping input rows could change more than the output rows that carry their values. Plain GROUP BY and
 * DISTINCT cannot: a column that is not an aggregate is the same for a whole group.
 */
function mixesRows(node: QueryNode): boolean {
  const clauses = expressionsOf([node.select_list, node.group_expressions, node.modifiers]);
  const isHarmless = ({ type, distinct_on_targets: on }: QueryNode['modifiers'][number]): boolean =>
    type === 'ORDER_MODIFIER' || (type === 'DISTINCT_MODIFIER' && (on as unknown[]).length === 0);
  return (
    Boolean(node.qualify) ||
    (node.group_sets as unknown[]).length > 1 ||
    !node.modifiers.every(isHarmless) ||
    clauses.some((expression) => expression.class === 'WINDOW' || expression.class === 'COLLATE')
  );
}

/** The columns that one item of a select list gives, if they can be told. */
function outputsOf(item: Expression, from: Relation): Output[] | undefined {
  if (item.class === 'STAR') return expandStar(item, from);
  const mayExpand = ({ class: kind, function_name: name }: Expression): boolean =>
    kind === 'STAR' || /^(unnest|unlist)$/i.test(name ?? '');
  if (expressionsOf(item).some(mayExpand)) return undefined;
  const name = item.alias || item.column_names?.at(-1);
  // Any other column is named by its text, which no partition column shares.
  return name ? [{ name: name.toLowerCase(), origin: originOf(item, from) }] : [];
}

function expandStar(star: Expression, from: Relation): Output[] | undefined {
  const changes = [star.replace_list, star.rename_list, star.qualified_exclude_list] as unknown[][];
  if (!from.isComplete || star.columns || star.alias || changes.some((list) => list.length > 0)) return undefined;
  const table = String(star.relation_name).toLowerCase();
  const excluded = (star.exclude_list as string[]).map((name) => name.toLowerCase());
  const outputs = from.outputs.filter((output) => (table ? output.table === table : !output.needsTable));
  // `s.*` may also spread a struct.
  if (outputs.length === 0) return undefined;
  return outputs.filter(({ name }) => !excluded.includes(name)).map(({ name, origin }) => ({ name, origin }));
}
