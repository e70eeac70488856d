import { nullableField } from './avro-schema.js';
import { columnOf } from './columns.js';
import type { HudiTable } from './table.js';

/** The column of a table that keeps deleted rows. Its `doc` tells it from a query's column of that name: never edit it. */
export const DELETED_AT = columnOf({
  ...nullableField('_deleted_at', { type: 'long', logicalType: 'timestamp-micros' }),
  doc: 'When the row was deleted',
});

export function keepsDeleted({ columns }: HudiTable): boolean {
  return columns.some(({ name, field }) => name === DELETED_AT.name && field.doc === DELETED_AT.field.doc);
}
