import type { Config } from '../config/config.js';
import type { Database } from '../duckdb/database.js';
import type { LakejoinError } from '../errors.js';
import { Queries, type Report } from '../pipeline/blueprint.js';
import { type CatalogColumn, type CatalogTable, displayName } from '../postgres/catalog.js';
import type { Connection } from '../postgres/connection.js';
import { coverageProblems, readTerms, sharedProblems } from '../postgres/shared-publication.js';
import { overlaps, tableProblems } from '../postgres/table-rules.js';
import type { Contents } from './config-text.js';
import { columnObstacle, type Proposal, Proposer } from './proposals.js';
import { publisherProblems } from './publisher.js';
import type { Survey } from './survey.js';

/** What a config is drafted with. */
export interface Desk {
  readonly sql: Connection;
  readonly db: Database;
  readonly version: number;
  readonly survey: Survey;
}

export interface Draft extends Contents {
  /** The columns that the proposals read. */
  readonly usage: ReadonlyMap<CatalogTable, readonly CatalogColumn[]>;
}

/** Proposes all that the role can read and follow, and that `publication` sends if it exists. */
export async function draftTables({ sql, db, version, survey }: Desk, publication: string | undefined): Promise<Draft> {
  const terms = publication === undefined ? undefined : await readTerms(sql, publication);
  const unsent = (table: CatalogTable, columns: readonly CatalogColumn[]): LakejoinError[] =>
    terms ? [...coverageProblems(publication!, terms, table, columns, version)] : [];
  const keywords = await db.rows<{ word: string }>(
    `select keyword_name as word from duckdb_keywords() where keyword_category <> 'unreserved'`,
  );
  const obstacle = (table: CatalogTable, column: CatalogColumn): string | undefined =>
    columnObstacle(table, column, version) ??
    (unsent(table, [column]).length > unsent(table, []).length ? 'is not published' : undefined);
  const proposer = new Proposer(survey, new Set(keywords.map(({ word }) => word)), obstacle);

  const usage = new Map<CatalogTable, CatalogColumn[]>();
  const omissions: string[] = [];
  for (const table of survey.tables) {
    const usable = proposer.usable(table);
    // The key cannot be left out, and a query cannot tell it from a column that differs only in case.
    const isKey = ({ name }: CatalogColumn): boolean =>
      !!table.key?.some((it) => it.toLowerCase() === name.toLowerCase());
    const needed = table.columns.filter((column) => usable.includes(column) || isKey(column));
    const clashes = survey.tables.filter((other) => other.descendants.some(({ oid }) => oid === table.oid));
    const [problem] = [
      ...tableProblems(table, needed, version),
      ...overlaps([...clashes, table]),
      ...unsent(table, needed),
    ];
    if (problem) omissions.push(`${problem.message} ${problem.remedy}`);
    else usage.set(table, usable);
  }
  const tables = [...usage.keys()];
  // A table that can keep its name has the first claim to it.
  const byClaim = tables.toSorted((a, b) => Number(displayName(a) !== a.name) - Number(displayName(b) !== b.name));
  const replicas = byClaim.map((table) => proposer.replica(table));
  return { replicas, joins: tables.flatMap((table) => proposer.join(table, tables) ?? []), omissions, usage };
}

/** Plans each table of `config`, which is made from the draft, and leaves out those that are refused. */
export async function withoutRefused({ sql, db, version }: Desk, draft: Draft, config: Config): Promise<Draft> {
  const refusals = new Map<string, string>();
  const report: Report = (problem, output) => {
    if (output === undefined) throw problem;
    refusals.set(output, `${problem.message} ${problem.remedy}`);
  };
  const queries = await Queries.parse(db, config, report);
  await queries.bind(db, await queries.resolve(sql), { sql: undefined, version, scales: {}, report });
  const accepted = (proposals: readonly Proposal[]): Proposal[] => proposals.filter(({ name }) => !refusals.has(name));
  const omissions = [...draft.omissions, ...refusals.values()];
  return { ...draft, replicas: accepted(draft.replicas), joins: accepted(draft.joins), omissions };
}

/** None if the role can make its own. Otherwise one that fits, or else `fallback`, which an administrator must make. */
export async function choosePublication(
  { sql, version, survey }: Desk,
  { usage }: Draft,
  fallback: string,
): Promise<string | undefined> {
  if ((await publisherProblems(sql, [...usage.keys()])).length === 0) {
    if (!survey.publications.includes(fallback)) return undefined;
  }
  for (const name of survey.publications) {
    if ((await sharedProblems(sql, name, usage, version)).length === 0) return name;
  }
  return fallback;
}
