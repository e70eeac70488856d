import PQueue from 'p-queue';
import type pg from 'pg';
import { type Lsn, parseLsn } from '../../src/postgres/lsn.js';
import { digestSql, TABLE_NAMES, type TableName } from '../small-shop.js';

type Digests = Readonly<Record<TableName, string>>;

const COMMIT_MESSAGE = 'C'.charCodeAt(0);

/**
 * What the queries gave after every transaction, according to Postgres alone. Transactions run one at a time and each
 * stores its own digests, so a commit whose reply is lost is on record too. A slot of our own tells where each ended.
 */
export class Journal {
  readonly #pool: pg.Pool;
  readonly #turns = new PQueue({ concurrency: 1 });
  /** In commit order. */
  readonly #entries: { readonly end: Lsn; readonly digests: Digests }[] = [];

  private constructor(pool: pg.Pool) {
    this.#pool = pool;
  }

  static async create(pool: pg.Pool): Promise<Journal> {
    await pool.query(`
      create table journal (transaction text primary key, digests json);
      create publication journal for table journal`);
    await pool.query(`select pg_create_logical_replication_slot('journal', 'pgoutput')`);
    return new Journal(pool);
  }

  get length(): number {
    return this.#entries.length;
  }

  /** Every change to the shop's rows must go through here. */
  async transact(statements: string): Promise<void> {
    const digests = TABLE_NAMES.map((name) => `'${name}', (${digestSql(name)})`).join(', ');
    const sql = `
      ${statements};
      insert into journal select pg_current_xact_id()::text, json_build_object(${digests})`;
    await this.#turns.add(() => this.#pool.query(`begin; ${sql}; commit`));
  }

  /** Learns of every transaction that has committed so far. */
  async refresh(): Promise<void> {
    const sql = `
      select lsn, digests
      from pg_logical_slot_get_binary_changes('journal', null, null, 'proto_version', '1', 'publication_names', 'journal')
      join journal on transaction = xid::text
      where get_byte(data, 0) = ${COMMIT_MESSAGE} order by lsn`;
    const { rows } = await this.#turns.add(() => this.#pool.query<{ lsn: string; digests: Digests }>(sql));
    for (const { lsn, digests } of rows) {
      // After a crash, the slot repeats itself.
      const isNew = parseLsn(lsn) > (this.#entries.at(-1)?.end ?? 0n);
      if (isNew) this.#entries.push({ end: parseLsn(lsn), digests });
    }
  }

  /** The digest after the last transaction that ended at or before a position. */
  digestAt(table: TableName, position: Lsn): string | undefined {
    return this.#entries.findLast(({ end }) => end <= position)?.digests[table];
  }
}
