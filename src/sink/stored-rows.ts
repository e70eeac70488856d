import type { Database } from '../duckdb/database.js';
import { identifier, listLiteral } from '../duckdb/quote.js';
import { findBrokenGroups } from '../hudi/audit.js';
import { DamagedFile } from '../hudi/damage.js';
import { DELETED_AT } from '../hudi/deleted-at.js';
import type { Instant } from '../hudi/instant.js';
import { partitionPathSql, recordKeySql } from '../hudi/keys.js';
import { readSlices } from '../hudi/reader.js';
import { type FileSlice, groupKey, type HudiTable } from '../hudi/table.js';
import { readInRounds } from '../hudi/whole-rows.js';
import { digestSql, keyTextSql } from './digest.js';
import type { FileGroupState } from './file-groups.js';
import { type Shape, sinkNames } from './output.js';

export interface StoredRows {
  /** `_lj_group` indexes into these. */
  readonly slices: readonly FileSlice[];
  /** The groups that cannot be read, or hold a row that does not belong there, by index. Their rows are left out. */
  readonly damaged: ReadonlyMap<number, DamagedFile>;
}

export interface StoredRowsOptions {
  readonly asOf?: Instant | undefined;
  /** Columns to keep as they are, and out of the digest. */
  readonly undigested?: readonly number[];
  /** Keep every column. */
  readonly whole?: boolean | undefined;
}

/**
 * Reads a table into the temporary table `into`: its key columns, `_lj_digest`, `_lj_ordering` and `_lj_group`, and
 * `_lj_deleted` if it keeps deleted rows.
 */
export async function readStoredRows(
  db: Database,
  table: HudiTable,
  shape: Shape,
  into: string,
  { asOf, undigested = [], whole }: StoredRowsOptions = {},
): Promise<StoredRows> {
  const broken = await findBrokenGroups(table, asOf);
  const sound = table.slices(asOf).filter((slice) => !broken.has(groupKey(slice)));
  const slices = [...sound, ...Array.from(broken.values(), ({ id }) => ({ ...id, base: undefined, logs: [] }))];
  const damaged = new Map(Array.from(broken.values(), ({ damage }, index) => [sound.length + index, damage]));
  const stored = (name: string, type: string): string => castColumnSql(table, name, type);
  const values = shape.columns.map(({ name, type }, index) => `${stored(name, type)} as c${index}`);
  const digested = [...shape.columns.keys()].filter((index) => !undigested.includes(index));
  const wanted = sinkNames(whole ? shape.columns.keys() : new Set([...shape.key, ...shape.partitionBy, ...undigested]));
  if (shape.definition.keepsDeleted) {
    values.push(`${stored(DELETED_AT.name, DELETED_AT.type)} as _lj_deleted`);
    wanted.push('_lj_deleted');
  }
  const key = shape.key.map((index) => shape.columns[index]!);

  const load = async (statement: string, first: number, count: number): Promise<void> => {
    const rows = await readSlices(db, table, slices.slice(first, first + count), { asOf });
    const isMisnamed = count > 0 ? `_hoodie_record_key is distinct from ${recordKeySql(key)}` : 'false';
    await db
      .run(
        `${statement}
         select ${wanted.join(', ')}, ${digestSql(shape, digested)} as _lj_digest, _lj_ordering, _lj_group, _lj_misnamed
         from (select ${values.join(', ')}, ${stored(shape.ordering.name, 'BIGINT')} as _lj_ordering,
                      _lj_slice + ${first} as _lj_group, ${isMisnamed} as _lj_misnamed
               from (${rows.sql}))`,
      )
      .finally(() => rows.release());
  };

  await load(`create temp table ${into} as`, 0, 0);
  const unreadable = await readInRounds(table, sound, (first, count) => load(`insert into ${into}`, first, count));
  for (const [index, damage] of unreadable) damaged.set(index, damage);
  if (slices.length === 0) return { slices, damaged };
  for (const { group, problem } of await findMisplaced(db, shape, into, slices)) {
    damaged.set(group, new DamagedFile(`${table.keyOf(groupKey(slices[group]!))}*`, problem));
  }
  if (damaged.size > 0) await db.run(`delete from ${into} where _lj_group in (${[...damaged.keys()].join(', ')})`);
  return { slices, damaged };
}

/** The file groups that have rows in a table of `readStoredRows`, and its highest ordering value. */
export async function surveyStoredRows(
  db: Database,
  stored: string,
  slices: readonly FileSlice[],
): Promise<{ groups: FileGroupState[]; ordering: number }> {
  const counts = await db.rows<{ number: number; rows: number; ordering: number | null }>(`
    select _lj_group as number, count(*)::integer as rows, max(_lj_ordering)::double as ordering from ${stored} group by all`);
  return {
    groups: counts.map(({ number, rows }) => ({
      number,
      rows,
      partition: slices[number]!.partition,
      fileId: slices[number]!.fileId,
    })),
    ordering: counts.reduce((highest, { ordering }) => Math.max(highest, ordering ?? 0), 0),
  };
}

/** Those rows of a table of `readStoredRows` that should be in the query's result, with `_lj_row`. */
export function liveRowsSql({ definition }: Shape, stored: string): string {
  return definition.keepsDeleted
    ? `select *, rowid as _lj_row from ${stored} where _lj_deleted is null`
    : `select *, null::bigint as _lj_row from ${stored}`;
}

/** A column of the lake's rows in some type. It is null if the table lacks it. */
export function castColumnSql(table: HudiTable, name: string, type: string): string {
  return `cast(${table.columns.some((column) => column.name === name) ? identifier(name) : 'null'} as ${type})`;
}

/** No upsert or delete could reach such rows, so their groups must be replaced. */
function findMisplaced(
  db: Database,
  shape: Shape,
  rows: string,
  slices: readonly FileSlice[],
): Promise<{ group: number; problem: string }[]> {
  const key = sinkNames(shape.key).join(', ');
  const named = shape.partitionBy.map((index) => `c${index} as ${identifier(shape.columns[index]!.name)}`);
  return db.rows(`
    select _lj_group as "group", 'holds a row that is stored twice, with ' || min(${keyTextSql(shape)}) as problem
    from ${rows} semi join (select ${key} from ${rows} group by all having count(*) > 1) using (${key}) group by all
    union all
    select _lj_group, 'holds a row under the wrong record key, with ' || min(${keyTextSql(shape)})
    from ${rows} where _lj_misnamed group by all
    union all
    select _lj_group, 'holds a row of another partition'
    from (select distinct ${['_lj_group', ...named].join(', ')} from ${rows})
    where ${partitionPathSql(shape.definition.partitionBy)} <> ${listLiteral(slices.map((it) => it.partition))}[_lj_group + 1]`);
}
