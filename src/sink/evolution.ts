import { digitsOf, MAX_DIGITS } from '../duckdb/decimals.js';
import { LakejoinError } from '../errors.js';
import { type AvroType, duckdbTypeOf, withoutNull } from '../hudi/avro-schema.js';
import type { StoredColumn } from '../hudi/columns.js';
import { DELETED_AT, keepsDeleted } from '../hudi/deleted-at.js';
import type { HudiTable } from '../hudi/table.js';
import { lakeColumns, type Schema, type Shape } from './output.js';

/** How a table that exists differs from what the config now asks for. */
export interface Evolution {
  readonly added: readonly string[];
  /** Stock readers do not agree on reading old files as a wider type, so these make us write the table again. */
  readonly widened: readonly string[];
  /** What Hudi cannot evolve. */
  readonly obstacles: readonly string[];
}

const WIDER_TYPES: Readonly<Record<string, readonly string[]>> = {
  INTEGER: ['BIGINT', 'DOUBLE'],
  FLOAT: ['DOUBLE'],
  DATE: ['TIMESTAMPTZ'],
};

export function evolutionOf(table: HudiTable, shape: Schema): Evolution {
  const wanted = lakeColumns(shape);
  const evolution = { added: [] as string[], widened: [] as string[], obstacles: [] as string[] };
  if (!table.lastInstant) return evolution;
  for (const [setting, label] of [
    ['key', 'key'],
    ['partitionBy', 'partition_by'],
  ] as const) {
    const [before, after] = [table.definition[setting].join(', '), shape.definition[setting].join(', ')];
    if (before !== after) evolution.obstacles.push(`${label} changes from [${before}] to [${after}]`);
  }
  for (const { name, type, field } of table.columns) {
    const next = wanted.find((column) => column.name === name);
    if (name === DELETED_AT.name && keepsDeleted(table) !== Boolean(shape.definition.keepsDeleted)) {
      const turnedOff = '`deletes: keep` is turned off, which discards its kept rows';
      evolution.obstacles.push(keepsDeleted(table) ? turnedOff : `the query's own column ${name} is dropped`);
    } else if (!next) evolution.obstacles.push(`the column ${name} is dropped`);
    else if (next.type !== type && widens(field.type, next.field.type)) evolution.widened.push(name);
    else if (next.type !== type) evolution.obstacles.push(`the column ${name} changes from ${type} to ${next.type}`);
  }
  evolution.added = wanted.map(({ name }) => name).filter((name) => !table.columns.some((it) => it.name === name));
  return evolution;
}

export function refuseObstacles(name: string, { obstacles }: Evolution): void {
  if (obstacles.length === 0) return;
  throw new LakejoinError(
    'config',
    `Hudi cannot evolve the table ${name}: ${obstacles.join('; ')}.`,
    `Undo the change, or run \`lakejoin run --rebuild ${name}\`, which replaces the table's contents in one commit.`,
  );
}

/** The columns to write: those that the table has keep their places, and new ones follow. */
export function columnsToWrite(table: HudiTable, shape: Schema): StoredColumn[] {
  const wanted = lakeColumns(shape);
  const place = ({ name }: StoredColumn): number => {
    const index = table.columns.findIndex((column) => column.name === name);
    return index < 0 ? table.columns.length : index;
  };
  return wanted.sort((a, b) => place(a) - place(b));
}

/** Whether rows that had different keys may now have the same one, or none. */
export function changesKey(table: HudiTable, { definition, columns, key }: Shape): boolean {
  if (table.definition.key.join() !== definition.key.join()) return true;
  return key.some((index) => {
    const { name, field } = columns[index]!;
    return !widens(table.columns.find((column) => column.name === name)!.field.type, field.type);
  });
}

/** Whether every value of one type is a value of the other. A struct may gain fields. */
function widens(fromAvro: AvroType, toAvro: AvroType): boolean {
  const [from, to] = [duckdbTypeOf(fromAvro), duckdbTypeOf(toAvro)];
  if (from === to) return true;
  const [a, b] = [withoutNull(fromAvro), withoutNull(toAvro)];
  if (a.items && b.items) return widens(a.items, b.items);
  if (a.values && b.values) return widens(a.values, b.values);
  if (a.fields && b.fields)
    return a.fields.every(({ name, type }) => b.fields!.some((it) => it.name === name && widens(type, it.type)));
  if (to === 'VARCHAR') return !/^(MAP|STRUCT|BLOB)|\]$/.test(from);
  const [before, after] = [digitsOf(from), to.startsWith('DECIMAL') ? digitsOf(to) : undefined];
  // A scale that grows within 38 digits counts: each value is checked as it is stored.
  if (before && after)
    return after.scale >= before.scale && (after.whole >= before.whole || after.whole + after.scale === MAX_DIGITS);
  return WIDER_TYPES[from]?.includes(to) ?? false;
}
