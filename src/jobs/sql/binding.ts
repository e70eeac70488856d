/** Puts the values of parameters into a query's syntax tree. The parser never sees a value, only a marker of its name. */
import type { Database } from '../../duckdb/database.js';
import { identifier } from '../../duckdb/quote.js';
import { LakejoinError } from '../../errors.js';
import { DuckDBTypeId } from '../../packages/duckdb.js';
import { parseSelect } from '../../query/statement.js';
import {
  constant,
  type Expression,
  expressionsOf,
  formatQuery,
  nodesOf,
  parseQuery,
  type QueryNode,
  tableRefsOf,
} from '../../sql/syntax.js';
import { type Parameter, RESERVED_PARAMETERS } from './parameters.js';

type Parameters = ReadonlyMap<string, Parameter>;

export interface BoundQuery {
  readonly tree: QueryNode;
  /** The places where a value has the type that it looks like, but may be meant as text. */
  readonly guesses: readonly { readonly node: Expression; readonly text: string }[];
}

/** DuckDB takes no parameter in the place of a table, but it takes a name both there and in place of a value. */
const MARKER = '_lj_$';

export async function bindParameters(db: Database, sql: string, parameters: Parameters): Promise<BoundQuery> {
  const tree = await parseSelect(db, await withMarkers(db, sql, parameters));
  bindTables(tree, parameters);
  const outputs = new Set(nodesOf(tree).flatMap((node) => (node as QueryNode).select_list ?? []));
  const guesses: BoundQuery['guesses'][number][] = [];
  for (const node of expressionsOf(tree)) {
    if (node.class === 'PARAMETER') throw mistake('The SQL has a parameter without a name.', 'Write it as $name.');
    const name = node.column_names?.length === 1 ? markedName(node.column_names[0]) : undefined;
    if (name === undefined) continue;
    const parameter = parameters.get(name)!;
    if (parameter.text.includes('\0')) throw mistake(`The value of $${name} has a NUL character.`, 'Remove it.');
    if (outputs.has(node)) node.alias ||= name;
    replace(node, await valueOf(db, parameter));
    if (parameter.type !== 'text' && !RESERVED_PARAMETERS.includes(name)) guesses.push({ node, text: parameter.text });
  }
  const misplaced = nodesOf(tree)
    .flatMap((node) => Object.values(node).flat())
    .map(markedName)
    .find((name) => name !== undefined && parameters.has(name));
  if (misplaced) {
    throw mistake(
      `The parameter $${misplaced} stands where neither a value nor a table can.`,
      `It cannot name a column or an alias. To give it a type, write $${misplaced}::date, for example.`,
    );
  }
  return { tree, guesses };
}

/**
 * Makes a value text wherever DuckDB would want text of a parameter: against a column of strings, `200` as a number
 * would convert the column, and fail on `-` or match `0200`. The query's tables must exist.
 */
export async function settleTypes(db: Database, { tree, guesses }: BoundQuery): Promise<void> {
  const values = guesses.map(({ node }) => ({ ...node }));
  // One at a time, since a parameter whose type DuckDB cannot tell hides the types of all. The others are nulls at
  // first, which sway no type, and then their values, since a null also makes null of an expression that it is in.
  for (const standIn of [() => constant('NULL_LITERAL', 'NULL'), (index: number) => values[index]!]) {
    for (const [index, { node }] of guesses.entries()) replace(node, standIn(index));
    for (const [index, { node, text }] of guesses.entries()) {
      if (values[index]!.class === 'CONSTANT') continue;
      replace(node, { class: 'PARAMETER', type: 'VALUE_PARAMETER', alias: '', identifier: '1' });
      if (await wantsText(db, tree)) values[index] = constant('STRING', text);
      replace(node, standIn(index));
    }
  }
}

async function wantsText(db: Database, tree: QueryNode): Promise<boolean> {
  // A query that is wrong fails later, with its values in place.
  const statement = await db.connection.prepare(await formatQuery(db, tree)).catch(() => undefined);
  if (!statement) return false;
  try {
    return statement.parameterCount === 1 && statement.parameterTypeId(1) === DuckDBTypeId.VARCHAR;
  } finally {
    statement.destroySync();
  }
}

