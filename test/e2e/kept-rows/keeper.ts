import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../../src/config/load.js';
import { type Context, createContext } from '../../../src/pipeline/context.js';
import { perform, type Request } from '../../../src/pipeline/requests.js';
import { isEqual, verify } from '../../../src/pipeline/verify.js';
import { readWithHudiRs } from '../../support/hudi-rs.js';
import { expectSameRows, TestPipeline } from '../../support/pipeline.js';

export type Row = Record<string, any>;

export interface KeptTable {
  readonly query: string;
  readonly key: readonly string[];
  readonly partition_by?: readonly string[];
  readonly deletes?: 'apply' | 'keep';
}

/** Postgres's clock before and after something, in microseconds. */
export type Span = readonly [from: number, to: number];

/** A table takes one commit a second. */
const TICK_MS = 3000;

/** A pipeline whose commands run in this process, with a clock that jumps at each. Its tables keep deleted rows. */
export class Keeper {
  /** What the last command logged. */
  log = '';
  #leadMs = 0;

  private constructor(readonly pipeline: TestPipeline) {
    const now = Date.now;
    const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + this.#leadMs);
    onTestFinished(() => clock.mockRestore());
  }

  /** Makes the first load. */
  static async create(sql: string, tables: Record<string, KeptTable>): Promise<Keeper> {
    const keeper = new Keeper(await TestPipeline.create({ sql, tables: keeping(tables) }));
    await keeper.perform({ kind: 'sync', rebuild: [] });
    return keeper;
  }

  configure(tables: Record<string, KeptTable>): Promise<void> {
    return this.pipeline.configure({ tables: keeping(tables) });
  }

  async perform(request: Request): Promise<unknown> {
    return perform(await this.#context(), request, (result) => result);
  }

  /** Catches up from the stream. A snapshot would hide its mistakes. */
  async stream(): Promise<void> {
    await this.perform({ kind: 'sync', rebuild: [] });
    expect(this.log).not.toContain('Taking a snapshot');
  }

  /** Catches up with a snapshot. */
  async reload(...rebuild: string[]): Promise<Span> {
    const span = await this.timed(() => this.perform({ kind: 'sync', rebuild }));
    expect(this.log).toContain('Taking a snapshot');
    return span;
  }

  resync(): Promise<Span> {
    return this.timed(() => this.perform({ kind: 'resync', newSource: false }));
  }

  async compact(purge: boolean): Promise<void> {
    await this.perform({ kind: 'compact', tables: Object.keys(this.pipeline.config.tables), purge });
  }

  async verify(): Promise<{ isEqual: boolean; problems: string; kept: (number | undefined)[] }> {
    const { verdicts } = await verify(await this.#context(), Object.keys(this.pipeline.config.tables));
    const problems = verdicts.flatMap((it) => it.problems).join('\n');
    return { isEqual: verdicts.every(isEqual), problems, kept: verdicts.map(({ kept }) => kept) };
  }

  loseState(): Promise<void> {
    return rm(this.pipeline.stateFolder, { recursive: true });
  }

  async loseSlot(): Promise<void> {
    // This fails until the walsender has gone.
    const drop = () => this.pipeline.sql('select pg_drop_replication_slot($1)', [this.pipeline.slot]);
    await vi.waitFor(drop, { timeout: 30_000 });
  }

  /** Runs one transaction. */
  commit(sql: string): Promise<Span> {
    return this.timed(() => this.pipeline.sql(sql));
  }

  async timed(work: () => Promise<unknown>): Promise<Span> {
    const now = async () =>
      Number((await this.pipeline.sql('select (extract(epoch from clock_timestamp()) * 1e6)::bigint as now'))[0].now);
    const from = await now();
    await work();
    return [from, await now()];
  }

  async answer(table: string): Promise<Row[]> {
    const rows = await this.pipeline.sql(
      `select to_json(r) as row from (${this.pipeline.config.tables[table].query}) r`,
    );
    return rows.map(({ row }) => row);
  }

  /** The kept rows as hudi-rs reads them, with `_deleted_at` in microseconds. The others must be Postgres's answer. */
  async kept(table: string): Promise<Row[]> {
    const read: Row[] = await readWithHudiRs(join(this.pipeline.folder, 'lake', table));
    const rows = read.map((row) => without(row, 'operation_ts'));
    expectSameRows(
      rows.filter((row) => row._deleted_at === null).map((row) => without(row, '_deleted_at')),
      await this.answer(table),
    );
    return rows
      .filter((row) => row._deleted_at !== null)
      .map((row): Row => ({ ...row, _deleted_at: microseconds(row._deleted_at) }))
      .sort((a, b) => a.id - b.id);
  }

  async #context(): Promise<Context> {
    this.#leadMs += TICK_MS;
    this.log = '';
    const note = (fields: object, message: string) => void (this.log += `${message} ${JSON.stringify(fields)}\n`);
    const config = await loadConfig(join(this.pipeline.folder, 'lakejoin.yaml'));
    const log = { debug: note, info: note, warn: note, error: note };
    return createContext(config, this.pipeline.store, log, new AbortController().signal);
  }
}

export function within([from, to]: Span): unknown {
  return expect.toSatisfy((time: number) => from <= time && time <= to, `from ${from} to ${to}`);
}

function without(row: Row, column: string): Row {
  return Object.fromEntries(Object.entries(row).filter(([name]) => name !== column));
}

function keeping(tables: Record<string, KeptTable>): Record<string, KeptTable> {
  return Object.fromEntries(Object.entries(tables).map(([name, table]) => [name, { deletes: 'keep', ...table }]));
}

function microseconds(text: string): number {
  return Date.parse(`${text.slice(0, 19)}Z`) * 1000 + Number(text.slice(20));
}
