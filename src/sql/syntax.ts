import type { Database } from '../duckdb/database.js';
import { literal } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { foldCase } from './names.js';

/** The parts of DuckDB's syntax tree that we read. Everything else passes through untouched. */
export interface Expression {
  class: string;
  type: string;
  alias: string;
  column_names?: string[];
  function_name?: string;
  arguments?: { name?: string; expression: Expression }[];
  literal?: { kind: string; text: string };
  order_bys?: { type: string; orders?: unknown[] };
  orders?: unknown[];
  arg_orders?: unknown[];
  partitions?: Expression[];
  relation_name?: string;
  exclude_list?: string[];
  replace_list?: { key: string; value: Expression }[];
  rename_list?: { key: { column: string; table?: string }; value: string }[];
  case_checks?: { then_expr: Expression }[];
  else_expr?: Expression;
  subquery?: { node: QueryNode };
  child?: Expression;
  children?: Expression[];
  left?: Expression;
  right?: Expression;
  [other: string]: unknown;
}

export interface TableRef {
  type: string;
  alias: string;
  schema_name?: string;
  table_name?: string;
  /** A table's reference as it was written. The rest of the tree does not say whether a name had quotes. */
  spelling?: string;
  column_name_alias?: string[];
  subquery?: { node: QueryNode };
  left?: TableRef;
  right?: TableRef;
  condition?: Expression | null;
  join_type?: string;
  ref_type?: string;
  using_columns?: string[];
  [other: string]: unknown;
}

export interface QueryNode {
  type: string;
  modifiers: { type: string; distinct_on_targets?: Expression[]; orders?: unknown[]; [other: string]: unknown }[];
  cte_map: { map: { key: string; value: { query_node: QueryNode; aliases?: string[]; materialized: string } }[] };
  /** Of a recursive definition. */
  cte_name?: string;
  aliases?: string[];
  select_list?: Expression[];
  from_table?: TableRef;
  where_clause?: Expression | null;
  group_expressions?: Expression[];
  group_sets?: number[][];
  children?: QueryNode[];
  left?: QueryNode;
  right?: QueryNode;
  [other: string]: unknown;
}

export type SyntaxNode = Record<string, unknown>;

/** Parses exactly one SELECT. */
export async function parseQuery(db: Database, sql: string): Promise<QueryNode> {
  const { json } = await db.row<{ json: string }>(`select json_serialize_sql(${literal(sql)})::varchar as json`);
  const bytes = Buffer.from(sql);
  function dropLocation(this: SyntaxNode, key: string, value: unknown): unknown {
    if (key === 'query_location' && this.type === 'BASE_TABLE') {
      this.spelling = bytes.subarray(Number(value), Number(value) + Number(this.query_location_length)).toString();
    }
    // The unknown location is too large for a JavaScript number.
    return key.startsWith('query_location') ? undefined : value;
  }
  const parsed = JSON.parse(json, dropLocation) as {
    error_message?: string;
    statements?: { node: QueryNode }[];
  };
  const remedy = "Give one SELECT statement in DuckDB's dialect.";
  if (!parsed.statements) throw new LakejoinError('config', `The SQL is not valid: ${parsed.error_message}`, remedy);
  if (parsed.statements.length !== 1) {
    throw new LakejoinError('config', `The SQL has ${parsed.statements.length} statements.`, remedy);
  }
  const { node } = parsed.statements[0]!;
  // DuckDB lets these through inside WITH.
  if (nodesOf(node).some(({ type }) => /^(INSERT|UPDATE|DELETE|MERGE|COPY).*_NODE$/.test(String(type)))) {
    throw new LakejoinError('config', 'The SQL changes data.', remedy);
  }
  return node;
}

export async function formatQuery(db: Database, node: QueryNode): Promise<string> {
  const json = JSON.stringify({ error: false, statements: [{ node, named_param_map: [] }] });
  return (await db.row<{ sql: string }>(`select json_deserialize_sql(${literal(json)}::json) as sql`)).sql;
}

export async function formatExpression(db: Database, expression: Expression): Promise<string> {
  const select = { ...(await parseQuery(db, 'select 1')), select_list: [expression] };
  return (await formatQuery(db, select)).slice('select '.length);
}

/** Every object in a tree, parents first. */
export function nodesOf(tree: unknown, found: SyntaxNode[] = []): SyntaxNode[] {
  if (typeof tree !== 'object' || tree === null) return found;
  if (!Array.isArray(tree)) found.push(tree as SyntaxNode);
  for (const child of Object.values(tree)) nodesOf(child, found);
  return found;
}

export function expressionsOf(tree: unknown): Expression[] {
  return nodesOf(tree).filter((node): node is Expression => typeof node.class === 'string');
}

/** As `expressionsOf`, without what is inside subqueries. */
export function ownExpressionsOf(tree: unknown): Expression[] {
  if (typeof tree !== 'object' || tree === null) return [];
  const below = Object.entries(tree).flatMap(([key, child]) => (key === 'subquery' ? [] : ownExpressionsOf(child)));
  return 'class' in tree ? [tree as Expression, ...below] : below;
}

/** The references to real tables, as opposed to names that a WITH in scope defines. */
export function tableRefsOf(tree: unknown, defined: ReadonlySet<string> = new Set()): TableRef[] {
  if (typeof tree !== 'object' || tree === null) return [];
  const { cte_map: withClause, ...node } = tree as Partial<QueryNode>;
  if (node.type === 'BASE_TABLE') {
    const ref = tree as TableRef;
    return !ref.schema_name && defined.has(foldCase(ref.table_name!)) ? [] : [ref];
  }
  const scope = new Set(defined);
  if (typeof node.cte_name === 'string') scope.add(foldCase(node.cte_name));
  const refs: TableRef[] = [];
  for (const { key, value } of withClause?.map ?? []) {
    refs.push(...tableRefsOf(value, scope));
    scope.add(foldCase(key));
  }
  return [...refs, ...Object.values(node).flatMap((child) => tableRefsOf(child, scope))];
}

/** The parts of a condition that must all hold. */
export function conjunctsOf(condition: Expression | null | undefined): Expression[] {
  if (!condition) return [];
  return condition.type === 'CONJUNCTION_AND' ? condition.children!.flatMap(conjunctsOf) : [condition];
}

/** The arguments of a function, or the operands of an operator such as COALESCE. */
export function operandsOf(expression: Expression): Expression[] {
  return expression.arguments?.map((argument) => argument.expression) ?? expression.children ?? [];
}

export function constant(
  kind: 'BOOLEAN' | 'INTEGER' | 'STRING' | 'NULL_LITERAL',
  text: string,
  alias = '',
): Expression {
  return { class: 'CONSTANT', type: 'VALUE_CONSTANT', alias, literal: { kind, text } };
}
