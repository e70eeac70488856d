/** A dataset has only the interval's partitions. A query that asks for others would get too little, so it is refused. */
import type { DatasetConfig } from '../../config/jobs-config.js';
import type { Database } from '../../duckdb/database.js';
import { identifier, listLiteral } from '../../duckdb/quote.js';
import { LakejoinError } from '../../errors.js';
import type { Scan } from '../../query/pruning/relation.js';
import { scansOf } from '../../query/pruning/scans.js';
import { type Expression, expressionsOf, formatExpression, type QueryNode } from '../../sql/syntax.js';
import type { Interval } from '../attempt.js';
import { LAYOUTS, partitionStarts, type TimeColumn } from '../inputs/layout.js';

/** How far from the interval a condition is tried. */
const REACH = '5 years';

const VALUE_SQL: Record<TimeColumn, (time: string) => string> = {
  year: (time) => `year(${time})::integer`,
  month: (time) => `month(${time})::integer`,
  day: (time) => `day(${time})::integer`,
  hour: (time) => `hour(${time})::integer`,
  snapshot: (time) => `strftime(${time}, '%Y-%m')`,
};

export async function refuseOtherPartitions(
  db: Database,
  tree: QueryNode,
  dataset: DatasetConfig,
  interval: Interval,
  timeColumns = LAYOUTS[dataset.partitioning].columns,
): Promise<void> {
  const columns = [...dataset.where.map(([column]) => column), ...timeColumns];
  for (const scan of scansOf(tree, [{ name: dataset.name, columns, partitionColumns: columns }])) {
    const other = await findOtherPartition(db, scan, dataset, interval, timeColumns);
    if (other === undefined) continue;
    throw new LakejoinError(
      'config',
      `It asks the dataset ${dataset.name} for the partition ${other}, but a run has only those of its interval` +
        `${dataset.where.length > 0 ? ' under `where`' : ''}.`,
      'Narrow the conditions on partition columns to the interval, or drop them. To look further back, ' +
        'let one job write each interval into a table, and another read that table, which is always whole.',
    );
  }
}

/** One that passes the scan's conditions and is not read. A leading column that they leave open is the interval's. */
async function findOtherPartition(
  db: Database,
  { filters }: Scan,
  { partitioning, where }: DatasetConfig,
  interval: Interval,
  columns: readonly TimeColumn[],
): Promise<string | undefined> {
  if (filters.length === 0) return undefined;
  const { unit } = LAYOUTS[partitioning];
  const nodes = expressionsOf(filters.map(({ condition }) => condition));
  const named = new Set(nodes.map((node) => node.column_names?.[0]));
  const starts = partitionStarts(partitioning, interval);
  const [first, last] = [starts[0]!, starts.at(-1)!].map((ms) => `epoch_ms(${ms})`);
  const outermost = named.has('snapshot') ? 0 : columns.findIndex((column) => named.has(column));
  const parent = outermost < 0 ? unit : columns[outermost - 1];
  const [from, to] = parent
    ? [`date_trunc('${parent}', ${first})`, `date_trunc('${parent}', ${last}) + interval 1 ${parent}`]
    : [`${first} - interval '${REACH}'`, `${last} + interval '${REACH}'`];
  const fixed = where.map(([column, value], index) => {
    const values = [...new Set([value, ...valuesAskedOf(column, nodes)])];
    return { name: identifier(column), list: listLiteral(values), place: `_lj_place_${index}` };
  });
  const candidates = `
    select *, ${columns.map((column) => `${VALUE_SQL[column]('_lj_time')} as ${identifier(column)}`).join(', ')}
    from range(${from}, ${to}, interval 1 ${unit}) as _lj_times(_lj_time)
    ${fixed.map(({ name, list, place }) => `, unnest(${list}) with ordinality as ${place}_t(${name}, ${place})`).join('')}`;
  const conditions: string[] = [];
  for (const { condition } of filters) {
    const sql = `try(${await formatExpression(db, condition)})`;
    // One that does not bind here, such as an aggregate, says nothing of partitions.
    if (await db.describe(`from (${candidates}) where ${sql}`).catch(() => undefined)) conditions.push(sql);
  }
  if (conditions.length === 0) return undefined;
  const isOther = [`_lj_time not between ${first} and ${last}`, ...fixed.map(({ place }) => `${place} > 1`)];
  const shown = [...where.map(([column]) => column), ...columns];
  const [found] = await db.rows<Record<string, string | number>>(`
    from (${candidates}) where (${isOther.join(' or ')}) and ${conditions.join(' and ')}
    order by abs(epoch(_lj_time - ${first})), _lj_time limit 1`);
  return found && shown.map((it) => `${it}=${found[it]}`).join('/');
}

/** The strings that `=` or IN compares a column with. */
function valuesAskedOf(column: string, nodes: readonly Expression[]): string[] {
  return nodes
    .filter(({ type }) => type === 'COMPARE_EQUAL' || type === 'COMPARE_IN')
    .map(expressionsOf)
    .filter((parts) => parts.some((part) => part.column_names?.[0] === column))
    .filter((parts) => parts.every((part) => part.class !== 'FUNCTION'))
    .flatMap((parts) => parts.flatMap(({ literal }) => (literal?.kind === 'STRING' ? literal.text : [])));
}