/** DuckDB's own tokens tell a parameter from the same letters in a string, a quoted name or a comment. */
async function withMarkers(db: Database, sql: string, parameters: Parameters): Promise<string> {
  const tokens = await tokensOf(db, sql);
  const bytes = Buffer.from(sql);
  let marked = '';
  let done = 0;
  for (const [index, { start, word }] of tokens.entries()) {
    const next = tokens[index + 1];
    if (word === '$' && next?.word === '{') throw mistake('The SQL has ${…}.', 'Write a parameter as $name.');
    if (word !== '$' || next?.start !== start + 1 || !/^[A-Za-z_]\w*$/.test(next.word)) continue;
    const name = next.word;
    if (!parameters.has(name)) {
      const known = [...parameters.keys()].map((other) => `$${other}`).join(', ');
      throw mistake(`There is no parameter $${name}.`, `Declare it under \`params\`, or use one of ${known}.`);
    }
    const marker = identifier(MARKER + name);
    // `interval 7 day` takes anything but a literal only in brackets.
    const isCount = tokens[index - 1]?.word.toLowerCase() === 'interval';
    marked += `${bytes.toString('utf8', done, start)} ${isCount ? `(${marker})` : marker} `;
    done = next.start + name.length;
  }
  return marked + bytes.toString('utf8', done);
}

async function tokensOf(db: Database, sql: string): Promise<{ start: number; word: string }[]> {
  // What has no tokens does not parse either, and the parser says why.
  const reader = await db.connection
    .runAndReadAll('select start::integer as start, word from sql_tokenize($1) order by start', [sql])
    .catch(() => undefined);
  return (reader?.getRowObjectsJS() ?? []) as { start: number; word: string }[];
}

function bindTables(tree: QueryNode, parameters: Parameters): void {
  const marked = tableRefsOf(tree).flatMap((ref) => {
    const name = markedName(ref.table_name);
    return name === undefined || ref.schema_name ? [] : { ref, name, table: parameters.get(name)!.text };
  });
  for (const { ref, name, table } of marked) {
    Object.assign(ref, { table_name: table, qualified_name: { path: [table] }, spelling: undefined });
    if (!tableRefsOf(tree).includes(ref)) {
      throw mistake(`The table in $${name} has the name of a WITH query, which would hide it.`, 'Rename that query.');
    }
    // As in `$source.views` and `$source.*`.
    for (const node of expressionsOf(tree)) {
      if (markedName(node.relation_name) === name) node.relation_name = table;
      const path = node.column_names ?? [];
      if (path.length > 1 && markedName(path[0]) === name) path[0] = table;
    }
  }
}

/** A cast, since a bare number in GROUP BY or ORDER BY would be the position of a column. */
async function valueOf(db: Database, parameter: Parameter): Promise<Expression> {
  const text = constant('STRING', parameter.text);
  if (parameter.type === 'text') return text;
  const [cast] = (await parseQuery(db, `select cast(null as ${sqlTypeOf(parameter)})`)).select_list!;
  return { ...cast!, child: text };
}

function sqlTypeOf({ type, text }: Parameter): string {
  if (type === 'timestamp') return 'timestamptz';
  if (type !== 'integer' && type !== 'decimal') return type;
  const fits = (bits: number): boolean => type === 'integer' && BigInt.asIntN(bits, BigInt(text)) === BigInt(text);
  if (fits(64)) return fits(32) ? 'integer' : 'bigint';
  return `decimal(${text.replace(/\D/g, '').length}, ${text.split('.')[1]?.length ?? 0})`;
}

/** In place, so that whatever holds the node has the new one. It keeps its alias. */
function replace(node: Expression, value: Expression): void {
  const { alias } = node;
  for (const key of Object.keys(node)) Reflect.deleteProperty(node, key);
  Object.assign(node, value, { alias });
}

function markedName(text: unknown): string | undefined {
  return typeof text === 'string' && text.startsWith(MARKER) ? text.slice(MARKER.length) : undefined;
}

function mistake(message: string, remedy: string): LakejoinError {
  return new LakejoinError('config', message, remedy);
}
