import type { Database } from '../duckdb/database.js';
import { identifiers, sameColumns } from '../duckdb/quote.js';
import { storeRows } from '../duckdb/wide-rows.js';
import { flatten, type Route } from '../sql/anchor.js';
import type { Input, InputTable } from '../sql/inputs.js';
import { type Branch, type BranchAnchor, emptySql, type Plan, type TermSql, withInputs } from '../sql/plan.js';
import { columnsSql, type MirrorChange, mirrorSql } from './mirror.js';

/** Part of a query's result, evaluated anew. */
export interface Evaluation {
  /** The planned query's rows, with `_lj_time`: the commit time of the last change that reached each. */
  readonly rows: string;
  /** Narrows rows that have the anchor columns and `_lj_branch` to those that `rows` supersedes. */
  readonly superseded: (rows: string) => string;
  /** Adds `_lj_time` to superseded rows: the commit time of the last change that can have reached each. */
  readonly timed: (rows: string) => Promise<string>;
  /** No row outside this part can have the key of a row inside it. */
  readonly ownsKeys: boolean;
  readonly release: () => Promise<void>;
}

type Changes = ReadonlyMap<InputTable, MirrorChange>;
type Path = Route<TermSql>;

/** What to evaluate of one branch. */
interface Slice {
  readonly branch: number;
  /** Each input's rows, parents before the children that are restricted by them. */
  readonly inputs: ReadonlyMap<Input, string>;
  /** Absent if the whole branch is evaluated. */
  readonly anchors?: Anchors;
  /** For a whole branch that changed. Few tables ask, so it is worked out on demand. */
  readonly timing?: () => Promise<Timing>;
}

interface Anchors {
  readonly table: string;
  readonly match: string;
}

/** When the changes to a branch came. */
interface Timing {
  /** Those that can be traced to anchors. */
  readonly anchors: Anchors | undefined;
  /** SQL for the times of those that can reach any row. */
  readonly untraced: readonly string[];
}

/** The columns of a table whose old values decide which anchors a change reaches. */
export function oldColumnsOf(table: InputTable, plans: readonly Plan[]): string[] {
  const routes = plans.flatMap(({ branches }) =>
    branches.flatMap(({ anchor }) => (anchor ? flatten(anchor.route) : [])),
  );
  const needy = routes.filter((route) => route.input.table === table && needsOldRow(route));
  return [...new Set(needy.flatMap(({ terms }) => terms.flatMap(({ columns }) => columns)))];
}

export function evaluateAll(plan: Plan, time: number): Evaluation {
  return evaluationOf(plan, plan.branches.map(wholeSlice), time, () => Promise.resolve());
}

/** Evaluates what the changes can have affected, on mirrors that have them already. Undefined if that is nothing. */
export async function evaluateChanges(
  db: Database,
  plan: Plan,
  changes: Changes,
  time: number,
): Promise<Evaluation | undefined> {
  const slices: Slice[] = [];
  const temporaries: string[] = [];
  const create = async (name: string, sql: string): Promise<string> => {
    temporaries.push(name);
    return (await storeRows(db, name, [sql])).select();
  };
  for (const [index, branch] of plan.branches.entries()) {
    const changed = branch.inputs.filter(({ table }) => changes.has(table));
    if (changed.length === 0) continue;
    const routes = branch.anchor ? flatten(branch.anchor.route) : [];
    const traced = changed.filter((input) => routes.some((route) => route.input === input));
    const isNarrow = changed.every((input) => traced.includes(input) && !changes.get(input.table)!.truncatedAt);
    const narrow = (): Promise<Slice> => narrowSlice(branch, index, changes, create);
    const timing = async (): Promise<Timing> => ({
      anchors: traced.length > 0 ? (await narrow()).anchors : undefined,
      untraced: changed.flatMap((input) =>
        untracedTimes(
          changes.get(input.table)!,
          routes.find((it) => it.input === input),
        ),
      ),
    });
    slices.push(isNarrow ? await narrow() : { ...wholeSlice(branch, index), timing });
  }
  const release = async (): Promise<void> => {
    for (const name of temporaries) await db.run(`drop table ${name}`);
  };
  return slices.length > 0 ? evaluationOf(plan, slices, time, release) : undefined;
}

function evaluationOf(plan: Plan, slices: readonly Slice[], time: number, release: () => Promise<void>): Evaluation {
  const inputs = new Map(slices.flatMap((slice) => [...slice.inputs]));
  const idle = plan.branches.flatMap((branch) => branch.inputs).filter((input) => !inputs.has(input));
  const anchors = slices.flatMap((slice) => slice.anchors ?? []);
  const rows = `
    select r.*, coalesce(${[...anchors.map(({ table }) => `${table}._lj_time`), `${time}::bigint`].join(', ')}) as _lj_time
    from (${withInputs([...inputs.keys(), ...idle], (input) => inputs.get(input) ?? emptySql(input))}
          from (${plan.sql}) where _lj_branch in (${slices.map(({ branch }) => branch).join(', ')})) r
    ${anchors.map(({ table, match }) => `left join ${table} on ${match}`).join('\n')}`;
  const superseded = (old: string): string =>
    slices
      .map(({ branch, anchors }) =>
        anchors
          ? `from (${old}) r semi join ${anchors.table} on ${anchors.match}`
          : `from (${old}) where _lj_branch = ${branch}`,
      )
      .join(' union all ');
  const isWhole = slices.length === plan.branches.length && anchors.length === 0;
  const ownsKeys = isWhole || (plan.branches.length === 1 && plan.branches[0]!.anchor!.isInKey);
  return { rows, superseded, timed: (old) => timedSql(old, slices, time), ownsKeys, release };
}

