import { createHash } from 'node:crypto';
import type { Config, TableConfig } from '../config/config.js';
import type { Database } from '../duckdb/database.js';
import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { type CatalogTable, displayName, readCatalog, type TableName } from '../postgres/catalog.js';
import type { Connection } from '../postgres/connection.js';
import { type Fingerprint, printTable } from '../postgres/fingerprint.js';
import { type Scales, type SourceTable, sourceTableOf, usedColumns } from '../postgres/source-table.js';
import { overlaps, tableProblems } from '../postgres/table-rules.js';
import { type Output, outputOf } from '../sink/output.js';
import { columnUsage } from '../sql/inputs.js';
import { foldCase } from '../sql/names.js';
import { planQuery } from '../sql/plan.js';
import { parseQuery, type QueryNode, type TableRef, tableRefsOf } from '../sql/syntax.js';
import { readOverrides } from './overrides.js';

/** The config's queries, bound to the tables that Postgres has now. */
export interface Blueprint {
  readonly tables: readonly SourceTable[];
  readonly outputs: readonly Output[];
  readonly scales: Scales;
  /** Changes with anything that makes an existing state unfit. */
  readonly layout: string;
}

/** Takes a problem, and the lake table that it is about if there is one. Unless it throws, the work goes on without. */
export type Report = (problem: LakejoinError, output?: string) => void;

export interface BindOptions {
  /** To measure the scales that are not known. Without it, they are the least that we choose. */
  readonly sql: Connection | undefined;
  readonly version: number;
  readonly scales: Scales;
  readonly report?: Report;
}

const raise: Report = (problem) => {
  throw problem;
};

/** A table reference in one of the queries. */
interface Mention {
  readonly output: string;
  readonly ref: TableRef;
  readonly name: TableName;
  readonly uses: (column: string) => boolean;
}

/** The config's queries, parsed. */
export class Queries {
  private constructor(
    readonly config: Config,
    readonly parsed: ReadonlyMap<TableConfig, QueryNode>,
    readonly mentions: readonly Mention[],
  ) {}

  static async parse(db: Database, config: Config, report = raise): Promise<Queries> {
    const parsed = new Map<TableConfig, QueryNode>();
    for (const table of config.tables) {
      await inQueryOf(table, report, async () => parsed.set(table, await parseQuery(db, table.query)));
    }
    const mentions = [...parsed].flatMap(([{ name: output }, query]) =>
      tableRefsOf(query).map((ref) => ({ output, ref, name: nameOf(ref), uses: columnUsage(query, ref) })),
    );
    return new Queries(config, parsed, mentions);
  }

  /** What each mention names now. Mentions of one table give the same object. */
  async resolve(sql: Connection): Promise<(CatalogTable | undefined)[]> {
    const names = new Map(this.mentions.map(({ name }) => [name.join(), name]));
    const found = await readCatalog(sql, [...names.values()]);
    const byOid = new Map(found.map((table) => [table?.oid, table]));
    const byName = new Map([...names.keys()].map((name, index) => [name, byOid.get(found[index]?.oid)]));
    return this.mentions.map(({ name }) => byName.get(name.join()));
  }

  printTables(resolved: readonly (CatalogTable | undefined)[]): Fingerprint['tables'] {
    return Object.fromEntries(Array.from(this.usage(resolved), ([table, columns]) => printTable(table, columns)));
  }

