import type { Column, Database } from '../../duckdb/database.js';
import { DuckDBTypeId } from '../../packages/duckdb.js';
import { nodesOf } from '../../sql/syntax.js';
import type { ColumnChoice } from './sparse-copy.js';

/**
 * Asks DuckDB's plan which columns of Parquet files the query reads. The plan is meant for people, so a column counts
 * if any scan mentions its name. Too many only cost time, and too few make the query fail.
 */
export async function columnsRead(db: Database, sql: string, columns: readonly Column[]): Promise<ColumnChoice> {
  const { explain_value: plan } = await db.row<{ explain_value: string }>(`explain (format json) ${sql}`);
  const scans = nodesOf(JSON.parse(plan)).filter((node) => node.Function === 'READ_PARQUET');
  const text = normal(scans.flatMap(({ Projections, Filters }) => [Projections, Filters].flat()).join('\n'));
  const mentions = (name: string, notBefore = String.raw`\w`): boolean =>
    new RegExp(String.raw`(?<!\w)${normal(name).replace(/\W/g, '\\$&')}(?!${notBefore})`).test(text);
  const structs = new Set(
    columns.filter(({ type }) => type.typeId === DuckDBTypeId.STRUCT).map((it) => normal(it.name)),
  );
  const isRead = (column: string, field: string | undefined): boolean =>
    structs.has(normal(column))
      ? mentions(column, String.raw`[\w.]`) || mentions(`${column}.${field}`)
      : mentions(column);
  const answers = new Map<string, boolean>();
  return ([column, field]) => {
    const key = `${column}\0${field}`;
    if (!answers.has(key)) answers.set(key, isRead(column!, field));
    return answers.get(key)!;
  };
}

function normal(text: string): string {
  return text.toLowerCase().replaceAll('"', '');
}