async function timedSql(rows: string, slices: readonly Slice[], time: number): Promise<string> {
  const times: string[] = [];
  const joins: string[] = [];
  for (const slice of slices) {
    const { anchors, untraced } = (await slice.timing?.()) ?? { anchors: slice.anchors, untraced: [] };
    times.push(...untraced.map((sql) => `if(r._lj_branch = ${slice.branch}, ${sql}, null)`));
    if (!anchors) continue;
    times.push(`${anchors.table}._lj_time`);
    joins.push(`left join ${anchors.table} on ${anchors.match}`);
  }
  return `
    select r.*, coalesce(greatest(${['null::bigint', ...times].join(', ')}), ${time}) as _lj_time
    from (${rows}) r ${joins.join('\n')}`;
}

function untracedTimes({ changed, truncatedAt }: MirrorChange, route: Path | undefined): string[] {
  // After a TRUNCATE there are no old rows to walk from.
  const isTraced = route && !(truncatedAt && needsOldRow(route));
  return [...(truncatedAt ? [`${truncatedAt}`] : []), ...(isTraced ? [] : [`(select max(_lj_time) from ${changed})`])];
}

function wholeSlice({ inputs }: Branch, branch: number): Slice {
  return { branch, inputs: new Map(inputs.map((input) => [input, mirrorSql(input.table)])) };
}

async function narrowSlice(
  { inputs: all, anchor }: Branch,
  branch: number,
  changes: Changes,
  create: (name: string, sql: string) => Promise<string>,
): Promise<Slice> {
  const { route, columns, isRow } = anchor as BranchAnchor;
  const { table } = route.input;
  let hits = hitsOf(route, changes);
  // The rows that were hit are the rows to evaluate, so keeping them saves a scan of the largest table.
  if (isRow && hits.length > 0) hits = [await create(`hits_${branch}`, hits.join(' union all '))];
  const anchors = `anchors_${branch}`;
  await create(anchors, `select *, ${branch} as _lj_branch from (${reachedSql(route, columns, hits, changes)!})`);
  const equals = isRow ? '=' : 'is not distinct from';
  const matching = (values: readonly string[]): string =>
    values.map((value, at) => `${value} ${equals} ${anchors}.${columns[at]}`).join(' and ');

  const inputs = new Map<Input, string>();
  const anchored = `from (${mirrorSql(table)}) semi join ${anchors} on ${matching(route.terms.map(({ sql }) => sql))}`;
  inputs.set(route.input, isRow ? touchedRowsSql(route, hits[0], changes.get(table)) : anchored);
  for (const parent of flatten(route)) {
    for (const child of parent.children) inputs.set(child.input, matchingRowsSql(child, parent.input));
  }
  for (const input of all) if (!inputs.has(input)) inputs.set(input, mirrorSql(input.table));
  const match = `${matching(columns.map((name) => `r.${name}`))} and r._lj_branch = ${anchors}._lj_branch`;
  return { branch, inputs, anchors: { table: anchors, match } };
}

/**
 * The distinct values of a route's terms that the changes reach, with `_lj_time`. Walking the new mirrors is enough: on
 * an old way to the anchor, the changed row nearest to it starts a walk of its own, over rows that are as they were.
 */
function reachedSql(
  route: Path,
  names: readonly string[],
  hits: readonly string[],
  changes: Changes,
): string | undefined {
  const change = changes.get(route.input.table);
  const images = !change
    ? []
    : needsOldRow(route)
      ? [`from ${change.changed} where _lj_live`, `from ${change.replaced}`]
      : [`from ${change.changed}`];
  const terms = route.terms.map(({ sql }, at) => `${sql} as ${names[at]}`).join(', ');
  const parts = [...images, ...hits].map((rows) => `select ${terms}, _lj_time from (${rows})`);
  if (parts.length === 0) return undefined;
  return `select ${names.join(', ')}, max(_lj_time) as _lj_time from (${parts.join(' union all ')}) group by all`;
}

/** For each child that the changes reach, the rows of a route's input that it leads to, with `_lj_time`. */
function hitsOf({ input: { table }, children }: Path, changes: Changes): string[] {
  return children.flatMap((child) => {
    const names = child.terms.map((_, at) => `_lj_${at}`);
    const reached = reachedSql(child, names, hitsOf(child, changes), changes);
    const match = child.onto.map(({ sql }, at) => `${sql} = ${names[at]}`).join(' and ');
    return reached
      ? `select ${columnsSql(table)}, _lj_time from (${mirrorSql(table)}) join (${reached}) on ${match}`
      : [];
  });
}

function touchedRowsSql(
  { input: { table }, children }: Path,
  hits: string | undefined,
  change: MirrorChange | undefined,
): string {
  const once = children.length > 1 ? `distinct on (${identifiers(table.key)})` : '';
  const unchanged = change ? `anti join ${change.changed} c on ${sameColumns(table.key, 'h', 'c')}` : '';
  const parts = [change?.live, hits && `(select ${once} ${columnsSql(table)} from (${hits}) h ${unchanged})`];
  return parts.filter(Boolean).join(' union all ');
}

/** DuckDB would not carry the restriction into a subquery that groups, or past a second join. */
function matchingRowsSql({ input: { table }, terms, onto }: Path, parent: Input): string {
  const wanted = `select ${onto.map(({ sql }, at) => `${sql} as _lj_${at}`).join(', ')} from ${parent.relation}`;
  return `from (${mirrorSql(table)}) semi join (${wanted}) on ${terms.map(({ sql }, at) => `${sql} = _lj_${at}`).join(' and ')}`;
}

function needsOldRow({ input, terms }: Path): boolean {
  return terms.some(({ columns }) => columns.some((column) => !input.table.key.includes(column)));
}
