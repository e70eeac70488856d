import { mkdir, rm } from 'node:fs/promises';
import type { Staging } from '../commit/staging.js';
import type { Database } from '../duckdb/database.js';
import { asResourceError, duckdbProblem } from '../duckdb/errors.js';
import type { PreparedCommit } from '../hudi/commit-draft.js';
import type { FileGroupState } from '../sink/file-groups.js';
import type { StateFolder } from '../state/folder.js';
import { type Churn, StateFile } from '../state/state-file.js';
import { filesOf, type Lake, withInstants, type Workspace } from './lake.js';
import { type LakeProgress, withRows } from './lake-progress.js';
import { openOutbox, type Outbox, sealOutbox } from './outbox.js';

/** What the state says of itself. */
interface StateRecord<Progress> {
  readonly progress: Progress;
  /** The lake that the outbox applies to. */
  readonly parent: string;
  readonly outbox: Outbox;
  readonly groups: readonly (readonly [table: string, groups: readonly FileGroupState[]])[];
  readonly churn: Churn;
  /** When the oldest dead row died, in Unix milliseconds. */
  readonly deadSince: number | null;
}

/** What the work of a checkpoint reads and updates. */
export interface Books extends Workspace {
  readonly groups: Map<string, readonly FileGroupState[]>;
  readonly churn: Churn;
}

export interface CheckpointResult<Progress> {
  readonly commits: readonly PreparedCommit[];
  readonly progress: Progress;
}

/** Fewer dead rows are not worth a rewrite, however few the live ones are. */
const MIN_DEAD_ROWS = 250_000;

/** Keeps the local state and the lake in step. The state is a cache: if it is not at the lake's checkpoint, it is unused. */
export class Ledger<Progress extends LakeProgress = LakeProgress> {
  readonly #file: StateFile<StateRecord<Progress>>;
  #record: StateRecord<Progress> | undefined;

  constructor(
    readonly db: Database,
    readonly folder: StateFolder,
    readonly lake: Lake<Progress>,
  ) {
    this.#file = new StateFile(db, folder.path);
  }

  /** Undefined unless the state is at the lake's checkpoint. */
  get layout(): string | undefined {
    return this.#record?.progress.layout;
  }

  /** A table's file groups. There are none unless the state is at the lake's checkpoint. */
  groupsOf(table: string): readonly FileGroupState[] {
    return this.#record?.groups.find(([name]) => name === table)?.[1] ?? [];
  }

  /** Opens the state, and publishes its last checkpoint if the lake stopped just short of it. Tells whether it did. */
  async recover(): Promise<boolean> {
    const record = await this.#file.open().catch((error: unknown) => {
      throw asResourceError(error) ?? this.lake.origin.reloadNeeded(`the state is damaged (${duckdbProblem(error)})`);
    });
    const isChild = this.lake.isWhole && record?.parent === this.#lakeId();
    const files = isChild ? await openOutbox(this.folder.outbox, record.outbox) : undefined;
    if (isChild && files) await this.lake.writer.commit(files, record.progress);
    if (record && record.progress.checkpoint === this.lake.writer.progress?.checkpoint) {
      this.#record = record;
      // The head may be from a version that did not count rows.
      this.lake.writer.advance(withRows(this.lake.writer.progress, record.groups));
    }
    await this.#emptyOutbox();
    return files !== undefined;
  }

  async clear(): Promise<void> {
    this.#record = undefined;
    await this.#file.clear();
  }

  /** Runs the work as one transaction of the state, and then publishes its commits. */
  checkpoint(work: (books: Books) => Promise<CheckpointResult<Progress>>): Promise<CheckpointResult<Progress>> {
    return this.lake.writer.withStaging((staging) => this.#checkpoint(staging, work));
  }

  async #checkpoint(
    staging: Staging,
    work: (books: Books) => Promise<CheckpointResult<Progress>>,
  ): Promise<CheckpointResult<Progress>> {
    const before = this.#record;
    const { outbox: folder } = this.folder;
    const books = {
      groups: new Map(before?.groups),
      churn: { appended: 0, killed: 0, ...before?.churn },
      folder,
      staging,
    };
    await this.#emptyOutbox();
    await mkdir(folder);
    const { result, record, publish } = await this.db.transaction(async () => {
      const result = await work(books);
      const progress = withRows(result.progress, books.groups);
      const publish = await this.lake.approve('changes', result.commits, progress, staging);
      const record = {
        progress: withInstants(progress, result.commits),
        parent: this.#lakeId(),
        outbox: await sealOutbox(folder, filesOf(result.commits)),
        groups: [...books.groups],
        churn: books.churn,
        deadSince: before?.deadSince ?? (books.churn.killed > 0 ? Date.now() : null),
      };
      await this.#file.save(record);
      return { result, record, publish };
    });
    await publish();
    this.#record = record;
    await this.#emptyOutbox();
    return result;
  }

  /** Rids the state of dead rows, if they outnumber the live ones or the oldest died by `cutoffMs`. */
  async purge(cutoffMs: number): Promise<void> {
    if (!this.#record) return cutoffMs === Infinity ? this.clear() : undefined;
    const { churn, deadSince } = this.#record;
    const live = churn.appended - churn.killed;
    // A full purge does not go by the count: a transaction that was rolled back may have left rows in free blocks.
    if ((deadSince ?? Infinity) > cutoffMs && churn.killed < Math.max(live, MIN_DEAD_ROWS)) return;
    this.#record = { ...this.#record, churn: { appended: live, killed: 0 }, deadSince: null };
    await this.#file.rewrite(this.#record);
  }

  /** Compaction changes the instants without a checkpoint, and with them the names that the next files must have. */
  #lakeId(): string {
    const { pipeline, progress } = this.lake.writer;
    return JSON.stringify([pipeline, progress?.checkpoint, progress?.instants]);
  }

  #emptyOutbox(): Promise<void> {
    return rm(this.folder.outbox, { recursive: true, force: true });
  }
}