  /** Checks the tables and plans the queries. It changes nothing. */
  async bind(db: Database, resolved: readonly (CatalogTable | undefined)[], options: BindOptions): Promise<Blueprint> {
    const { sql, version, report = raise } = options;
    for (const [at, mention] of this.mentions.entries())
      if (!resolved[at]) report(unknownTable(mention), mention.output);
    const usage = this.usage(resolved);
    const overrideOf = await readOverrides(db, this.config.source.columns, [...usage.keys()]).catch(
      (error: unknown) => {
        if (!(error instanceof LakejoinError)) throw error;
        report(error);
        return () => undefined;
      },
    );
    const problems = new Map(Array.from(usage, ([it, columns]) => [it, [...tableProblems(it, columns, version)]]));
    for (const problem of [...[...problems.values()].flat(), ...overlaps([...usage.keys()])]) report(problem);
    const scales = { ...options.scales };
    const tables = new Map<CatalogTable | undefined, SourceTable>();
    for (const [table, columns] of usage) {
      if (!table.key) continue;
      const reader = problems.get(table)!.length === 0 ? sql : undefined;
      tables.set(table, await sourceTableOf(reader, table, columns, (column) => overrideOf(table, column), scales));
    }
    const byName = new Map(this.mentions.map(({ name }, at) => [name.join(), tables.get(resolved[at])]));
    const outputs: Output[] = [];
    for (const [table, query] of this.parsed) {
      if (this.mentions.some(({ output, name }) => output === table.name && !byName.get(name.join()))) continue;
      const tableOf = (ref: TableRef): SourceTable => byName.get(nameOf(ref).join())!;
      const key = table.key.length > 0 ? table.key : tableOf(query.from_table!).key;
      await inQueryOf(table, report, async () =>
        outputs.push(outputOf({ ...table, key }, await planQuery(db, query, key, tableOf))),
      );
    }
    const sorted = [...tables.values()].sort((a, b) => a.id - b.id);
    return { tables: sorted, outputs, scales, layout: layoutOf(sorted, outputs) };
  }

  /** The columns that the queries need of each table. */
  usage(resolved: readonly (CatalogTable | undefined)[]): Map<CatalogTable, CatalogTable['columns']> {
    const tables = new Set(resolved.filter((table) => table !== undefined));
    return new Map(
      Array.from(tables, (table) => {
        const mentions = this.mentions.filter((_, index) => resolved[index] === table);
        return [table, usedColumns(table, (column) => mentions.some(({ uses }) => uses(column)))];
      }),
    );
  }
}

/** A name without quotes is folded as Postgres folds it, and failing that is taken as it was written. */
function nameOf({ schema_name: schema, table_name: table, spelling = '' }: TableRef): TableName {
  const parts = schema ? [schema, table!] : [table!];
  const written = spelling.match(/"(?:[^"]|"")*"|[^\s."]+/g) ?? [];
  const fold = (part: string, at: number): string => (written[at]?.startsWith('"') ? part : foldCase(part));
  return [parts.map(fold).map(identifier).join('.'), parts.map(identifier).join('.')];
}

function layoutOf(tables: readonly SourceTable[], outputs: readonly Output[]): string {
  const mirrors = tables.map(({ catalog, key, columns }) => [
    displayName(catalog),
    key,
    columns.map((it) => [it.name, it.type]),
  ]);
  const indexes = outputs
    .map(({ definition, plan, columns }) => {
      const inputs = plan.branches.flatMap((branch) => branch.inputs.map(({ table }) => table.id));
      return JSON.stringify([definition, plan.sql, inputs, columns]);
    })
    .sort();
  return createHash('sha256')
    .update(JSON.stringify([mirrors, indexes]))
    .digest('hex');
}

async function inQueryOf({ name }: TableConfig, report: Report, work: () => Promise<unknown>): Promise<void> {
  try {
    await work();
  } catch (cause) {
    if (!(cause instanceof LakejoinError)) throw cause;
    const message = `The query of ${name} is refused. ${cause.message}`;
    report(new LakejoinError(cause.kind, message, cause.remedy, { cause }), name);
  }
}

function unknownTable({ output, ref }: Mention): LakejoinError {
  const name = [ref.schema_name, ref.table_name].filter(Boolean).join('.');
  return new LakejoinError(
    'config',
    `The query of ${output} reads the table ${name}, which Postgres does not have.`,
    "Check the name and the database in source.postgres. Name the schema if it is not on the role's search_path.",
  );
}
