import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { sweepStaging } from '../commit/staging.js';
import { mapConcurrently, mapLightly } from '../concurrency.js';
import type { Database } from '../duckdb/database.js';
import { clean, planCleaning } from '../hudi/cleaning.js';
import type { PreparedCommit } from '../hudi/commit-draft.js';
import { firstRound, logLimit, sliceBytes, slicesToCompact, writeCompacted } from '../hudi/compaction.js';
import { asDamage } from '../hudi/damage.js';
import type { FileSlice, HudiTable } from '../hudi/table.js';
import type { Log } from '../log.js';
import type { LakeContext } from './context.js';
import type { Lake } from './lake.js';
import type { Ledger } from './ledger.js';
import { openTable } from './open-table.js';

export interface CompactionReport {
  readonly table: string;
  readonly groups: number;
  readonly logs: number;
  readonly bytes: number;
  readonly deletedFiles: number;
}

interface TableSlice extends FileSlice {
  readonly table: HudiTable;
}

/** A quiet group's logs wait no longer than this, so that deleted rows leave its base file. */
const MAX_LOG_AGE_MS = 3_600_000;
const ROUND_MS = 5000;
/** Each round takes an instant, of which a table has one a second. */
const MIN_ROUND_SHARE = 1 / 6;
/** Cleaning costs a write of the head. */
const CLEANING_MS = 10_000;

/** What `compactAll` would do, from storage alone. */
export async function previewCompaction(
  { store, config }: Pick<LakeContext, 'store' | 'config'>,
  { tables, purge }: { readonly tables: readonly string[]; readonly purge: boolean },
): Promise<CompactionReport[]> {
  const opened = await mapConcurrently(tables, (name) => openTable(store, name));
  return opened.flatMap((table) => {
    if (!table) return [];
    const report = reportOn(table, purge ? Infinity : Date.now() - config.retainMs);
    return { ...report, deletedFiles: report.deletedFiles + (purge ? report.groups + report.logs : 0) };
  });
}

function reportOn(table: HudiTable, cutoffMs: number): CompactionReport {
  const slices = slicesToCompact(table, Infinity);
  return {
    table: table.name,
    groups: slices.length,
    logs: slices.reduce((sum, { logs }) => sum + logs.length, 0),
    bytes: slices.reduce((sum, slice) => sum + sliceBytes(slice), 0),
    deletedFiles: planCleaning(table, cutoffMs).files.length,
  };
}

function dueSlices(table: HudiTable, staleMs: number): TableSlice[] {
  return slicesToCompact(table, staleMs).map((slice) => ({ ...slice, table }));
}

/** Compaction, cleaning and archival, which keep log counts, timelines and stored bytes bounded. */
export class Maintenance {
  #cleanedAt = -Infinity;

  constructor(
    readonly db: Database,
    readonly lake: Lake,
    /** Absent if the tables have no local state. */
    readonly ledger: Ledger | undefined,
    readonly retainMs: number,
    readonly log: Log,
  ) {}

  /**
   * Does what is due, in rounds that fit the time that there is `toSpareMs`. With none, it leaves what can wait; what
   * cannot makes the checkpoint longer.
   */
  async catchUp(toSpareMs: () => number): Promise<void> {
    const staleMs = Date.now() - Math.min(this.retainMs, MAX_LOG_AGE_MS);
    const isUrgent = ({ base, logs }: FileSlice): boolean =>
      logs.length >= 2 * logLimit(base) || logs[0]!.modified <= staleMs - Math.min(this.retainMs, MAX_LOG_AGE_MS);
    for (;;) {
      const spareMs = toSpareMs();
      const due = this.lake.tables.map((table) => dueSlices(table, staleMs));
      const chosen = due.filter((slices) => spareMs > 0 || slices.some(isUrgent)).flat();
      if (chosen.length === 0) break;
      await this.#compact(chosen, spareMs <= 0 ? 1 : Math.min(Math.max(spareMs / ROUND_MS, MIN_ROUND_SHARE), 1));
    }
    if (performance.now() - this.#cleanedAt >= Math.min(CLEANING_MS, this.retainMs)) {
      await this.#clean(this.lake.tables, Date.now() - this.retainMs);
    }
    await this.ledger?.purge(Date.now() - this.retainMs);
  }

  /** Merges every log. To `purge` is to keep no replaced file and no dead row, whatever `retain` says. */
  async compactAll(tables: readonly HudiTable[], purge: boolean): Promise<CompactionReport[]> {
    const cutoffMs = (): number => (purge ? Infinity : Date.now() - this.retainMs);
    const reports = tables.map((table) => reportOn(table, cutoffMs()));
    for (let due; (due = tables.flatMap((it) => dueSlices(it, Infinity))).length > 0;) await this.#compact(due, 1);
    const deleted = await this.#clean(tables, cutoffMs());
    await this.ledger?.purge(cutoffMs());
    return reports.map((report, index) => ({ ...report, deletedFiles: deleted[index]! }));
  }

  /** Compacts the first round of the slices. Its tables are published as one, since each publishing takes its time. */
  async #compact(due: readonly TableSlice[], share: number): Promise<void> {
    const { db, lake } = this;
    const round = due.slice(0, firstRound(due, share).length);
    const tables = new Map(round.map(({ table }) => [table, round.filter((slice) => slice.table === table)]));
    const folder = await mkdtemp(join(db.scratch, 'compaction-'));
    const progress = lake.writer.progress!;
    const emptied = new Map<HudiTable, FileSlice[]>();
    await lake.writer.withStaging(async (staging) => {
      const commits: PreparedCommit[] = [];
      for (const [table, slices] of tables) {
        const commit = lake.nextCommit({ folder, staging }, table);
        const empty = await writeCompacted(db, await commit.draft(), slices).catch((error: unknown) => {
          throw asDamage(error, table.keyOf('*'));
        });
        if (empty.length < slices.length) commits.push(...(await commit.finish(progress, 'commit')));
        if (empty.length > 0) emptied.set(table, empty);
      }
      if (commits.length > 0) await lake.publish('compaction', commits, progress, staging);
    });
    await lake.writer.withStaging(async (staging) => {
      const retirements = await mapLightly([...emptied], ([table, slices]) =>
        lake.nextCommit({ folder, staging }, table).finish(progress, 'replacecommit', slices),
      );
      if (retirements.length > 0) await lake.publish('compaction', retirements.flat(), lake.writer.progress!, staging);
    });
    await rm(folder, { recursive: true });
    for (const [{ name, lastInstant }, slices] of tables) {
      this.log.info({ table: name, instant: lastInstant, groups: slices.length }, 'Compacted');
    }
  }

  /** Gives the number of data files deleted from each table. */
  async #clean(tables: readonly HudiTable[], cutoffMs: number): Promise<number[]> {
    this.#cleanedAt = performance.now();
    const plans = tables.map((table) => ({ table, plan: planCleaning(table, cutoffMs) }));
    const due = plans.filter(({ plan }) => plan.files.length + plan.instants.length + plan.partitions.length > 0);
    // From here on no recovery will look for the files that we delete.
    if (due.length > 0) await this.lake.writer.save();
    await mapLightly(due, ({ table, plan }) => clean(table, plan));
    // An upload that timed out, or a paused writer's, can land at any time. Nothing of ours is staged now.
    await sweepStaging(this.lake.store, this.lake.owner, this.lake.writer.epoch + 1);
    return plans.map(({ plan }) => plan.files.length);
  }
}
