import { setMaxListeners } from 'node:events';
import { CatalogSync } from '../catalog/sync.js';
import { controlPrefix, LeaseLost } from '../commit/head.js';
import type { Writer } from '../commit/writer.js';
import { both } from '../concurrency.js';
import { Database } from '../duckdb/database.js';
import { asResourceError } from '../duckdb/errors.js';
import { LakejoinError, messageOf, ReloadNeeded } from '../errors.js';
import { memoryShare } from '../host.js';
import { DamagedFile } from '../hudi/damage.js';
import { StateFolder } from '../state/folder.js';
import { discardState } from '../state/state-file.js';
import { Reporter } from '../status/report.js';
import { probeConditionalWrites } from '../storage/probe.js';
import { type LakeContext, statePath } from './context.js';
import { Lake } from './lake.js';
import type { LakeProgress } from './lake-progress.js';
import { Ledger } from './ledger.js';
import { Maintenance } from './maintenance.js';

/**
 * One spell as the writer: the state folder's lock, the lease, and all that depends on them. After any failure it is
 * closed, and the next one recovers as it would from a crash.
 */
export class Session<Progress extends LakeProgress = LakeProgress> {
  readonly lake: Lake<Progress>;
  readonly ledger: Ledger<Progress>;
  readonly maintenance: Maintenance;
  readonly catalog: CatalogSync | undefined;
  readonly #ending = new AbortController();

  private constructor(
    readonly context: LakeContext<Progress>,
    readonly folder: StateFolder,
    readonly writer: Writer<Progress>,
    readonly db: Database,
    readonly reporter: Reporter,
  ) {
    const { config, log } = context;
    this.lake = new Lake(context, writer);
    this.ledger = new Ledger(db, folder, this.lake);
    this.maintenance = new Maintenance(db, this.lake, this.ledger, config.retainMs, log);
    setMaxListeners(0, this.ended);
    this.catalog = config.catalog && new CatalogSync(context, config.catalog, this.lake, this.ended);
    writer.failed.addEventListener('abort', () => this.abort(writer.failed.reason));
  }

  /** Runs the work as the writer, and gives its result. Undefined if another process is the writer. */
  static async attempt<Progress extends LakeProgress, Result>(
    context: LakeContext<Progress>,
    work: (session: Session<Progress>) => Promise<Result>,
  ): Promise<{ result: Result } | undefined> {
    const { config, origin, candidate } = context;
    const folder = await StateFolder.tryTake(statePath(config, origin.name));
    let writer: Writer<Progress> | undefined;
    let reporter: Reporter | undefined;
    try {
      writer = folder && (await candidate.tryAcquire(folder.id));
      if (!folder || !writer) return undefined;
      reporter = new Reporter(context, writer);
      const db = await Database.open({
        scratch: folder.scratch,
        folders: [folder.path],
        memoryBytes: memoryShare(config),
      });
      return { result: await new Session(context, folder, writer, db, reporter).#run(work) };
    } catch (error) {
      const failure = asResourceError(error) ?? error;
      reporter?.fail(failure);
      throw failure;
    } finally {
      reporter?.close();
      // If this fails, the lease runs out.
      await writer?.release().catch(() => undefined);
      await folder?.release();
    }
  }

  /** Aborts when the session ends, or must. */
  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  /** Makes whatever is running fail soon, with this reason. */
  abort(reason: unknown): void {
    if (this.ended.aborted) return;
    this.#ending.abort(reason);
    this.db.interrupt();
  }

  /** Runs long work, which ends the session if the process must stop meanwhile. */
  async abandonOnStop<Result>(work: () => Promise<Result>): Promise<Result> {
    const { stop } = this.context;
    const abandon = (): void => this.abort(stop.reason);
    stop.throwIfAborted();
    stop.addEventListener('abort', abandon);
    return work().finally(() => stop.removeEventListener('abort', abandon));
  }

  /** Finishes what the last writer left, and opens the tables. See `Lake.open`. */
  async recover(adopted: readonly string[] = []): Promise<void> {
    const { origin, store } = this.context;
    await both(
      probeConditionalWrites(store, `${controlPrefix(origin.name)}probe-${this.writer.epoch}`),
      // This decides nothing, so it need not wait for the probe.
      this.writer.recover().then(() => this.lake.open(adopted)),
    );
    // Last, so that the outbox never goes into a table that someone else has changed meanwhile.
    if (await this.ledger.recover()) await this.lake.open(adopted);
    this.context.events.emit('opened', this.lake, this.ledger);
    this.catalog?.reconcile();
  }

  async #run<Result>(work: (session: Session<Progress>) => Promise<Result>): Promise<Result> {
    let failure: unknown;
    try {
      return await work(this);
    } catch (error) {
      failure = await this.#explain(error);
      throw failure;
    } finally {
      this.abort(new Error('The session has ended.'));
      this.db.close();
      if (failure instanceof ReloadNeeded) await discardState(this.folder.path);
    }
  }

  async #explain(error: unknown): Promise<unknown> {
    if (this.ended.aborted) return this.ended.reason;
    // A writer that was paused meets timeouts, and sees its successor's work as damage or as a stranger's writes.
    const refusal = await this.writer.save().catch((failure: unknown) => failure);
    if (refusal instanceof LeaseLost || (refusal && !isUnavailable(error))) return refusal;
    const { origin } = this.context;
    if (error instanceof DamagedFile) return origin.reloadNeeded(error.message.replace(/^The/, 'the').slice(0, -1));
    if (/Corrupt database file|checksum .* does not match/i.test(messageOf(error)))
      return origin.reloadNeeded('the state is damaged');
    return error;
  }
}

function isUnavailable(error: unknown): boolean {
  return error instanceof LakejoinError && error.kind === 'unavailable' && !(error instanceof ReloadNeeded);
}
