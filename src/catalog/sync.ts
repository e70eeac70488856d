import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import PQueue from 'p-queue';
import { LeaseLost, readHead } from '../commit/head.js';
import type { CatalogConfig } from '../config/config.js';
import { asLakejoinError, LakejoinError } from '../errors.js';
import type { HudiTable } from '../hudi/table.js';
import type { LakeContext } from '../pipeline/context.js';
import type { CommitEvent } from '../pipeline/events.js';
import type { Lake } from '../pipeline/lake.js';
import { entriesOf } from './entries.js';
import type { GlueDatabase } from './glue-database.js';
import { register, type Registered } from './register.js';

const TABLES_AT_ONCE = 4;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;
const SETTLE_POLL_MS = 20;

/** Where one table stands with the catalog. */
interface Standing {
  table: HudiTable;
  /** It may have changed since the last attempt began. */
  isDue: boolean;
  isRunning: boolean;
  /** By the entry's name. Without one, Glue is read in full. */
  registered: Map<string, Registered>;
  error?: LakejoinError | undefined;
}

/**
 * Keeps the catalog equal to the lake, in the background and for one spell as the writer. Each table retries by itself,
 * so that one that Glue refuses holds up no other.
 */
export class CatalogSync {
  readonly #context: LakeContext;
  readonly #config: CatalogConfig;
  readonly #lake: Lake;
  readonly #ended: AbortSignal;
  readonly #standings = new Map<string, Standing>();
  readonly #queue = new PQueue({ concurrency: TABLES_AT_ONCE });
  #glue: Promise<GlueDatabase> | undefined;

  constructor(context: LakeContext, config: CatalogConfig, lake: Lake, ended: AbortSignal) {
    this.#context = context;
    this.#config = config;
    this.#lake = lake;
    this.#ended = ended;
    const onCommit = ({ table }: CommitEvent): void => this.#follow(lake.table(table)!);
    context.events.on('commit', onCommit);
    ended.addEventListener('abort', () => {
      context.events.off('commit', onCommit);
      context.activity.catalogError = undefined;
      this.#glue?.then((glue) => glue.close()).catch(() => undefined);
    });
  }

  /** Compares every table with the catalog itself, whatever was known of it. */
  reconcile(): void {
    for (const standing of this.#standings.values()) standing.registered = new Map();
    for (const table of this.#lake.tables) if (table.lastInstant) this.#follow(table);
  }

  /** Waits until each table is in the catalog or has failed, or Glue is found to be unavailable. Gives the failure. */
  async settled(): Promise<LakejoinError | undefined> {
    for (;;) {
      const standings = [...this.#standings.values()];
      const outage = standings.find(({ error }) => error?.kind === 'unavailable')?.error;
      if (outage || standings.every(({ isRunning, error }) => !isRunning || error)) return outage ?? this.#error;
      await sleep(SETTLE_POLL_MS);
      this.#context.stop.throwIfAborted();
      this.#ended.throwIfAborted();
    }
  }

  get #error(): LakejoinError | undefined {
    return [...this.#standings.values()].find(({ error }) => error)?.error;
  }

  #follow(table: HudiTable): void {
    const standing = this.#standings.get(table.name) ?? { table, isDue: true, isRunning: false, registered: new Map() };
    this.#standings.set(table.name, Object.assign(standing, { table, isDue: true }));
    if (!standing.isRunning) void this.#run(standing);
  }

  async #run(standing: Standing): Promise<void> {
    standing.isRunning = true;
    for (let failures = 0; standing.isDue && !this.#ended.aborted;) {
      // Not even a defect here may stop ingestion.
      const error = await this.#queue
        .add(() => this.#attempt(standing))
        .then(
          () => undefined,
          (cause: unknown) => asLakejoinError(cause, 'The catalog cannot be kept current: '),
        );
      if (this.#ended.aborted) break;
      failures = error ? failures + 1 : 0;
      this.#report(standing, error);
      if (!error) continue;
      standing.isDue = true;
      const waitMs = Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS);
      await sleep(waitMs, undefined, { signal: this.#ended }).catch(() => undefined);
    }
    standing.isRunning = false;
  }

  async #attempt(standing: Standing): Promise<void> {
    const { store, log } = this.#context;
    const { table, registered } = standing;
    standing.isDue = false;
    let refusal: Error | undefined;
    for (const entry of entriesOf(table, store.url)) {
      const before = registered.get(entry.name);
      if (isDeepStrictEqual(before?.entry, entry)) continue;
      registered.delete(entry.name);
      try {
        const after = await register(await this.#open(), entry, before, () => this.#confirmLease());
        registered.set(entry.name, after);
        const fields = { table: `${this.#config.glue}.${entry.name}`, partitions: entry.partitions.length };
        if (after.isChanged) log.info(fields, 'Updated the catalog');
      } catch (error) {
        if (!(error instanceof LakejoinError) || error.kind === 'unavailable') throw error;
        refusal ??= error;
      }
    }
    if (refusal) throw refusal;
  }

  #open(): Promise<GlueDatabase> {
    this.#ended.throwIfAborted();
    // Loading the SDK takes a tenth of a second.
    return (this.#glue ??= import('./glue-database.js').then((it) => new it.GlueDatabase(this.#config, this.#ended)));
  }

  /** A writer that was paused has yet to learn that it has a successor. */
  async #confirmLease(): Promise<void> {
    const { store, origin } = this.#context;
    if ((await readHead(store, origin.name))?.head.epoch !== this.#lake.writer.epoch) throw new LeaseLost();
  }

  /** Logs a failure once, however many tables and retries meet it. */
  #report(standing: Standing, error: LakejoinError | undefined): void {
    const { activity, log } = this.#context;
    const isKnown = [...this.#standings.values()].some((it) => it.error?.message === error?.message);
    if (error && !isKnown) log.warn({ table: standing.table.name, remedy: error.remedy }, error.message);
    standing.error = error;
    if (activity.catalogError && !this.#error) log.info({}, 'The catalog is current again');
    activity.catalogError = this.#error;
  }
}
