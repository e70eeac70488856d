import { digitsOf, MAX_DIGITS } from '../duckdb/decimals.js';
import { LakejoinError } from '../errors.js';
import type { StoredColumn } from '../hudi/columns.js';
import { DELETED_AT, keepsDeleted } from '../hudi/deleted-at.js';
import type { HudiTable } from '../hudi/table.js';
import { lakeColumns, type Output } from './output.js';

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

export function evolutionOf(table: HudiTable, output: Output): Evolution {
  const wanted = lakeColumns(output);
  const evolution = { added: [] as string[], widened: [] as string[], obstacles: [] as string[] };
  if (!table.lastInstant) return evolution;
  for (const [setting, label] of [
    ['key', 'key'],
    ['partitionBy', 'partition_by'],
  ] as const) {
    const [before, after] = [table.definition[setting].join(', '), output.definition[setting].join(', ')];
    if (before !== after) evolution.obstacles.push(`${label} changes from [${before}] to [${after}]`);
  }
  for (const { name, type } of table.columns) {
    const next = wanted.find((column) => column.name === name)?.type;
    if (name === DELETED_AT.name && keepsDeleted(table) !== Boolean(output.definition.keepsDeleted)) {
      const turnedOff = '`deletes: keep` is turned off, which discards its kept rows';
      evolution.obstacles.push(keepsDeleted(table) ? turnedOff : `the query's own column ${name} is dropped`);
    } else if (!next) evolution.obstacles.push(`the column ${name} is dropped`);
    else if (next !== type && widens(type, next)) evolution.widened.push(name);
    else if (next !== type) evolution.obstacles.push(`the column ${name} changes from ${type} to ${next}`);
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
export function columnsToWrite(table: HudiTable, output: Output): StoredColumn[] {
  const wanted = lakeColumns(output);
  const place = ({ name }: StoredColumn): number => {
    const index = table.columns.findIndex((column) => column.name === name);
    return index < 0 ? table.columns.length : index;
  };
  return wanted.sort((a, b) => place(a) - place(b));
}

/** Whether rows that had different keys may now have the same one, or none. */
export function changesKey(table: HudiTable, { definition, columns, key }: Output): boolean {
  if (table.definition.key.join() !== definition.key.join()) return true;
  return key.some((index) => {
    const { name, type } = columns[index]!;
    const before = table.columns.find((column) => column.name === name)!.type;
    return before !== type && !widens(before, type);
  });
}

function widens(from: string, to: string): boolean {
  if (from.endsWith('[]') && to.endsWith('[]')) return widens(from.slice(0, -2), to.slice(0, -2));
  if (to === 'VARCHAR') return !/^(MAP|STRUCT|BLOB)|\]$/.test(from);
  const [before, after] = [digitsOf(from), to.startsWith('DECIMAL') ? digitsOf(to) : undefined];
  // A scale that grows within 38 digits counts: each value is checked as it is stored.
  if (before && after)
    return after.scale >= before.scale && (after.whole >= before.whole || after.whole + after.scale === MAX_DIGITS);
  return WIDER_TYPES[from]?.includes(to) ?? false;
}
