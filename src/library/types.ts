/** The library's contract. It names no inner type, so that callers need no declarations but these and Arrow's. */
import type { RecordBatch } from 'apache-arrow';
import type { LakejoinError } from '../errors.js';
import type { Log } from '../log.js';

export interface OpenOptions {
  /** Takes the fields first and then the message, as pino does. Without it, nothing is logged. */
  readonly log?: Log | undefined;
  /** The variables for `${NAME}` in a config file. By default `process.env`. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
}

/** One config's tables. It holds no connection, file or timer except while one of its calls or its service runs. */
export interface Pipeline {
  readonly name: string;
  readonly tables: readonly string[];
  readonly status: Status;

  /** Starts the service, and resolves once it is streaming, a standby, blocked by a row, or stopped again. */
  start(options?: RunOptions): Promise<Status>;

  /** Ends the service, and any `sync` or `compact`. Rejects if a failure had ended the service since `start` resolved. */
  stop(): Promise<void>;

  /** Resolves when the service has been stopped, and rejects if a failure ends it. */
  finished(): Promise<void>;

  /** Brings the lake up to Postgres's present position and runs the jobs that are due, whether or not a service runs. */
  sync(options?: RunOptions): Promise<void>;

  /** Merges logs into base files and cleans, whether or not a service runs. */
  compact(options?: CompactOptions): Promise<Compaction[]>;

  /** Hears of the commits that this object makes, once readers can see them. Gives a function that unsubscribes. */
  onCommit(listener: (commit: Commit) => unknown): () => void;

  /** One table's rows, in no particular order, from storage alone. */
  read(table: string, options?: ReadOptions): AsyncIterable<RecordBatch>;

  /** The result of one SELECT in DuckDB's dialect over the lake's tables, from storage alone. */
  query(sql: string, options?: QueryOptions): AsyncIterable<RecordBatch>;
}

export interface Status {
  readonly phase: 'stopped' | 'starting' | 'standby' | 'loading' | 'streaming' | 'retrying' | 'blocked' | 'failed';
  /** Why it is retrying, is blocked or has failed. */
  readonly error?: LakejoinError | undefined;
}

export interface RunOptions {
  /** Tables whose contents to replace in one commit, after a change that Hudi cannot evolve. */
  readonly rebuild?: readonly string[] | undefined;
}

export interface Commit {
  readonly table: string;
  /** Hudi's name for the commit, which `asOf` and `since` take. */
  readonly instant: string;
  /** A compaction changes no row, and counts none. */
  readonly kind: 'changes' | 'compaction';
  /** The table has exactly the transactions that committed before this position in Postgres's log. */
  readonly position: string;
  /** The Postgres time up to which the table is complete. */
  readonly watermark: Date;
  /** A row that changes partition counts as a delete and an insert. */
  readonly inserts: number;
  readonly updates: number;
  readonly deletes: number;
}

export interface CompactOptions {
  /** By default all. */
  readonly tables?: readonly string[] | undefined;
  /** Also erases replaced files and deleted rows now, whatever `retain` says. */
  readonly purge?: boolean | undefined;
}

export interface Compaction {
  readonly table: string;
  /** The file groups that were rewritten, the logs that were merged into them, and the size of both before. */
  readonly groups: number;
  readonly logs: number;
  readonly bytes: number;
  readonly deletedFiles: number;
}

export interface QueryOptions {
  /** Reads the tables as they were at an instant or a time. */
  readonly asOf?: string | Date | undefined;
  /** Only the rows that changed after an instant or a time. */
  readonly since?: string | Date | undefined;
  /** Reads base files alone, without their logs. */
  readonly readOptimized?: boolean | undefined;
  /** Ends the read, which then throws the signal's reason. */
  readonly signal?: AbortSignal | undefined;
}

export interface ReadOptions extends QueryOptions {
  /** By default all but Hudi's meta columns. */
  readonly columns?: readonly string[] | undefined;
  /** Only the rows in which each of these columns has the value, or one of the values. */
  readonly where?: Readonly<Record<string, Value | readonly Value[]>> | undefined;
}

export type Value = string | number | bigint | boolean | Date | null;
