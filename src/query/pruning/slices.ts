import { randomUUID } from 'node:crypto';
import type { Database } from '../../duckdb/database.js';
import { identifier, literal } from '../../duckdb/quote.js';
import type { FileSlice, HudiTable } from '../../hudi/table.js';
import { formatExpression, type QueryNode } from '../../sql/syntax.js';
import type { LakeTable } from '../tables.js';
import { possibleValues, prunableColumns } from './partitions.js';
import type { Filter, Scan, Source } from './relation.js';
import { scansOf } from './scans.js';

/** A table that the query reads rows of. */
export interface TableRead {
  readonly lake: LakeTable;
  /** The slices that can affect the result. Filters may read the clock: call it in the query's own transaction. */
  slices(): Promise<FileSlice[]>;
}

/** Call it outside a transaction, which a filter that does not bind would abort. */
export async function planReads(db: Database, tree: QueryNode, tables: readonly LakeTable[]): Promise<TableRead[]> {
  const allScans = scansOf(tree, tables.map(sourceOf));
  const reads: TableRead[] = [];
  for (const lake of tables) {
    const scans = allScans.filter(({ source }) => source.name === lake.table.name);
    if (scans.length === 0) continue;
    const all = lake.table.slices(lake.asOf);
    const isFiltered = scans.every(({ filters }) => filters.length > 0);
    const sql = isFiltered && (await needlessPartitionsSql(db, await createCandidates(db, lake.table, all), scans));
    const slices = async (): Promise<FileSlice[]> => {
      const needless = new Set(sql ? (await db.rows<{ path: string }>(sql)).map(({ path }) => path) : []);
      return all.filter(({ partition }) => !needless.has(partition));
    };
    reads.push({ lake, slices });
  }
  return reads;
}

function sourceOf({ table }: LakeTable): Source {
  const partitionColumns = prunableColumns(table).map(({ name }) => name);
  return { name: table.name, columns: table.columns.map(({ name }) => name), partitionColumns };
}

/** Makes a table of the values that each partition can hold, and gives its name. */
async function createCandidates(db: Database, table: HudiTable, slices: readonly FileSlice[]): Promise<string> {
  const columns = prunableColumns(table);
  const candidates = [...new Set(slices.map(({ partition }) => partition))].flatMap((path) =>
    (possibleValues(table, columns, path) ?? []).map((texts) => ({ path, texts })),
  );
  // The row of nulls has no path. It stands for what an outer join puts in place of a missing row.
  const json = JSON.stringify([...candidates, { path: null, texts: [] }]);
  const values = columns.map(({ name, type }, index) => {
    const text = `candidate.texts[${index + 1}]`;
    const cast = `try_cast(${text} as ${type})`;
    return { column: `${cast} as ${identifier(name)}`, isRead: `(${cast} is not null or ${text} is null)` };
  });
  const name = identifier(`candidates_${randomUUID()}`);
  await db.run(`
    create temp table ${name} as
    select candidate.path as _lj_path, ${values.map(({ isRead }) => isRead).join(' and ')} as _lj_is_read,
           ${values.map(({ column }) => column).join(', ')}
    from unnest(from_json(${literal(json)}, '[{"path": "varchar", "texts": ["varchar"]}]')) as list(candidate)`);
  return name;
}

/** SQL for the partitions in which no possible value passes all the filters of any scan. */
async function needlessPartitionsSql(db: Database, candidates: string, scans: readonly Scan[]): Promise<string> {
  const alternatives: string[] = [];
  for (const { filters } of scans) {
    const conditions: string[] = [];
    for (const filter of filters) conditions.push(await passesSql(db, candidates, filter));
    alternatives.push(`(${conditions.join(' and ')})`);
  }
  return `
    select _lj_path as path from ${candidates}
    except
    select _lj_path from ${candidates} where not _lj_is_read or ${alternatives.join(' or ')}`;
}

/** SQL that is false only for a candidate that the filter rules out. One on which it fails is left to the query. */
async function passesSql(db: Database, candidates: string, { condition, mustRefuseNulls }: Filter): Promise<string> {
  try {
    const passes = `coalesce(try((${await formatExpression(db, condition)}) is true), true)`;
    // WHERE does not bind an aggregate, nor TRY a volatile function.
    await db.describe(`from ${candidates} where ${passes}`);
    if (!mustRefuseNulls) return passes;
    return `(${passes} or exists (from ${candidates} where _lj_path is null and ${passes}))`;
  } catch {
    return 'true';
  }
}
