/** A view cannot have a column that `*` passes over. So views get the meta columns in use, and each `*` an EXCLUDE. */
import type { Database } from '../duckdb/database.js';
import { LakejoinError } from '../errors.js';
import { META_COLUMNS } from '../hudi/columns.js';
import {
  type Expression,
  formatQuery,
  nodesOf,
  ownExpressionsOf,
  type QueryNode,
  type TableRef,
  tableRefsOf,
} from '../sql/syntax.js';
import type { Statement } from './statement.js';

export function metaColumnsIn(sql: string): string[] {
  return META_COLUMNS.filter((name) => sql.toLowerCase().includes(name));
}

/** The statement's SQL, such that no `*` takes these columns from a lake table. */
export async function hideMetaColumns(db: Database, statement: Statement, columns: readonly string[]): Promise<string> {
  if (columns.length === 0) return statement.sql;
  const tree = structuredClone(statement.tree);
  const lakeRefs = new Set(tableRefsOf(tree));
  let isChanged = false;
  for (const node of nodesOf(tree)) {
    checkNoImplicitUse(node as TableRef, lakeRefs);
    if (node.type !== 'SELECT_NODE') continue;
    const { from_table: from, select_list: items, where_clause: where } = node as QueryNode;
    const aliases = visibleTables(from!).flatMap((ref) => (lakeRefs.has(ref) ? ref.alias || ref.table_name! : []));
    for (const star of starsOf([items, where])) {
      const relation = String(star.relation_name).toLowerCase();
      const tables = aliases.filter((alias) => !relation || alias.toLowerCase() === relation);
      const mentioned = JSON.stringify(star).toLowerCase();
      for (const column of columns.filter((name) => !mentioned.includes(`"${name}"`))) {
        const excluded = tables.map((table) => ({ catalog: '', schema: '', table, column }));
        (star.qualified_exclude_list as object[]).push(...excluded);
        isChanged ||= excluded.length > 0;
      }
    }
  }
  if (!isChanged) return statement.sql;
  return formatQuery(db, tree).catch((cause: unknown) => {
    const message = 'This query cannot have both * and a _hoodie_ column.';
    throw new LakejoinError('config', message, 'List the columns in place of *.', { cause });
  });
}

/** These take every column of a table, so a meta column would change their result. */
function checkNoImplicitUse(ref: TableRef, lakeRefs: ReadonlySet<TableRef>): void {
  const hasLakeTable = (side: unknown): boolean => visibleTables(side as TableRef).some((leaf) => lakeRefs.has(leaf));
  const isNatural = ref.ref_type === 'NATURAL' && hasLakeTable(ref.left) && hasLakeTable(ref.right);
  if (!isNatural && !(ref.type === 'PIVOT' && hasLakeTable(ref.source))) return;
  throw new LakejoinError(
    'config',
    `A query that names a _hoodie_ column cannot apply ${isNatural ? 'NATURAL JOIN' : 'PIVOT'} to lake tables directly.`,
    'Apply it to a subquery that selects the columns that you need.',
  );
}

function visibleTables(ref: TableRef): TableRef[] {
  if (ref.type !== 'JOIN') return [ref];
  return (ref.join_type === 'SEMI' || ref.join_type === 'ANTI' ? [ref.left!] : [ref.left!, ref.right!]).flatMap(
    visibleTables,
  );
}

/** Leaves out the stars of subqueries, and `columns(pattern)`, which says for itself what it wants. */
function starsOf(clauses: unknown): Expression[] {
  return ownExpressionsOf(clauses).filter((node) => node.class === 'STAR' && !node.expr);
}
