import type { Column, Database } from '../duckdb/database.js';
import { identifier } from '../duckdb/quote.js';
import { LakejoinError, messageOf } from '../errors.js';
import { type Anchor, chooseAnchor, type Route } from './anchor.js';
import { refuseNondeterminism } from './determinism.js';
import { type Functions, listFunctions } from './functions.js';
import { inlineDefinitions, outlineDefinitions } from './inline.js';
import { aliasOf, type Input, type InputTable, renameInputs, starsOver } from './inputs.js';
import { type Block, Lineage } from './lineage.js';
import { sameName } from './names.js';
import { Resolver, type Term } from './scope.js';
import {
  constant,
  expressionsOf,
  formatExpression,
  formatQuery,
  parseQuery,
  type QueryNode,
  type TableRef,
  tableRefsOf,
} from './syntax.js';

/** SQL over an input's columns. */
export interface TermSql {
  readonly sql: string;
  readonly columns: readonly string[];
  readonly type: string;
  /** For people. */
  readonly label: string;
}

/** One SELECT of a UNION ALL, or else the whole query. */
export interface Branch {
  readonly inputs: readonly Input[];
  /** A change to an input that the anchor's route does not reach recomputes the branch. */
  readonly anchor: BranchAnchor | undefined;
  readonly whyNoAnchor?: string;
}

export interface BranchAnchor extends Pick<Anchor, 'isRow' | 'isInKey'> {
  readonly route: Route<TermSql>;
  /** The columns of the planned query that hold the anchor. They are null in other branches' rows. */
  readonly columns: readonly string[];
}

/** How to keep a query's result current. */
export interface Plan {
  /** The user's query over the inputs' relations, with the anchors' columns and `_lj_branch` after its own. */
  readonly sql: string;
  readonly columns: readonly Column[];
  readonly branches: readonly Branch[];
  /** Floating-point results may differ in their last digits from one evaluation to the next. */
  readonly aggregates: boolean;
}

const NO_FUNCTIONS: Functions = { aggregates: new Set(), expanding: new Set(), unstable: new Set() };

/** Failures are `config` errors that call the query "it". */
export async function planQuery(
  db: Database,
  parsed: QueryNode,
  key: readonly string[],
  tableOf: (ref: TableRef) => InputTable,
): Promise<Plan> {
  const calls = expressionsOf(parsed).flatMap(({ function_name: name }) => name?.toLowerCase() ?? []);
  const functions = calls.length > 0 ? await listFunctions(db) : NO_FUNCTIONS;
  refuseNondeterminism(parsed, functions, tableRefsOf(parsed).map(tableOf));

  const inlined = inlineDefinitions(parsed);
  const query = inlined ?? structuredClone(parsed);
  const inputs = new Map(tableRefsOf(query).map((ref, index) => [ref, inputOf(query, ref, tableOf(ref), index)]));
  renameInputs(query, inputs);
  const lineage = new Lineage(inputs, new Resolver(functions));
  lineage.query(query);
  if (query.modifiers.every(({ type }) => type === 'ORDER_MODIFIER')) query.modifiers = [];

  const all = [...inputs.values()];
  const sql = await formatQuery(db, outlineDefinitions(query));
  const columns = await describe(db, query, all).catch((cause: unknown) => {
    throw bindingRefusal(cause);
  });
  const aggregates = calls.some((name) => functions.aggregates.has(name));
  const whole = (whyNoAnchor: string): Plan => ({
    sql: `select *, 0 as _lj_branch from (${sql})`,
    columns,
    branches: [{ inputs: all, anchor: undefined, whyNoAnchor }],
    aggregates,
  });
  if (!inlined) return whole('its WITH is recursive or very large');
  const selects = selectsOf(query);
  if (!selects) return whole('it combines SELECTs in another way than a plain UNION ALL');

  const positions = key.map((name) => columns.findIndex((column) => sameName(column.name, name)));
  const branches = await anchorBranches(db, selects, lineage, positions);
  const anchored = await formatQuery(db, outlineDefinitions(query));
  return describe(db, query, all).then(
    () => ({ sql: anchored, columns, branches, aggregates }),
    () => whole('its select list cannot take the anchor'),
  );
}

/** A WITH clause that defines the inputs' relations, in the order given. */
export function withInputs(inputs: readonly Input[], rowsOf: (input: Input) => string): string {
  const definitions = inputs.map((input) => {
    const placeholders = input.excluded.map((name) => `, null as ${identifier(name)}`).join('');
    return `${input.relation} as (select *${placeholders} from (${rowsOf(input)}))`;
  });
  return inputs.length > 0 ? `with ${definitions.join(',\n')}` : '';
}

export function emptySql({ table }: Input): string {
  return `select ${table.columns.map(({ name, type }) => `null::${type} as ${identifier(name)}`).join(', ')} where false`;
}

