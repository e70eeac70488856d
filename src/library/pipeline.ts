import { setTimeout as sleep } from 'node:timers/promises';
import type { RecordBatch } from 'apache-arrow';
import type { Config } from '../config/config.js';
import { chooseIngested, chooseTables } from '../config/tables.js';
import { type Duties, lakesOf } from '../duties.js';
import { LakejoinError, messageOf } from '../errors.js';
import type { Log } from '../log.js';
import { serve, syncOnce } from '../serve.js';
import { callSafely } from './guards.js';
import { readBatches, tableSql } from './read.js';
import { Task } from './task.js';
import type {
  Commit,
  Compaction,
  CompactOptions,
  Pipeline,
  QueryOptions,
  ReadOptions,
  RunOptions,
  Status,
} from './types.js';

const STARTING: readonly Status['phase'][] = ['starting', 'loading', 'retrying'];
const START_POLL_MS = 25;

export class OpenPipeline implements Pipeline {
  readonly #config: Config;
  readonly #log: Log;
  readonly #listeners = new Set<(commit: Commit) => unknown>();
  readonly #tasks = new Set<Task<unknown>>();
  /** While it runs. */
  #service: Task<void> | undefined;
  /** What ended the last service, until `stop` has reported it. */
  #failure: LakejoinError | undefined;

  constructor(config: Config, log: Log) {
    this.#config = config;
    this.#log = log;
  }

  get name(): string {
    return this.#config.name;
  }

  get tables(): string[] {
    return chooseTables(this.#config, undefined);
  }

  get status(): Status {
    if (!this.#service) return this.#failure ? { phase: 'failed', error: this.#failure } : { phase: 'stopped' };
    const { phase, error } = this.#service.standing;
    return error ? { phase, error } : { phase };
  }

  async start({ rebuild = [] }: RunOptions = {}): Promise<Status> {
    if (this.#service) {
      throw new LakejoinError('config', `The pipeline ${this.name} has been started.`, 'Await stop() first.');
    }
    const tables = this.#checkRebuilt(rebuild);
    const service = this.#launch((duties) => serve(duties, tables));
    let hasStarted = false;
    this.#service = service;
    this.#failure = undefined;
    service.result.then(
      () => (this.#service = undefined),
      (error: LakejoinError) => {
        this.#service = undefined;
        if (!hasStarted) return;
        this.#failure = error;
        this.#log.error({ remedy: error.remedy }, error.message);
      },
    );
    while (this.#service === service && STARTING.includes(service.standing.phase)) await sleep(START_POLL_MS);
    if (this.#service !== service) await service.result;
    hasStarted = true;
    return this.status;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#tasks].map((task) => task.stop()));
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure;
  }

  async finished(): Promise<void> {
    if (this.#failure) throw this.#failure;
    await this.#service?.result;
  }

  async sync({ rebuild = [] }: RunOptions = {}): Promise<void> {
    const tables = this.#checkRebuilt(rebuild);
    if (tables.length > 0 && this.#service) {
      const remedy = 'Await stop(), and then give `rebuild` to start() or sync().';
      throw new LakejoinError('config', 'A table cannot be rebuilt while the service runs.', remedy);
    }
    await this.#launch((duties) => syncOnce(duties, tables)).result;
  }

  async compact({ tables = this.tables, purge = false }: CompactOptions = {}): Promise<Compaction[]> {
    const request = { kind: 'compact', tables: this.#checkTables(tables), purge } as const;
    return this.#launch(async (duties) => {
      const { compactTables } = await import('../compact.js');
      return compactTables(duties, request);
    }).result;
  }

  onCommit(listener: (commit: Commit) => unknown): () => void {
    // Each subscription is its own, even of one function.
    const subscription = (commit: Commit): unknown => listener(commit);
    this.#listeners.add(subscription);
    return () => void this.#listeners.delete(subscription);
  }

  read(table: string, options: ReadOptions = {}): AsyncIterable<RecordBatch> {
    return readBatches(this.#config, () => tableSql(table, options), options);
  }

  query(sql: string, options: QueryOptions = {}): AsyncIterable<RecordBatch> {
    return readBatches(this.#config, () => sql, options);
  }

  #checkTables(names: readonly string[]): string[] {
    return [names].flat().flatMap((name) => chooseTables(this.#config, name));
  }

  #checkRebuilt(names: readonly string[]): string[] {
    return [names].flat().flatMap((name) => chooseIngested(this.#config, name, 'rebuild'));
  }

  #launch<Result>(work: (duties: Duties) => Promise<Result>): Task<Result> {
    const task = new Task(this.#config, this.#log, (duties) => {
      for (const { events } of lakesOf(duties)) events.on('commit', (commit) => this.#announce(commit));
      return work(duties);
    });
    const forget = (): boolean => this.#tasks.delete(task);
    this.#tasks.add(task);
    task.result.then(forget, forget);
    return task;
  }

  #announce(commit: Commit): void {
    const { table, instant } = commit;
    const report = (error: unknown): void =>
      this.#log.error({ table, instant, error: messageOf(error) }, 'A commit listener failed');
    // Each gets a copy, so that none can change what the others and the metrics see.
    for (const listener of [...this.#listeners]) callSafely(() => listener(structuredClone(commit)), report);
  }
}
