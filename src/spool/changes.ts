import type { SpoolFile } from './spool.js';

/** Stands for a value that an update did not touch and did not send. */
export const UNCHANGED = '\\U';

/**
 * What happened to a key. A change of key is a delete and then an insert, or a move if the new row has unchanged
 * values, which come from the row that the event before it deleted.
 */
export const OPERATION = { insert: 0, update: 1, delete: 2, move: 3 } as const;

/** The columns of a change spool that come before the table's own: order, operation, and commit time in microseconds. */
export const EVENT_COLUMNS = [
  ['_lj_seq', 'BIGINT'],
  ['_lj_op', 'TINYINT'],
  ['_lj_time', 'BIGINT'],
] as const;

/** One table's changes in a run of whole transactions. */
export interface TableChanges {
  /** The events since the last TRUNCATE. */
  readonly file: SpoolFile;
  /** The commit time of the last TRUNCATE, if there was one. */
  readonly truncatedAt: number | undefined;
  /** The indexes of the columns in which some event has `UNCHANGED`. */
  readonly unchangedColumns: readonly number[];
}

/** How a column's spooled text becomes a value. */
export interface Decoding {
  readonly type: string;
  /** What `read_csv` reads it as. */
  readonly spooledType: string;
  /** Gives null where the value cannot be kept exactly. Absent if the spooled value is the value. */
  readonly convert?: (raw: string) => string;
  /** What `convert` cannot keep, for messages. Absent if it keeps everything. */
  readonly limits?: string;
}
