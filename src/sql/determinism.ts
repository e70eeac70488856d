import { LakejoinError } from '../errors.js';
import { type Functions, UNSTABLE_NAMES } from './functions.js';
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

/** How a refusal speaks of what a query reads. */
export interface Wording {
  /** Completes "its result can change while … not". */
  readonly input: string;
  readonly sources: string;
  /** For a function such as now(). */
  readonly remedy: string;
}

type Tables = readonly { readonly columns: readonly { readonly name: string }[] }[];

const POSTGRES: Wording = {
  input: "Postgres's rows do",
  sources: 'Postgres tables',
  remedy: 'Leave it out, and apply it when you read the table.',
};

class Instability extends Error {
  constructor(
    what: string,
    readonly remedy: string | ((wording: Wording) => string),
  ) {
    super(what);
  }
}

/** Refuses a query whose result can change while its tables do not: no commit could equal it. */
export function refuseNondeterminism(query: QueryNode, functions: Functions, tables: Tables, wording = POSTGRES): void {
  try {
    checkQuery(query, functions, tables);
  } catch (error) {
    if (!(error instanceof Instability)) throw error;
    const remedy = typeof error.remedy === 'string' ? error.remedy : error.remedy(wording);
    throw new LakejoinError(
      'config',
      `It ${error.message}, so its result can change while ${wording.input} not.`,
      remedy,
    );
  }
}

function checkQuery(query: QueryNode, functions: Functions, tables: Tables): void {
  const columns = new Set(tables.flatMap((table) => table.columns.map(({ name }) => name.toLowerCase())));
  for (const expression of expressionsOf(query)) {
    checkCall(expression, functions);
    const name = expression.column_names?.join('.').toLowerCase() ?? '';
    if (UNSTABLE_NAMES.includes(name) && name !== 'version' && !columns.has(name)) throw unstable(name);
  }
  for (const node of nodesOf(query)) {
    if (node.sample) throw new Instability('samples its rows', 'Filter on a hash of the key instead.');
    if (node.ref_type === 'POSITIONAL') throw new Instability('has a positional join', 'Join on columns instead.');
    if (node.type === 'TABLE_FUNCTION') checkTableFunction(node as TableRef);
    if (node.type === 'SHOW_REF') throw new Instability('describes a table', 'Give a SELECT.');
    if (Array.isArray(node.modifiers)) checkModifiers(node as QueryNode, query);
  }
}

function checkCall(call: Expression, { unstable: unstableNames }: Functions): void {
  const name = call.function_name?.toLowerCase();
  if (!name) return;
  const isAgeFromToday = name === 'age' && call.arguments?.length === 1;
  if (unstableNames.has(name) || SAMPLING_AGGREGATES.has(name) || isAgeFromToday) throw unstable(`${name}()`);
  if (UNORDERABLE.test(name)) {
    throw new Instability(`uses ${name}(), which takes no order`, 'Use to_json(list(… order by …)) instead.');
  }
  const countsRows = `${String(call.start)} ${String(call.end)}`.includes('ROWS');
  const needsOrder =
    ORDERED_AGGREGATES.has(name) || countsRows || (call.class === 'WINDOW' && ORDERED_WINDOWS.has(name));
  if (needsOrder && ![call.order_bys?.orders, call.orders, call.arg_orders].some((orders) => orders?.length)) {
    throw new Instability(`uses ${name}() without an order`, 'Give it an ORDER BY.');
  }
}

function checkTableFunction(ref: TableRef): void {
  const name = (ref.function as Expression).function_name ?? '';
  if (TABLE_FUNCTIONS.has(name.toLowerCase())) return;
  throw new Instability(
    `reads from ${name}()`,
    ({ sources }) => `Read only ${sources} and ${[...TABLE_FUNCTIONS].join(', ')}.`,
  );
}

function checkModifiers(node: QueryNode, query: QueryNode): void {
  if (node.modifiers.some(({ type }) => type === 'ORDER_MODIFIER')) return;
  const remedy = 'Add an ORDER BY.';
  if (node.modifiers.some(({ distinct_on_targets: targets }) => targets?.length)) {
    throw new Instability('has DISTINCT ON without an order', remedy);
  }
  if (!node.modifiers.some(({ type }) => type.startsWith('LIMIT'))) return;
  const isExists = expressionsOf(query).some((it) => it.subquery_type === 'EXISTS' && it.subquery?.node === node);
  if (!isExists) throw new Instability('has LIMIT without an order', remedy);
}

function unstable(what: string): Instability {
  return new Instability(`uses ${what}`, ({ remedy }) => remedy);
}
