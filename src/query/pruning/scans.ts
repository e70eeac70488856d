/** Walks a query from its tables up. What it does not understand it leaves unfiltered. */
import type { QueryNode, TableRef } from '../../sql/syntax.js';
import { joinRelations } from './joins.js';
import { type Output, type Relation, type Scan, type Source, UNKNOWN } from './relation.js';
import { selectFrom } from './select.js';

/** How to walk each name that a WITH defines. Each use is walked anew, since each has filters of its own. */
type Scope = ReadonlyMap<string, () => Relation>;

/** WITH queries that each use the last one twice would take for ever. */
const MAX_STEPS = 2000;

/** Every place where the query reads a source, with the filters that apply there. */
export function scansOf(tree: QueryNode, sources: readonly Source[]): Scan[] {
  const scans: Scan[] = [];
  let steps = 0;

  function walk(node: unknown, scope: Scope): void {
    if (typeof node !== 'object' || node === null) return;
    if ('cte_map' in node) walkQuery(node as QueryNode, scope);
    else if ('type' in node && node.type === 'BASE_TABLE') walkTable((node as TableRef).table_name!, scope);
    else for (const child of Object.values(node)) walk(child, scope);
  }

  function walkQuery(node: QueryNode, outer: Scope): Relation {
    if (++steps > MAX_STEPS) return UNKNOWN;
    const { cte_map: withClause, from_table: from, ...clauses } = node;
    let scope = outer;
    for (const { key, value } of withClause.map) {
      const before = scope;
      scope = define(before, key, () => renamed(walkQuery(value.query_node, before), value.aliases));
    }
    if (typeof node.cte_name === 'string') scope = defineRecursive(node.cte_name, scope);
    walk(clauses, scope);
    const rows = from && walkFrom(from, scope);
    return rows && node.type === 'SELECT_NODE' ? selectFrom(node, rows) : UNKNOWN;
  }

  /** In the first half of a recursive query, its name still means what it did outside. */
  function defineRecursive(name: string, outer: Scope): Scope {
    return define(outer, name, () => {
      walkTable(name, outer);
      return UNKNOWN;
    });
  }

  function walkFrom(ref: TableRef, scope: Scope): Relation {
    switch (ref.type) {
      case 'BASE_TABLE':
        return aliased(walkTable(ref.table_name!, scope), ref);
      case 'SUBQUERY':
        return aliased(walkQuery((ref.subquery as { node: QueryNode }).node, scope), ref);
      case 'JOIN': {
        const { left, right, ...rest } = ref;
        walk(rest, scope);
        const joined = joinRelations(ref, { left: walkFrom(left!, scope), right: walkFrom(right!, scope) });
        return ref.alias || ref.sample ? UNKNOWN : joined;
      }
      default:
        if (ref.show_type !== 'DESCRIBE') walk(ref, scope);
        return UNKNOWN;
    }
  }

  function walkTable(spelling: string, scope: Scope): Relation {
    const name = spelling.toLowerCase();
    if (scope.has(name)) return scope.get(name)!();
    const source = sources.find((candidate) => candidate.name.toLowerCase() === name);
    if (!source) return UNKNOWN;
    const scan: Scan = { source, filters: [], isOptional: false };
    scans.push(scan);
    return relationOf(scan);
  }

  walkQuery(tree, new Map());
  return steps > MAX_STEPS ? sources.map((source) => ({ source, filters: [], isOptional: false })) : scans;
}

function define(scope: Scope, name: string, walk: () => Relation): Scope {
  return new Map(scope).set(name.toLowerCase(), walk);
}

function relationOf(scan: Scan): Relation {
  const { columns, partitionColumns } = scan.source;
  const outputs = columns.map((column): Output => {
    const expression = { class: 'COLUMN_REF', type: 'COLUMN_REF', alias: '', column_names: [column] };
    return { name: column.toLowerCase(), origin: partitionColumns.includes(column) ? { scan, expression } : undefined };
  });
  return { outputs, isComplete: true };
}

function aliased(relation: Relation, ref: TableRef): Relation {
  if (ref.sample) return UNKNOWN;
  const table = (ref.alias || ref.table_name)?.toLowerCase();
  const { outputs, isComplete } = renamed(relation, ref.column_name_alias);
  return { outputs: outputs.map((output) => ({ ...output, table })), isComplete };
}

/** A list of new names goes by position, which is not tracked. */
function renamed(relation: Relation, names: readonly string[] = []): Relation {
  return names.length > 0 ? UNKNOWN : relation;
}
