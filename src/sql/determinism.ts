import { LakejoinError } from '../errors.js';
import { type Functions, UNSTABLE_NAMES } from './functions.js';
import type { InputTable } from './inputs.js';
import { type Expression, expressionsOf, nodesOf, type QueryNode, type TableRef } from './syntax.js';

export const ORDERED_AGGREGATES = new Set([
  ...['any_value', 'arbitrary', 'first', 'last', 'mode', 'list', 'array_agg', 'string_agg', 'group_concat', 'listagg'],
]);
/** They depend on the order of rows, and are macros, which take no ORDER BY. */
const UNORDERABLE = /^(json|variant)_group_/;
export const ORDERED_WINDOWS = new Set([
  'row_number',
  'ntile',
  'lag',
  'lead',
  'first_value',
  'last_value',
  'nth_value',
]);
const SAMPLING_AGGREGATES = new Set(['approx_quantile', 'approx_top_k', 'reservoir_quantile']);
const TABLE_FUNCTIONS = new Set(['unnest', 'range', 'generate_series', 'json_each', 'json_tree']);

/** Refuses a query whose result can change while its tables do not: no commit could equal it. */
export function refuseNondeterminism(query: QueryNode, functions: Functions, tables: readonly InputTable[]): void {
  const columns = new Set(tables.flatMap((table) => table.columns.map(({ name }) => name.toLowerCase())));
  for (const expression of expressionsOf(query)) {
    checkCall(expression, functions);
    const name = expression.column_names?.join('.').toLowerCase() ?? '';
    if (UNSTABLE_NAMES.includes(name) && name !== 'version' && !columns.has(name)) throw unstable(name);
  }
  for (const node of nodesOf(query)) {
    if (node.sample) throw refusal('samples its rows', 'Filter on a hash of the key instead.');
    if (node.ref_type === 'POSITIONAL') throw refusal('has a positional join', 'Join on columns instead.');
    if (node.type === 'TABLE_FUNCTION') checkTableFunction(node as TableRef);
    if (node.type === 'SHOW_REF') throw refusal('describes a table', 'Give a SELECT.');
    if (Array.isArray(node.modifiers)) checkModifiers(node as QueryNode, query);
  }
}

function checkCall(call: Expression, { unstable: unstableNames }: Functions): void {
  const name = call.function_name?.toLowerCase();
  if (!name) return;
  const isAgeFromToday = name === 'age' && call.arguments?.length === 1;
  if (unstableNames.has(name) || SAMPLING_AGGREGATES.has(name) || isAgeFromToday) throw unstable(`${name}()`);
  if (UNORDERABLE.test(name)) {
    throw refusal(`uses ${name}(), which takes no order`, 'Use to_json(list(… order by …)) instead.');
  }
  const countsRows = `${String(call.start)} ${String(call.end)}`.includes('ROWS');
  const needsOrder =
    ORDERED_AGGREGATES.has(name) || countsRows || (call.class === 'WINDOW' && ORDERED_WINDOWS.has(name));
  if (needsOrder && ![call.order_bys?.orders, call.orders, call.arg_orders].some((orders) => orders?.length)) {
    throw refusal(`uses ${name}() without an order`, 'Give it an ORDER BY.');
  }
}

function checkTableFunction(ref: TableRef): void {
  const name = (ref.function as Expression).function_name ?? '';
  if (TABLE_FUNCTIONS.has(name.toLowerCase())) return;
  throw refusal(`reads from ${name}()`, `Read only Postgres tables and ${[...TABLE_FUNCTIONS].join(', ')}.`);
}

function checkModifiers(node: QueryNode, query: QueryNode): void {
  if (node.modifiers.some(({ type }) => type === 'ORDER_MODIFIER')) return;
  const remedy = 'Add an ORDER BY.';
  if (node.modifiers.some(({ distinct_on_targets: targets }) => targets?.length)) {
    throw refusal('has DISTINCT ON without an order', remedy);
  }
  if (!node.modifiers.some(({ type }) => type.startsWith('LIMIT'))) return;
  const isExists = expressionsOf(query).some((it) => it.subquery_type === 'EXISTS' && it.subquery?.node === node);
  if (!isExists) throw refusal('has LIMIT without an order', remedy);
}

function unstable(what: string): LakejoinError {
  return refusal(`uses ${what}`, 'Leave it out, and apply it when you read the table.');
}

function refusal(what: string, remedy: string): LakejoinError {
  return new LakejoinError('config', `It ${what}, so its result can change while Postgres's rows do not.`, remedy);
}