/** Binds the query itself: as a subquery, two columns of one name would be renamed in silence. */
async function describe(db: Database, query: QueryNode, inputs: readonly Input[]): Promise<Column[]> {
  const { cte_map: empty } = await parseQuery(db, `${withInputs(inputs, emptySql)} select 1`);
  const outlined = outlineDefinitions(query);
  return db.describe(await formatQuery(db, { ...outlined, cte_map: { map: [...empty.map, ...outlined.cte_map.map] } }));
}

function inputOf(query: QueryNode, ref: TableRef, table: InputTable, index: number): Input {
  // A name that the table lacks must fail to bind: a misspelt exclusion would let the column into the lake.
  const excluded = [...new Set(starsOver(query, ref).flat())].filter((name) => {
    const has = (columns: readonly { name: string }[]): boolean => columns.some((it) => sameName(it.name, name));
    return has(table.catalog.columns) && !has(table.columns);
  });
  return { table, alias: aliasOf(ref), relation: `_lj_input_${index}`, excluded };
}

function selectsOf(node: QueryNode): QueryNode[] | undefined {
  if (node.type === 'SELECT_NODE') return [node];
  if (node.setop_type !== 'UNION' || !node.setop_all || node.modifiers.length > 0) return undefined;
  const children = node.children!.map(selectsOf);
  return children.includes(undefined) ? undefined : (children as QueryNode[][]).flat();
}

/** Chooses each SELECT's anchor, and adds all the anchors' columns to each select list. */
async function anchorBranches(
  db: Database,
  selects: readonly QueryNode[],
  lineage: Lineage,
  keyPositions: readonly number[],
): Promise<Branch[]> {
  const branches: Branch[] = [];
  for (const [index, select] of selects.entries()) {
    const block = lineage.blocks.get(select)!;
    const inputs = tableRefsOf(select).map((ref) => lineage.inputs.get(ref)!);
    const keyTerms = keyPositions.flatMap((position) => block.fields[position]?.term ?? []);
    const anchor = chooseAnchor(select, block, lineage.links, keyTerms);
    const columns = (anchor?.expressions ?? []).map((_, at) => `_lj_anchor_${index}_${at}`);
    for (const other of selects) {
      const items = columns.map((alias, at) =>
        other === select ? { ...anchor!.expressions[at]!, alias } : constant('NULL_LITERAL', '', alias),
      );
      other.select_list = [...other.select_list!, ...items];
    }
    if (anchor) {
      const { isRow, isInKey } = anchor;
      branches.push({ inputs, anchor: { route: await routeSql(db, anchor.route), columns, isRow, isInKey } });
    } else {
      branches.push({ inputs, anchor, whyNoAnchor: whyNoAnchor(block) });
    }
  }
  selects.forEach((select, index) => select.select_list!.push(constant('INTEGER', `${index}`, '_lj_branch')));
  return branches;
}

function whyNoAnchor({ groupings }: Block): string {
  const clause = (groupings.find(({ by }) => by.length === 0) ?? groupings[0])?.clause;
  return clause
    ? `its ${clause} is not divided by columns of a table that every result comes from`
    : 'there is no table that every result comes from one row of';
}

/** The query may guard an expression or a comparison with a filter, which a route does not apply: neither may fail. */
async function routeSql(db: Database, { input, terms, onto, children }: Route<Term>): Promise<Route<TermSql>> {
  const route = { input, terms: [] as TermSql[], onto: [] as TermSql[], children: [] as Route<TermSql>[] };
  for (const [at, term] of terms.entries()) {
    const own = await termSql(db, term);
    const other = onto[at] && (await termSql(db, onto[at]));
    route.terms.push(other ? comparableWith(own, other) : own);
    if (other) route.onto.push(comparableWith(other, own));
  }
  for (const child of children) route.children.push(await routeSql(db, child));
  return route;
}

async function termSql(db: Database, { input, expression, columns }: Term): Promise<TermSql> {
  const isColumn = expression.class === 'COLUMN_REF';
  const text = isColumn ? identifier(columns[0]!) : await formatExpression(db, expression);
  const sql = isColumn ? text : `try(${text})`;
  const [described] = await db.describe(`select ${sql} from (${emptySql(input)})`);
  return { sql, columns, type: described!.type.toString(), label: isColumn ? `${input.alias}.${columns[0]}` : text };
}

/** DuckDB compares text with another type by casting the text. */
function comparableWith(term: TermSql, { type }: TermSql): TermSql {
  return term.type === 'VARCHAR' && type !== 'VARCHAR' ? { ...term, sql: `try_cast(${term.sql} as ${type})` } : term;
}

/** What DuckDB has against a query, as a sentence. */
export function bindingProblem(cause: unknown): string {
  return messageOf(cause)
    .replace(/^.*?\w+ Error: /, '')
    .split(/\n+(?:LINE \d|Candidate bindings|: Candidate)/)[0]!
    .replaceAll('Values list', 'Table')
    .replace(/[.!]?\s*$/, '.');
}

function bindingRefusal(cause: unknown): LakejoinError {
  const remedy = "Check its names against Postgres's tables, and its functions against DuckDB's dialect.";
  return new LakejoinError('config', `It cannot run: ${bindingProblem(cause)}`, remedy, { cause });
}
