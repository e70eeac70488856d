import { DataError } from '../errors.js';
import { memoryShare } from '../host.js';
import type { Batch } from '../postgres/batcher.js';
import { SnapshotNeeded } from '../postgres/errors.js';
import { passingChange } from '../postgres/fingerprint.js';
import { parseLsn } from '../postgres/lsn.js';
import { flushedMoment, type Moment, presentMoment } from '../postgres/server.js';
import { ChangeStream, discardBatch } from '../postgres/stream.js';
import { applyBatch } from './apply.js';
import type { Context } from './context.js';
import { rowCounts } from './events.js';
import type { Parts } from './load.js';
import type { Maintenance } from './maintenance.js';
import { cursorFields, cursorOf } from './progress.js';

/** The share of the memory budget that a batch's messages may take. Larger batches cost less for each change. */
const BATCH_SHARE = 1 / 10;
/** After a start, what has piled up should not wait for a whole interval. */
const FIRST_CHECKPOINT_MS = 1000;

/** The checkpoint loop. */
export class Follower {
  /** A moment that the lake has not reached yet. It becomes the watermark when it does. */
  #goal: Moment | undefined;

  constructor(
    readonly context: Context,
    readonly parts: Parts,
    readonly maintenance: Maintenance,
  ) {
    context.events.emit('planned', parts.source.blueprint);
  }

  /** Checkpoints until the lake is exactly at `until`, or until `pause` aborts and one more checkpoint is done. */
  async follow(until: Moment | undefined, pause: AbortSignal): Promise<void> {
    for (;;) {
      try {
        return await this.#stream(until, memoryShare(this.context.config) * BATCH_SHARE, pause);
      } catch (error) {
        if (!(error instanceof DataError)) throw error;
        await this.#skipBadRows(until);
        if (until || pause.aborted) return;
      }
    }
  }

  /** A later transaction may have corrected the rows. In one batch with it, they are never stored. */
  async #skipBadRows(until: Moment | undefined): Promise<void> {
    const { stop } = this.context;
    try {
      await this.#stream(until ?? (await presentMoment(this.parts.source.sql)), Infinity, stop);
    } catch (error) {
      // A batch that was cut short says nothing about the rows as they are now.
      if (!(error instanceof DataError && stop.aborted)) throw error;
    }
  }

  async #stream(until: Moment | undefined, batchBytes: number, pause: AbortSignal): Promise<void> {
    const { db, source, lake } = this.parts;
    const { writer } = lake;
    const stream = await ChangeStream.open(source.endpoint, source.sql, {
      name: source.name,
      publication: this.context.config.source.publication,
      tables: source.blueprint.tables,
      cursor: cursorOf(writer.progress!),
      until: until?.position,
      batchBytes,
      folder: db.scratch,
    });
    writer.onStored = ({ position }) => stream.acknowledge(parseLsn(position));
    if (until) this.#goal = until;
    try {
      let dueAt = until ? Infinity : performance.now() + FIRST_CHECKPOINT_MS;
      while (!stream.isDrained) {
        const batch = await stream.next(dueAt, pause);
        const isLast = pause.aborted;
        if (!until) dueAt = performance.now() + this.context.config.checkpointMs;
        if (batch) await this.#checkpoint(batch).finally(() => discardBatch(batch));
        if (isLast) break;
        await this.maintenance.catchUp(() =>
          stream.isBehind || pause.aborted || until ? 0 : dueAt - performance.now(),
        );
      }
      await writer.save();
    } finally {
      writer.onStored = () => undefined;
      await stream.close();
    }
  }

  async #checkpoint(batch: Batch): Promise<void> {
    const { source, lake, log } = this.parts;
    const startedAt = performance.now();
    const before = lake.writer.progress!;
    const fingerprint = await source.confirmCatalog(before.fingerprint);
    const change = passingChange(batch, fingerprint);
    if (change) throw new SnapshotNeeded(change);
    const watermark = Math.max(before.watermark, await this.#watermarkAt(batch));
    const reached = { ...before, ...cursorFields(batch), fingerprint, watermark, source: source.server.identity };
    if (batch.changes.size === 0) {
      lake.writer.advance(reached);
    } else {
      const { commits } = await applyBatch(this.parts, batch, reached);
      const ms = Math.round(performance.now() - startedAt);
      log.info({ position: reached.position, changes: batch.events, tables: rowCounts(commits), ms }, 'Checkpoint');
    }
    const { activity, events } = this.context;
    events.emit('checkpoint', { changes: batch.events, ms: performance.now() - startedAt });
    // An empty batch may only mean that the server has not come to the blocking row again.
    if (activity.phase === 'blocked' && batch.changes.size === 0 && watermark === before.watermark) return;
    Object.assign(activity, { phase: 'streaming', error: undefined, copy: undefined });
  }

  async #watermarkAt({ position }: Batch): Promise<number> {
    const now = await flushedMoment(this.parts.source.sql);
    const passed = [now, this.#goal].find((moment) => moment && moment.position <= position);
    if (passed || !this.#goal) this.#goal = now;
    return passed?.time ?? 0;
  }
}
