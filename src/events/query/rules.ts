/** A query must give the same for each message, whatever batch that message comes in. */
import type { LakejoinError } from '../../errors.js';
import type { Functions } from '../../sql/functions.js';
import {
  type Expression,
  expressionsOf,
  operandsOf,
  ownExpressionsOf,
  type QueryNode,
  type TableRef,
  tableRefsOf,
} from '../../sql/syntax.js';
import { refusal } from './nodes.js';

const IN_A_TABLE = 'Write the messages to a table, and apply it when you read that.';
const WITHIN_A_MESSAGE = 'For the lists of one message, use list functions or a subquery over unnest().';

export function readsTopic(tree: unknown): boolean {
  return tableRefsOf(tree).length > 0;
}

export function isGrouped(select: QueryNode): boolean {
  return !!select.group_sets?.length || !!select.having || select.aggregate_handling !== 'STANDARD_HANDLING';
}

export function aggregateIn(select: QueryNode, { aggregates }: Functions): Expression | undefined {
  return ownExpressionsOf(select.select_list).find(
    (it) => it.class === 'FUNCTION' && aggregates.has(it.function_name!.toLowerCase()),
  );
}

/** The query's WITH names must be inlined. */
export function refuseBatchDependence(query: QueryNode, functions: Functions): void {
  checkQuery(query, functions);
  for (const expression of expressionsOf(query)) {
    const isFiltered =
      expression.class !== 'STAR' && expression.is_operator && operandsOf(expression)[0]?.class === 'STAR';
    if (isFiltered || (expression.class === 'STAR' && expression.columns && expression.expr)) {
      throw refusal('picks columns by a pattern', 'Name them, or use * EXCLUDE.');
    }
    if (expression.type === 'POSITIONAL_REFERENCE') throw refusal('names a column by its position', 'Use its name.');
    const names = [expression.alias, expression.function_name ?? '', ...(expression.column_names ?? [])];
    // A field of that kind has a number after its name.
    const reserved = names.find((name) => /^_lj_[^#]*$/i.test(name));
    if (reserved) throw refusal(`uses the name ${reserved}`, 'Choose a name that does not begin with _lj_.');
    if (expression.class === 'PARAMETER') throw refusal('has a parameter', 'Write the value in its place.');
  }
}

function checkQuery(node: QueryNode, functions: Functions): void {
  for (const { type } of node.modifiers) {
    if (type === 'DISTINCT_MODIFIER') throw acrossMessages('DISTINCT', "A table's `key` keeps one row of each.");
    if (type.startsWith('LIMIT')) throw acrossMessages('LIMIT or OFFSET', 'Filter with WHERE instead.');
  }
  if (node.modifiers.length > 0) throw acrossMessages('ORDER BY', "Leave it out: output keeps each partition's order.");
  if (node.type !== 'SELECT_NODE') return checkUnion(node, functions);

  const own = ownExpressionsOf({ ...node, from_table: undefined });
  const window = own.find((it) => it.class === 'WINDOW');
  if (window || node.qualify) {
    throw acrossMessages(`the window function ${window?.function_name ?? ''}()`, `${IN_A_TABLE} ${WITHIN_A_MESSAGE}`);
  }
  const aggregate = aggregateIn(node, functions);
  if (aggregate || isGrouped(node)) {
    const what = aggregate ? `the aggregate ${aggregate.function_name!.replace('_star', '')}()` : 'GROUP BY or HAVING';
    throw acrossMessages(what, `${IN_A_TABLE} ${WITHIN_A_MESSAGE}`);
  }
  if (ownExpressionsOf(node).some(({ subquery }) => readsTopic(subquery))) {
    throw acrossMessages('a subquery that reads the topic', `Read the topic in FROM alone. ${WITHIN_A_MESSAGE}`);
  }
  checkFrom(node.from_table!, functions);
}

function checkUnion(node: QueryNode, functions: Functions): void {
  if (node.setop_type === 'UNION_BY_NAME') throw refusal('has UNION BY NAME', 'Use UNION ALL.');
  if (node.setop_type !== 'UNION' || !node.setop_all) {
    throw acrossMessages(String(node.setop_type), 'Use UNION ALL, or filter with WHERE.');
  }
  for (const child of node.children!) {
    if (!readsTopic(child)) throw refusal('has a SELECT in UNION ALL that reads no topic', 'Read the topic in each.');
    checkQuery(child, functions);
  }
}

function checkFrom(ref: TableRef, functions: Functions): void {
  if (ref.type === 'BASE_TABLE') return;
  if (ref.type === 'SUBQUERY') return checkQuery(ref.subquery!.node, functions);
  if (ref.type !== 'JOIN')
    throw acrossMessages(ref.type === 'PIVOT' ? 'PIVOT or UNPIVOT' : 'a table function', IN_A_TABLE);
  const [isLeft, isRight] = [readsTopic(ref.left), readsTopic(ref.right)];
  if (isLeft && isRight) throw acrossMessages('a join of the topic with itself', IN_A_TABLE);
  const keepsMessagesApart = isLeft ? ['INNER', 'LEFT', 'SEMI', 'ANTI'] : ['INNER', 'RIGHT'];
  const picksAmongMessages = isRight && !['REGULAR', 'CROSS', 'NATURAL'].includes(ref.ref_type!);
  if (!keepsMessagesApart.includes(ref.join_type!) || picksAmongMessages) {
    const kind = picksAmongMessages ? ref.ref_type : ref.join_type;
    throw acrossMessages(`this ${kind} JOIN`, 'Put the topic first, and use JOIN or LEFT JOIN.');
  }
  checkFrom(isLeft ? ref.left! : ref.right!, functions);
}

function acrossMessages(what: string, remedy: string): LakejoinError {
  return refusal(`has ${what}, which looks across messages, but a topic is read one message at a time`, remedy);
}
