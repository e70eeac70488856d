import { createHash } from 'node:crypto';
import type { Config } from '../config/config.js';
import type { TopicTableConfig } from '../config/kafka-config.js';
import type { Column, Database } from '../duckdb/database.js';
import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { bindQuery, type BoundQuery } from '../events/bind.js';
import { storableName, storeSql } from '../hudi/columns.js';
import { withStorableNames } from '../hudi/nested-names.js';
import type { HudiTable } from '../hudi/table.js';
import { type Evolution, evolutionOf } from '../sink/evolution.js';
import { findColumn, shapeOf } from '../sink/output.js';
import type { RankedShape } from '../sink/upserts.js';
import type { Bookmark } from './progress.js';

/** A table that reads a topic. Its rank is `order_by`, and then its last two columns: the partition and the offset. */
export interface TopicTable extends RankedShape {
  readonly config: TopicTableConfig;
  readonly query: BoundQuery;
  /** The name that `order_by` has in the lake. */
  readonly orderBy: string;
  /** The columns whose values may not fit their stored types. */
  readonly fallible: readonly number[];
  /** A SELECT of the sink's columns, `_lj_message` and `_lj_tie` from a table of `Transform.toRows`. */
  readonly storedSql: (rows: string) => string;
}

/** Stored as text, these sort as they did before. */
const SORTS_AS_TEXT = /^(VARCHAR|UUID|TIME|TIMESTAMP_NS)$/;
const MAY_NOT_FIT = /HUGEINT|TIMESTAMP_M?S/;

/** It needs no broker, and starts no function. */
export async function planTable(db: Database, config: Config, table: TopicTableConfig): Promise<TopicTable> {
  try {
    return await plan(db, table, await bindQuery(db, config, table.query));
  } catch (cause) {
    if (!(cause instanceof LakejoinError)) throw cause;
    throw new LakejoinError(cause.kind, `The query of ${table.name} is refused. ${cause.message}`, cause.remedy, {
      cause,
    });
  }
}

export async function planTables(db: Database, config: Config): Promise<TopicTable[]> {
  const tables: TopicTable[] = [];
  for (const table of config.topicTables) tables.push(await planTable(db, config, table));
  return tables;
}

async function plan(db: Database, config: TopicTableConfig, query: BoundQuery): Promise<TopicTable> {
  const values = query.columns.map(({ name, type }) => withStorableNames(identifier(name), type, `column ${name}`));
  const items = [...values, '_lj_partition::integer', '_lj_offset::bigint'].map((sql, index) => `${sql} as v${index}`);
  const nulls = query.columns.map(({ name, type }) => `null::${type.toString()} as ${identifier(name)}`);
  const renamed = await db.describe(
    `select ${items.join(', ')} from (select ${nulls.join(', ')}, 0 as _lj_partition, 0 as _lj_offset)`,
  );
  const names = [...query.columns.map(({ name }) => name), '_kafka_partition', '_kafka_offset'];
  const results = renamed.map(({ type }, index) => ({ name: names[index]!, type }));
  const shape = shapeOf(config, results, storableName);
  const order = findColumn(shape.columns, 'order_by', storableName(config.orderBy));
  if (shape.columns[order]!.type === 'VARCHAR') refuseUnsortable(results[order]!);

  const fallible = [...results.keys()].filter((index) => MAY_NOT_FIT.test(results[index]!.type.toString()));
  const stored = renamed.map((column, index) => {
    const sql = storeSql(column, shape.columns[index]!);
    return `${fallible.includes(index) ? `try(${sql})` : sql} as c${index}`;
  });
  const misfits = fallible.map((index) => `v${index} is not null and c${index} is null as _lj_misfit${index}`);
  return {
    ...shape,
    config,
    query,
    orderBy: shape.columns[order]!.name,
    rank: [order, names.length - 2, names.length - 1],
    fallible,
    storedSql: (rows) => `
      select ${[...stored, ...misfits].join(', ')}, _lj_message, _lj_position as _lj_tie
      from (select ${items.join(', ')}, _lj_message, _lj_position from ${rows})`,
  };
}

function refuseUnsortable({ name, type }: Column): void {
  if (SORTS_AS_TEXT.test(type.toString())) return;
  throw new LakejoinError(
    'config',
    `Its column ${name}, which \`order_by\` names, is of the type ${type.toString()}, which Hudi stores as text that sorts differently.`,
    'Cast it to a number, a timestamp or varchar.',
  );
}

/** Changes with anything that makes the key indexes unfit. */
export function layoutOf(tables: readonly TopicTable[]): string {
  const indexes = tables.map(({ definition, columns, rank }) => JSON.stringify([definition, columns, rank])).sort();
  return createHash('sha256').update(indexes.join()).digest('hex');
}

/** Rows that lost under one order are gone, so no other order can be applied to them. */
export function evolutionOfTopicTable(stored: HudiTable, table: TopicTable, bookmark: Bookmark | undefined): Evolution {
  const { obstacles, ...evolution } = evolutionOf(stored, table);
  const { orderBy } = table;
  const changes: string[] = [];
  if (stored.lastInstant && bookmark && bookmark.orderBy !== orderBy)
    changes.push(`order_by changes from ${bookmark.orderBy} to ${orderBy}`);
  if (evolution.widened.includes(orderBy) && table.columns[table.rank[0]!]!.type === 'VARCHAR')
    changes.push(`the column ${orderBy} becomes text, which sorts differently`);
  return { ...evolution, obstacles: [...obstacles, ...changes] };
}
