import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { type DuckDBConnection, DuckDBInstance, type DuckDBType } from '../packages/duckdb.js';
import { listLiteral, literal } from './quote.js';

export interface DatabaseOptions {
  /** The database file. Without one, tables live in memory and spill to the scratch folder. */
  readonly file?: string;
  /** A folder for this database's use alone. SQL can reach no file outside it and `folders`. */
  readonly scratch: string;
  readonly folders?: readonly string[];
  /** The budget of the whole process. */
  readonly memoryBytes: number;
}

export interface Column {
  readonly name: string;
  readonly type: DuckDBType;
}

/** What Node, socket buffers and DuckDB's untracked allocations take beside DuckDB's own limit. */
const PROCESS_OVERHEAD_BYTES = 160e6;
/** The untracked part grows with the limit. */
const OVERHEAD_SHARE = 0.22;

/** One confined DuckDB instance with one connection, so statements must not overlap. */
export class Database {
  readonly #instance: DuckDBInstance;
  #isInterrupted = false;

  private constructor(
    instance: DuckDBInstance,
    readonly connection: DuckDBConnection,
    readonly scratch: string,
    /** DuckDB's share of the memory budget. */
    readonly memoryBytes: number,
  ) {
    this.#instance = instance;
  }

  static async open(options: DatabaseOptions): Promise<Database> {
    await mkdir(options.scratch, { recursive: true, mode: 0o700 });
    const memoryBytes = Math.round(
      Math.max(options.memoryBytes * (1 - OVERHEAD_SHARE) - PROCESS_OVERHEAD_BYTES, options.memoryBytes / 2),
    );
    const instance = await DuckDBInstance.create(options.file ?? ':memory:', {
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      memory_limit: `${memoryBytes}B`,
      temp_directory: join(options.scratch, 'spill'),
    });
    try {
      const database = new Database(instance, await instance.connect(), options.scratch, memoryBytes);
      await database.run(`
        set global TimeZone = ${literal('UTC')};
        set global Calendar = ${literal('gregorian')};
        set allowed_directories = ${listLiteral([options.scratch, ...(options.folders ?? [])])};
        set enable_external_access = false;
        set preserve_insertion_order = false;
        set lock_configuration = true`);
      return database;
    } catch (error) {
      instance.closeSync();
      throw error;
    }
  }

  /** Runs statements, and gives the number of rows that the last one changed. */
  async run(sql: string): Promise<number> {
    if (this.#isInterrupted) throw new Error('INTERRUPT Error: Interrupted!');
    return (await this.connection.run(sql)).rowsChanged;
  }

  /** A small result. The caller states its shape; BIGINT arrives as `bigint`. */
  async rows<Row>(sql: string): Promise<Row[]> {
    return (await this.connection.runAndReadAll(sql)).getRowObjectsJS() as Row[];
  }

  /** The result of a query that gives exactly one row. */
  async row<Row>(sql: string): Promise<Row> {
    return (await this.rows<Row>(sql))[0]!;
  }

  /** Binds a query without running it. */
  async describe(sql: string): Promise<Column[]> {
    const statement = await this.connection.prepare(sql);
    try {
      return Array.from({ length: statement.columnCount }, (_, index) => ({
        name: statement.columnName(index),
        type: statement.columnType(index),
      }));
    } finally {
      statement.destroySync();
    }
  }

  /** Abandons the work at its first error: after running out of memory, DuckDB's COMMIT rolls back in silence. */
  async transaction<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.run('begin');
    try {
      const result = await work();
      await this.run('commit');
      return result;
    } catch (error) {
      await this.run('rollback').catch(() => undefined);
      throw error;
    }
  }

  /** Fails the running statement, and every later `run`. */
  interrupt(): void {
    this.#isInterrupted = true;
    this.connection.interrupt();
  }

  close(): void {
    this.connection.closeSync();
    this.#instance.closeSync();
  }
}
