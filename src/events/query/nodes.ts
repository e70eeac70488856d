/** Makes pieces of DuckDB's syntax tree. */
import { LakejoinError } from '../../errors.js';
import { constant, type Expression, type QueryNode, type TableRef } from '../../sql/syntax.js';

export function call(name: string, operands: readonly Expression[], alias = ''): Expression {
  return {
    class: 'FUNCTION',
    type: 'FUNCTION',
    alias,
    function_name: name,
    qualified_name: { path: [name] },
    order_bys: { type: 'ORDER_MODIFIER', orders: [] },
    arguments: operands.map((expression) => ({ name: '', expression: { ...expression, alias: '' } })),
  };
}

export function integer(value: number): Expression {
  return constant('INTEGER', String(value));
}

export function boolean(value: boolean): Expression {
  return constant('BOOLEAN', String(value));
}

export function caseWhen(condition: Expression, then: Expression, otherwise: Expression): Expression {
  const check = { when_expr: condition, then_expr: then };
  return { class: 'CASE', type: 'CASE_EXPR', alias: '', case_checks: [check], else_expr: otherwise };
}

export function selectNode(items: Expression[], from: TableRef = { type: 'EMPTY', alias: '' }): QueryNode {
  return {
    type: 'SELECT_NODE',
    modifiers: [],
    cte_map: { map: [] },
    select_list: items,
    from_table: from,
    aggregate_handling: 'STANDARD_HANDLING',
  };
}

/** Turns a node into another, wherever the tree holds it. */
export function become<Node extends object>(node: Node, other: Node): void {
  const content = { ...other };
  for (const key of Object.keys(node)) Reflect.deleteProperty(node, key);
  Object.assign(node, content);
}

export function refusal(what: string, remedy: string): LakejoinError {
  return new LakejoinError('config', `It ${what}.`, remedy);
}
