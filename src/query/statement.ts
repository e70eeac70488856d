import type { Database } from '../duckdb/database.js';
import { LakejoinError } from '../errors.js';
import { nodesOf, parseQuery, type QueryNode, type TableRef, tableRefsOf } from '../sql/syntax.js';

export interface Statement {
  readonly sql: string;
  readonly tree: QueryNode;
  /** As the query spells them. */
  readonly tableNames: readonly string[];
}

/** The rest read files, run SQL that we have not seen, or change settings. */
const TABLE_FUNCTIONS = ['generate_series', 'json_each', 'json_tree', 'range', 'repeat', 'repeat_row', 'unnest'];

/** Parses one SELECT, DESCRIBE or SUMMARIZE, and refuses any source of rows but lake tables and generators. */
export async function parseStatement(db: Database, sql: string): Promise<Statement> {
  const tree = await parseSelect(db, sql);
  if (nodesOf(tree).some((node) => node.class === 'PARAMETER')) {
    throw new LakejoinError('config', 'The SQL has a parameter.', 'Write the value in its place.');
  }
  return { sql, tree, tableNames: tableNamesIn(tree) };
}

/** The same checks, for SQL that may have parameters. */
export async function parseSelect(db: Database, sql: string): Promise<QueryNode> {
  const tree = await parseQuery(db, sql).catch((error: unknown) => {
    if (!(error instanceof LakejoinError) || !error.message.includes('Only SELECT')) throw error;
    throw new LakejoinError(
      'config',
      'The SQL is not a SELECT.',
      'Give one SELECT, DESCRIBE or SUMMARIZE. A PIVOT must list its values with IN.',
    );
  });
  for (const node of nodesOf(tree) as TableRef[]) {
    if (node.type === 'TABLE_FUNCTION') checkFunction((node.function as { function_name: string }).function_name);
    if (node.type === 'SHOW_REF' && !node.query) {
      throw new LakejoinError(
        'config',
        'SHOW is not available.',
        'The config lists the tables, and `describe TABLE` their columns.',
      );
    }
  }
  return tree;
}

export function tableNamesIn(tree: QueryNode): string[] {
  return [...new Set(tableRefsOf(tree).map(nameOf))];
}

function checkFunction(name: string): void {
  if (TABLE_FUNCTIONS.includes(name.toLowerCase())) return;
  throw new LakejoinError(
    'config',
    `The table function ${name} is not available: a query reads the lake alone.`,
    `Select from lake tables by name, or from ${TABLE_FUNCTIONS.join(', ')}.`,
  );
}

function nameOf({ schema_name: schema, table_name: name }: TableRef): string {
  if (!schema) return name!;
  throw new LakejoinError(
    'config',
    `There is no table ${schema}.${name}: the lake has no schemas.`,
    'Name a lake table alone. Postgres tables cannot be queried here.',
  );
}
