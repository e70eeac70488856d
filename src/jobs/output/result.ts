/** An engine's result, as the rows and the partitions of a table. */
import type { JobConfig } from '../../config/jobs-config.js';
import type { Column, Database } from '../../duckdb/database.js';
import { identifier, identifiers, listLiteral } from '../../duckdb/quote.js';
import { LakejoinError } from '../../errors.js';
import { storedColumn, storeSql } from '../../hudi/columns.js';
import { partitionPathSql, partitionValues } from '../../hudi/keys.js';
import { INTEGER } from '../../packages/duckdb.js';
import { findColumn, type Schema } from '../../sink/output.js';
import { MAX_FOLDER_BYTES } from '../../sink/placement.js';
import type { Interval } from '../attempt.js';
import { nameOf } from '../schedule.js';
import { refusal } from './layout.js';
import { fieldOf, liesIn, unitOf, UNITS } from './time-columns.js';

export interface Partition {
  readonly path: string;
  readonly rows: number;
}

export interface Result extends Schema {
  /** Those that have rows. */
  readonly partitions: readonly Partition[];
  /** A relation of the columns, and `_lj_target`: an index into `partitions`. */
  readonly relation: string;
}

export interface Computed {
  readonly job: JobConfig;
  readonly interval: Interval;
  readonly table: string;
  readonly files: readonly string[];
}

/** The head lists each file of a commit. More than this is a column that should not be a partition. */
export const MAX_PARTITIONS = 10_000;

/** The rows stay in their files. */
export async function readResult(db: Database, computed: Computed): Promise<Result> {
  const { schema, rows } = await shapeRows(db, computed);
  const { partitionBy } = schema.definition;
  await db.run(`
    create or replace temp table partitions as
    select *, (dense_rank() over (order by _lj_path) - 1)::integer as _lj_target
    from (select *, ${partitionPathSql(partitionBy)} as _lj_path
          from (select ${[...partitionBy.map(identifier), 'count(*) as _lj_rows'].join(', ')} from ${rows}
                group by all limit ${MAX_PARTITIONS + 1}))
    where _lj_rows > 0`);
  const { count } = await db.row<{ count: number }>('select count(*)::integer as count from partitions');
  if (count > MAX_PARTITIONS) {
    const message = `A run of ${computed.job.name} would write more than ${MAX_PARTITIONS} partitions.`;
    throw refusal(message, 'Take the column with the most values out of `partition_by`.');
  }
  // Null and the empty string share a folder.
  const partitions = await db.rows<Partition>(
    'select _lj_path as path, sum(_lj_rows)::double as rows from partitions group by all order by min(_lj_target)',
  );
  refuseStrays(computed, partitions);
  refuseRecurrence(computed.job, partitions);
  const same = partitionBy.map((name) => `_lj_r.${identifier(name)} is not distinct from _lj_p.${identifier(name)}`);
  const relation =
    partitions.length > 1
      ? `(select _lj_r.*, _lj_target from ${rows} _lj_r join partitions _lj_p on ${same.join(' and ')})`
      : `(select *, 0 as _lj_target from ${rows})`;
  return { ...schema, partitions, relation };
}

/** Gives the rows their stored types, and the parts of the interval's start that only `partition_by` names. */
async function shapeRows(db: Database, computed: Computed): Promise<{ schema: Schema; rows: string }> {
  const { job, interval, table, files } = computed;
  const source = `read_parquet(${listLiteral(files)}, hive_partitioning = false)`;
  const selected = await db.describe(`from ${source}`);
  const isSelected = (column: string): boolean => selected.some(({ name }) => name.toLowerCase() === column);
  const added = job.partitionBy.filter((name) => unitOf(name) && !isSelected(name.toLowerCase()));
  const constants = added.map((name) => `${fieldOf(unitOf(name)!, interval.start)} as ${identifier(name)}`);
  const results: Column[] = [...selected, ...added.map((name) => ({ name, type: INTEGER }))];
  try {
    const columns = results.map((column) => storedColumn(table, column));
    const partitionBy = job.partitionBy.map((name) => columns[findColumn(columns, 'partition_by', name)]!.name);
    const values = columns.map((column, index) => `${storeSql(results[index]!, column)} as ${identifier(column.name)}`);
    const given = [identifiers(selected.map(({ name }) => name)), ...constants];
    return {
      schema: { definition: { name: table, key: [], partitionBy, precombine: '' }, columns },
      rows: `(select ${values.join(', ')} from (select ${given.join(', ')} from ${source}))`,
    };
  } catch (cause) {
    if (!(cause instanceof LakejoinError)) throw cause;
    throw refusal(`The result of ${job.name} cannot be stored. ${cause.message}`, cause.remedy);
  }
}

function refuseStrays({ job, interval }: Computed, partitions: readonly Partition[]): void {
  const isInside = liesIn(interval);
  const units = job.partitionBy.map(unitOf);
  const refuse = (path: string, problem: string, remedy: string): never => {
    const sentence = (place: string): string =>
      `The interval ${nameOf(interval)} of ${job.name} gives rows for ${place}, ${problem}.`;
    throw new LakejoinError('config', sentence(path.slice(0, 300)), remedy, { summary: sentence('a partition') });
  };
  for (const { path } of partitions) {
    if (path.split('/').some((folder) => Buffer.byteLength(folder) > MAX_FOLDER_BYTES)) {
      const problem = `whose folder would need a name of over ${MAX_FOLDER_BYTES} bytes`;
      refuse(path, problem, 'Shorten the partition column in the query.');
    }
    if (!isInside(partitionValues(path).flatMap((value, index) => (units[index] ? [[units[index], value]] : [])))) {
      const remedy =
        'Keep the query to its interval, as with `where t >= $interval_start and t < $interval_end`. Or leave year, month, day and hour out of the SELECT, and they are those of the interval.';
      refuse(path, 'which lies outside it', remedy);
    }
  }
}

/** The 28th comes again next month. A whole date does not, and any other column may hold one. */
function refuseRecurrence({ name, partitionBy }: JobConfig, partitions: readonly Partition[]): void {
  const units = partitionBy.map(unitOf);
  const isField = (value: string): boolean => value.length <= 4;
  if (!partitions[0] || units.includes(undefined) || !partitionValues(partitions[0].path).every(isField)) return;
  const needed = UNITS.slice(0, UNITS.findLastIndex((unit) => units.includes(unit)) + 1);
  if (needed.every((unit) => units.includes(unit))) return;
  throw refusal(
    `Later intervals of ${name} would replace the rows of earlier ones, since the values of [${partitionBy.join(', ')}] recur.`,
    `Set \`partition_by: [${needed.join(', ')}]\`.`,
  );
}
