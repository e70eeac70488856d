import { ORDERED_AGGREGATES, ORDERED_WINDOWS } from './determinism.js';
import type { Block } from './lineage.js';
import { sameName } from './names.js';
import { columnRef, type Resolver } from './scope.js';
import { constant, type Expression, operandsOf, ownExpressionsOf, type QueryNode } from './syntax.js';

const FRAMELESS_WINDOWS = new Set(['row_number', 'ntile', 'lag', 'lead']);
const RANKS = new Set(['rank', 'dense_rank', 'rank_dense', 'percent_rank', 'cume_dist', 'fill']);
const CHOOSES_BY_VALUE = /^(arg_?(min|max)|(min|max)_by)/;

/**
 * Extends each order that decides a SELECT's result, so that it leaves no ties. Any way to break them is a right answer,
 * but only a fixed way gives the same answer for the same rows, which `verify` and `resync` rely on.
 */
export function breakTies(node: QueryNode, block: Block, resolver: Resolver): void {
  for (const call of ownExpressionsOf({ ...node, from_table: undefined, cte_map: undefined })) {
    const name = call.function_name?.toLowerCase() ?? '';
    if (call.class === 'WINDOW') {
      extendWindow(call, name, ascending(rowIdentity(node, block, resolver)));
    } else if (ORDERED_AGGREGATES.has(name) || CHOOSES_BY_VALUE.test(name)) {
      call.order_bys!.orders!.push(...ascending(operandsOf(call).slice(0, 1)));
    }
  }
  breakResultTies(node, block.fields.length);
}

/** Where LIMIT or DISTINCT ON picks rows, orders them by their first columns as a last resort. */
export function breakResultTies(node: QueryNode, columnCount: number): void {
  const picksRows = node.modifiers.some((it) => it.type.startsWith('LIMIT') || it.distinct_on_targets?.length);
  const orders = node.modifiers.find(({ type }) => type === 'ORDER_MODIFIER')?.orders;
  // ORDER BY ALL stands alone.
  if (!picksRows || !orders || ownExpressionsOf(orders).some((it) => it.class === 'STAR')) return;
  orders.push(...Array.from({ length: columnCount }, (_, at) => orderBy(constant('INTEGER', `${at + 1}`))));
}

function extendWindow(window: Expression, name: string, ties: readonly object[]): void {
  if (RANKS.has(name)) return;
  const bounds = `${String(window.start)} ${String(window.end)} ${String(window.exclude_clause)}`;
  // Where rows that tie share a frame, the window's own order must stay as it is.
  const countsRows = FRAMELESS_WINDOWS.has(name) || (bounds.includes('ROWS') && !/GROUP|TIES/.test(bounds));
  if (countsRows) window.orders!.push(...ties);
  const hasOwnOrder = window.arg_orders!.length > 0;
  const needsOrder = ORDERED_WINDOWS.has(name) || ORDERED_AGGREGATES.has(name) || CHOOSES_BY_VALUE.test(name);
  if (!needsOrder || window.distinct || (countsRows && !hasOwnOrder)) return;
  window.arg_orders = [...(hasOwnOrder ? window.arg_orders! : structuredClone(window.orders!)), ...ties];
}

/** Expressions that tell apart the rows that a SELECT's windows see. */
function rowIdentity(node: QueryNode, { scope, groupings }: Block, resolver: Resolver): Expression[] {
  if (!groupings.some(({ clause }) => clause === 'GROUP BY' || clause === 'aggregate')) {
    return scope.fields.flatMap(({ table, name, followsKey }) => {
      if (!name || followsKey) return [];
      if (table) return columnRef(table, name);
      return scope.fields.filter((field) => sameName(field.name, name)).length === 1 ? columnRef(name) : [];
    });
  }
  const items = node.select_list!;
  if (node.aggregate_handling === 'FORCE_AGGREGATES') return items.filter((item) => resolver.term(item, scope));
  return node.group_expressions!.map((group) => {
    if (group.literal?.kind === 'INTEGER') return items[Number(group.literal.text) - 1] ?? group;
    const name = group.column_names?.join('.');
    const isColumn = scope.fields.some((field) => sameName(field.name, name));
    return (!isColumn && items.find(({ alias }) => alias && sameName(alias, name))) || group;
  });
}

function ascending(expressions: readonly Expression[]): object[] {
  return expressions
    .filter((it) => it.class !== 'CONSTANT' && it.class !== 'STAR')
    .map((it) => orderBy({ ...structuredClone(it), alias: '' }));
}

function orderBy(expression: Expression): object {
  return { type: 'ORDER_DEFAULT', null_order: 'ORDER_DEFAULT', expression };
}
