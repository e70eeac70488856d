import { type Place, refuse } from '../refusal.js';
import type { Table, TableColumn } from '../syntax/create-table.js';
import type { Draft } from '../draft.js';
import type { Site, Value } from '../sql/value.js';
import type { Type } from '../types.js';

/** A table that a query reads. */
export interface Source {
  /** As FROM names it. */
  readonly sql: string;
  /** `alias` is quoted. */
  physical(column: TableColumn, type: Type, alias: string, site: Site): Value;
  /** Undefined for a key that has no counterpart. */
  metadata(key: string, alias: string, at: Place): Value | undefined;
}

const CONNECTORS = ['postgres-cdc', 'kafka', 'hudi'] as const;

export function connectorOf(draft: Draft, table: Table): (typeof CONNECTORS)[number] {
  const options = draft.optionsOf(table);
  const connector = options.required('connector');
  return (
    CONNECTORS.find((it) => it === connector) ??
    options.refuseChoice('connector', `These are: ${CONNECTORS.join(', ')}.`)
  );
}

export function requireColumns(table: Table, names: readonly string[], what: string): void {
  const known = table.columns.filter(({ kind }) => kind === 'physical').map(({ name }) => name);
  if (names.some((name) => !known.includes(name)))
    refuse(table.at, `The ${what} of ${table.name} names a column that it lacks.`);
}
