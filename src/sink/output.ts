import { BIGINT } from '../packages/duckdb.js';
import type { TableConfig } from '../config/config.js';
import type { Column } from '../duckdb/database.js';
import { LakejoinError } from '../errors.js';
import { DELETED_AT } from '../hudi/deleted-at.js';
import { storableName, type StoredColumn, storedColumn } from '../hudi/columns.js';
import type { TableDefinition } from '../hudi/properties.js';
import type { Plan } from '../sql/plan.js';

/** A lake table as its config and its query define it. In the sink's SQL, column `n` of the query is `c<n>`. */
export interface Shape {
  /** `keepsDeleted` is absent unless it is true, since a definition that changes costs a snapshot. */
  readonly definition: TableDefinition & { readonly keepsDeleted?: true };
  /** In the query's order. */
  readonly columns: readonly StoredColumn[];
  readonly ordering: StoredColumn;
  /** Indexes into `columns`. */
  readonly key: readonly number[];
  readonly partitionBy: readonly number[];
}

/** As much of a `Shape` as evolution needs. A job's table has no key, and so no ordering column. */
export type Schema = Pick<Shape, 'definition' | 'columns'> & Partial<Pick<Shape, 'ordering'>>;

/** A table that reads Postgres. */
export interface Output extends Shape {
  readonly plan: Plan;
}

export function outputOf(config: TableConfig, plan: Plan): Output {
  // A replicated table has no query in which to rename a column.
  return { ...shapeOf(config, plan.columns, config.from ? storableName : (name) => name), plan };
}

/** Failures are `config` errors that call the query "it". */
export function shapeOf(config: TableConfig, results: readonly Column[], nameOf: (column: string) => string): Shape {
  const { name, key, partitionBy, precombine, keepsDeleted } = config;
  const columns = results.map((column) => storedColumn(name, { ...column, name: nameOf(column.name) }));
  const names = columns.map((column) => column.name.toLowerCase());
  const repeated = [...names, precombine.toLowerCase()].find((it, index, all) => all.indexOf(it) < index);
  if (repeated === precombine.toLowerCase()) {
    throw refusal(`It has a column named ${precombine}, which lakejoin adds.`, 'Rename it, or set `precombine`.');
  }
  if (repeated) throw refusal(`It has two columns named ${repeated}.`, 'Rename one of them with AS, in a query.');
  if (keepsDeleted && [...names, precombine.toLowerCase()].includes(DELETED_AT.name)) {
    throw refusal(
      `It has a column named ${DELETED_AT.name}, which \`deletes: keep\` adds.`,
      names.includes(DELETED_AT.name) ? 'Rename it with AS, in a query.' : 'Give `precombine` another name.',
    );
  }

  const indexes = {
    key: key.map((column) => findColumn(columns, 'key', nameOf(column))),
    partitionBy: partitionBy.map((column) => findColumn(columns, 'partition_by', nameOf(column))),
  };
  const spelled = (list: readonly number[]): string[] => list.map((index) => columns[index]!.name);
  const definition = {
    name,
    key: spelled(indexes.key),
    partitionBy: spelled(indexes.partitionBy),
    precombine,
    ...(keepsDeleted && { keepsDeleted }),
  };
  return { definition, columns, ordering: storedColumn(name, { name: precombine, type: BIGINT }), ...indexes };
}

/** The index of the column that a setting names. */
export function findColumn(columns: readonly StoredColumn[], setting: string, column: string): number {
  const index = columns.findIndex(({ name }) => name.toLowerCase() === column.toLowerCase());
  if (index < 0) {
    const known = columns.map((it) => it.name).join(', ');
    throw refusal(`It has no column ${column}, which \`${setting}\` names.`, `Choose among ${known}.`);
  }
  if (/^(MAP|STRUCT)|\]$/.test(columns[index]!.type)) {
    throw refusal(`Its column ${column} is nested, so \`${setting}\` cannot name it.`, 'Cast it to varchar.');
  }
  return index;
}

/** The query's columns, and those that lakejoin adds. */
export function lakeColumns({ definition, columns, ordering }: Schema): StoredColumn[] {
  return [...columns, ...(ordering ? [ordering] : []), ...(definition.keepsDeleted ? [DELETED_AT] : [])];
}

export function sinkNames(indexes: Iterable<number>): string[] {
  return Array.from(indexes, (index) => `c${index}`);
}

function refusal(message: string, remedy: string): LakejoinError {
  return new LakejoinError('config', message, remedy);
}
