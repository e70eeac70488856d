import { aliasOf } from './inputs.js';
import { foldCase } from './names.js';
import { nodesOf, type QueryNode, type SyntaxNode, type TableRef } from './syntax.js';

type Definitions = ReadonlyMap<
  string,
  { readonly node: QueryNode; readonly aliases: readonly string[]; readonly home: number }
>;

/** Each WITH that uses the one before it twice doubles the query. */
const MAX_NODES = 50_000;

/**
 * A copy of the query with each use of a WITH name replaced by its definition, so that each use can be restricted in
 * its own way. Undefined if the query is recursive or would grow too large.
 */
export function inlineDefinitions(query: QueryNode): QueryNode | undefined {
  if (nodesOf(query).some(({ type }) => type === 'RECURSIVE_CTE_NODE')) return undefined;
  let budget = MAX_NODES;
  let homes = 0;

  const copy = (tree: unknown, outer: Definitions): unknown => {
    if (typeof tree !== 'object' || tree === null || --budget < 0) return tree;
    if (Array.isArray(tree)) return tree.map((child) => copy(child, outer));
    const { cte_map: withClause, ...node } = tree as Partial<QueryNode>;
    const ref = tree as TableRef;
    const definition = ref.type === 'BASE_TABLE' && !ref.schema_name && outer.get(foldCase(ref.table_name!));
    if (definition) {
      const renamed = ref.column_name_alias ?? [];
      return {
        type: 'SUBQUERY',
        alias: aliasOf(ref),
        sample: ref.sample,
        comesFrom: definition.home,
        subquery: { node: copy(definition.node, new Map()), named_param_map: [] },
        column_name_alias: [...renamed, ...definition.aliases.slice(renamed.length)],
      };
    }
    let scope = outer;
    const home = homes++;
    for (const { key, value } of withClause?.map ?? []) {
      const defined = { node: copy(value.query_node, scope) as QueryNode, aliases: value.aliases ?? [], home };
      scope = new Map(scope).set(foldCase(key), defined);
    }
    const entries = Object.entries(node).map(([name, child]) => [name, copy(child, scope)]);
    return {
      ...Object.fromEntries(entries),
      ...(withClause && { cte_map: { map: [] } }),
      ...(scope !== outer && { home }),
    };
  };

  const inlined = copy(query, new Map()) as QueryNode;
  return budget < 0 ? undefined : inlined;
}

/**
 * A copy of an inlined query in which each use of a definition has a WITH name again, of its own, where the definition
 * stood. Left in a FROM clause, a definition's names could bind to the tables beside it.
 */
export function outlineDefinitions(query: QueryNode): QueryNode {
  let count = 0;
  const copy = (tree: unknown, homes: ReadonlyMap<unknown, QueryNode['cte_map']['map']>): unknown => {
    if (typeof tree !== 'object' || tree === null) return tree;
    if (Array.isArray(tree)) return tree.map((child) => copy(child, homes));
    const { home, comesFrom, ...node } = tree as SyntaxNode;
    const map: QueryNode['cte_map']['map'] = [];
    const inner = home === undefined ? homes : new Map(homes).set(home, map);
    const copied = Object.fromEntries(Object.entries(node).map(([name, child]) => [name, copy(child, inner)]));
    if (home !== undefined) return { ...copied, cte_map: { map } };
    if (comesFrom === undefined) return copied;
    const { subquery, ...ref } = copied as TableRef;
    const key = `_lj_with_${count++}`;
    homes.get(comesFrom)!.push({ key, value: { query_node: subquery!.node, materialized: 'CTE_MATERIALIZE_NEVER' } });
    return { ...ref, type: 'BASE_TABLE', table_name: key, qualified_name: { path: [key] } };
  };
  return copy(query, new Map()) as QueryNode;
}
