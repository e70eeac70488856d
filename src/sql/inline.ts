import { aliasOf } from './inputs.js';
import { foldCase } from './names.js';
import { nodesOf, type QueryNode, type TableRef } from './syntax.js';

type Definitions = ReadonlyMap<string, { readonly node: QueryNode; readonly aliases: readonly string[] }>;

/** Each WITH that uses the one before it twice doubles the query. */
const MAX_NODES = 50_000;

/**
 * A copy of the query with each use of a WITH name replaced by its definition, so that each use can be restricted in
 * its own way. Undefined if the query is recursive or would grow too large.
 */
export function inlineDefinitions(query: QueryNode): QueryNode | undefined {
  if (nodesOf(query).some(({ type }) => type === 'RECURSIVE_CTE_NODE')) return undefined;
  let budget = MAX_NODES;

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
        subquery: { node: copy(definition.node, new Map()), named_param_map: [] },
        column_name_alias: [...renamed, ...definition.aliases.slice(renamed.length)],
      };
    }
    let scope = outer;
    for (const { key, value } of withClause?.map ?? []) {
      const defined = { node: copy(value.query_node, scope) as QueryNode, aliases: value.aliases ?? [] };
      scope = new Map(scope).set(foldCase(key), defined);
    }
    const entries = Object.entries(node).map(([name, child]) => [name, copy(child, scope)]);
    return { ...Object.fromEntries(entries), ...(withClause && { cte_map: { map: [] } }) };
  };

  const inlined = copy(query, new Map()) as QueryNode;
  return budget < 0 ? undefined : inlined;
}
