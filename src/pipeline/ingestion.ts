import { LeaseLost } from '../commit/head.js';
import { LakejoinError } from '../errors.js';
import { Connection } from '../postgres/connection.js';
import { flushedMoment, presentMoment } from '../postgres/server.js';
import { type RowCounts, rowCounts } from './events.js';
import { fence } from './fence.js';
import { Follower } from './follow.js';
import { load, type Parts } from './load.js';
import { checkOwnership, dropSlotAndPublication, holdsSlot } from './ownership.js';
import type { Progress } from './progress.js';
import type { Session } from './session.js';
import { Source } from './source.js';

/** A snapshot of Postgres that another process may import for a while, and the instants that equal it. */
export interface Pin {
  readonly snapshot: string;
  readonly instants: Readonly<Record<string, string>>;
  /** Why the lake could not be brought up to the snapshot, if it could not. */
  readonly behind: string | undefined;
}

/** Ingestion waits while a pin's snapshot waits for open transactions. */
const PIN_MS = 30_000;
const CLEAN_UP_MS = 10_000;

/** The side of a session that reads Postgres. */
export class Ingestion {
  readonly #parts: Parts;
  readonly #follower: Follower;

  private constructor(
    readonly session: Session<Progress>,
    source: Source,
  ) {
    const { context, db, lake, ledger, maintenance } = session;
    this.#parts = { db, source, lake, ledger, log: context.log };
    this.#follower = new Follower(context, this.#parts, maintenance);
  }

  /** Its connections end with the session. */
  static async open(session: Session<Progress>, acceptsNewSource = false): Promise<Ingestion> {
    const { context, db, writer, ended: signal } = session;
    const progress = acceptsNewSource ? null : writer.progress;
    const source = await Source.open({ ...context, db, signal, progress, pipeline: writer.pipeline });
    await fence(source.sql, writer);
    await checkOwnership(source.sql, context, writer, acceptsNewSource);
    return new Ingestion(session, source);
  }

  get parts(): Parts {
    return this.#parts;
  }

  /** Takes a snapshot if the stream cannot carry on. Tells whether it did. */
  async start(rebuild: readonly string[] = []): Promise<boolean> {
    const reason = rebuild.length > 0 ? 'a rebuild was asked for' : await this.#snapshotReason();
    if (reason) await this.load(reason, rebuild);
    return reason !== undefined;
  }

  /** Streams until `pause` aborts. */
  follow(pause: AbortSignal): Promise<void> {
    return this.#follower.follow(undefined, pause);
  }

  /** Brings the lake up to the server's present position. */
  async catchUp(rebuild: readonly string[] = []): Promise<void> {
    const { context, maintenance } = this.session;
    const now = await presentMoment(this.#parts.source.sql);
    if (!(await this.start(rebuild))) await this.#follower.follow(now, context.stop);
    await maintenance.catchUp(() => (context.stop.aborted ? 0 : Infinity));
  }

  load(reason: string, rebuild: readonly string[] = []): Promise<Record<string, RowCounts>> {
    return this.session.abandonOnStop(() => this.#load(reason, rebuild));
  }

  async #load(reason: string, rebuild: readonly string[]): Promise<Record<string, RowCounts>> {
    const { log, activity } = this.session.context;
    const startedAt = performance.now();
    try {
      await this.#checkContinuity();
      log.info({ reason }, 'Taking a snapshot');
      if (activity.phase !== 'blocked') activity.phase = 'loading';
      const { commits, progress } = await load(this.#parts, rebuild);
      const tables = rowCounts(commits);
      log.info({ position: progress.position, tables, ms: Math.round(performance.now() - startedAt) }, 'Loaded');
      Object.assign(activity, { phase: 'streaming', error: undefined });
      return tables;
    } catch (error) {
      await this.#undoFirstLoad().catch((failure: unknown) => {
        if (!(failure instanceof LeaseLost))
          log.warn({}, 'The slot may be left on the server: run `lakejoin teardown`');
      });
      throw error;
    }
  }

  async pin(): Promise<Pin> {
    const { source } = this.#parts;
    const { writer, ended, context } = this.session;
    const expiry = new AbortController();
    const remedy = 'End the transactions that the log names, or run it again later.';
    const expire = (): void =>
      expiry.abort(new LakejoinError('fatal', 'Open transactions hold up the snapshot.', remedy));
    const timer = setTimeout(expire, PIN_MS).unref();
    ended.addEventListener('abort', expire, { signal: expiry.signal });

    const { time } = await flushedMoment(source.sql);
    const { name, position } = await source.exportSnapshot(expiry.signal).finally(() => clearTimeout(timer));
    const behind = await this.#snapshotReason();
    if (!behind) await this.#follower.follow({ position, time }, context.stop);
    context.stop.throwIfAborted();
    setTimeout(expire, PIN_MS).unref();
    return { snapshot: name, instants: writer.progress?.instants ?? {}, behind };
  }

  /** The snapshot replaces the slot, which is the proof. A publication of our own records it; otherwise the head does. */
  async #checkContinuity(): Promise<void> {
    const { source } = this.#parts;
    const { writer, context } = this.session;
    await source.checkContinuity(writer.progress);
    if (!context.config.source.publication || !writer.progress || !source.options.progress) return;
    writer.advance({ ...writer.progress, source: source.server.identity });
    await writer.save();
  }

  async #snapshotReason(): Promise<string | undefined> {
    const { source, lake, ledger } = this.#parts;
    const { progress } = lake.writer;
    if (!progress) return 'this is the first load';
    const gap = await source.gapSince(progress);
    if (gap) return gap;
    if (!ledger.layout) return "the state folder is not at the lake's checkpoint";
    if (ledger.layout !== source.blueprint.layout) return 'the queries have changed';
    const missing = source.blueprint.outputs.find(({ definition }) => !lake.table(definition.name)?.lastInstant);
    return missing && `the table ${missing.definition.name} is not in storage`;
  }

  /** A slot that nobody reads fills the server's disk. */
  async #undoFirstLoad(): Promise<void> {
    const { source, lake } = this.#parts;
    if (lake.writer.progress || lake.writer.failed.aborted) return;
    const sql = await Connection.open({ ...source.endpoint, signal: AbortSignal.timeout(CLEAN_UP_MS) });
    try {
      await fence(sql, lake.writer);
      const { context } = this.session;
      if (await holdsSlot(sql, context, lake.writer)) await dropSlotAndPublication(sql, context);
    } finally {
      await sql.close();
    }
  }
}
