import { foldCase } from './names.js';
import {
  expressionsOf,
  nodesOf,
  ownExpressionsOf,
  type QueryNode,
  type SyntaxNode,
  type TableRef,
  tableRefsOf,
} from './syntax.js';

/** How Postgres compares a column, where that matters. An `opaque` one arrives as text that equal values need not share. */
export type Equality = 'varchar' | 'citext' | 'real' | 'opaque' | 'nondeterministic' | `char(${string})`;

export interface InputColumn {
  readonly name: string;
  readonly type: string;
  readonly equality?: Equality | undefined;
}

/** A source table, with the columns that queries use. */
export interface InputTable {
  readonly id: number;
  readonly name: string;
  readonly columns: readonly InputColumn[];
  readonly key: readonly string[];
  /** It has the columns that no query uses too. */
  readonly catalog: { readonly columns: readonly { readonly name: string }[] };
}

/** One mention of a source table in a query. A self join has two. */
export interface Input {
  readonly table: InputTable;
  readonly alias: string;
  /** What the planned query calls it. Whoever runs the query defines this name. */
  readonly relation: string;
  /** Columns that the query only names to leave them out of a `*`. They must exist, but need no values. */
  readonly excluded: readonly string[];
}

export function aliasOf(ref: TableRef): string {
  return ref.alias || (ref.table_name ?? '');
}

/** Tells whether a query may read a column through one of its table references. It errs towards yes. */
export function columnUsage(query: QueryNode, ref: TableRef): (column: string) => boolean {
  const alias = foldCase(aliasOf(ref));
  const nodes = nodesOf(query);
  const aliases = new Set(tableRefsOf(query).map((other) => foldCase(aliasOf(other))));
  const names = new Set<string>();
  for (const { column_names: path = [] } of expressionsOf(query)) {
    const parts = path.map((part) => foldCase(part));
    const isAnothers = parts.length > 1 && aliases.has(parts[0]!) && !parts.includes(alias);
    for (const part of isAnothers ? parts.slice(0, 1) : parts) names.add(part);
    // A bare alias is the whole row.
    if (parts.length === 1 && parts[0] === alias) return () => true;
  }
  for (const node of nodes) for (const name of (node as TableRef).using_columns ?? []) names.add(foldCase(name));
  const namesNoColumns = ({ type, ref_type }: SyntaxNode): boolean => ref_type === 'NATURAL' || type === 'PIVOT';
  const isByPosition = ownExpressionsOf(selectOver(query, ref)).some(({ type }) => type === 'POSITIONAL_REFERENCE');
  if (ref.column_name_alias?.length || isByPosition || nodes.some(namesNoColumns)) return () => true;
  const stars = starsOver(query, ref);
  return (column) => {
    const name = foldCase(column);
    return names.has(name) || stars.some((excluded) => !excluded.includes(name));
  };
}

/** For each `*` that covers a table reference, the names that it excludes, in lower case. */
export function starsOver(query: QueryNode, ref: TableRef): string[][] {
  const block = selectOver(query, ref);
  const isExists = expressionsOf(query).some((it) => it.subquery_type === 'EXISTS' && it.subquery?.node === block);
  const own = ownExpressionsOf({ ...block, cte_map: undefined, ...(isExists && { select_list: [] }) });
  return expressionsOf(block)
    .filter((star) => star.class === 'STAR')
    .filter((star) =>
      star.relation_name ? foldCase(star.relation_name) === foldCase(aliasOf(ref)) : own.includes(star),
    )
    .map((star) => (star.exclude_list ?? []).map((name) => foldCase(name)));
}

function selectOver(query: QueryNode, ref: TableRef): SyntaxNode | undefined {
  const holds = (from: TableRef | undefined): boolean =>
    !!from && (from === ref || holds(from.left) || holds(from.right));
  return nodesOf(query).find((node) => holds(node.from_table as TableRef | undefined));
}

/** Makes each table reference name its input's relation. */
export function renameInputs(query: QueryNode, inputs: ReadonlyMap<TableRef, Input>): void {
  const qualified = new Set<string>();
  for (const [ref, { alias, relation }] of inputs) {
    if (!ref.alias) qualified.add(foldCase(`${ref.schema_name || 'public'}.${alias}`));
    Object.assign(ref, { alias, schema_name: '', table_name: relation, qualified_name: { path: [relation] } });
  }
  for (const { column_names: path } of expressionsOf(query)) {
    if (path && path.length > 2 && qualified.has(foldCase(`${path[0]}.${path[1]}`))) path.shift();
  }
}
