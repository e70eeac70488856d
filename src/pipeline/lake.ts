import type { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CommitFiles, Staging } from '../commit/staging.js';
import type { Writer } from '../commit/writer.js';
import { mapLightly } from '../concurrency.js';
import { CommitDraft, type PreparedCommit } from '../hudi/commit-draft.js';
import type { Action, FileGroupId } from '../hudi/file-names.js';
import { nextInstant, timeOf } from '../hudi/instant.js';
import { type TableDefinition, tableProperties } from '../hudi/properties.js';
import { HudiTable } from '../hudi/table.js';
import type { Store } from '../storage/store.js';
import type { LakeContext } from './context.js';
import { type CommitEvent, commitEvent, type PipelineEvents } from './events.js';
import { instantOf, type LakeProgress } from './lake-progress.js';
import { openOwnTable, refuseForeignWrites } from './open-table.js';
import type { Mark, Origin } from './origin.js';

/** Instants have whole seconds, so quick commits run ahead of the clock. Past this, they slow to one a second. */
const MAX_LEAD_MS = 3000;

/** Where the files of commits that are published together go: first to a local folder, and from there to staging. */
export interface Workspace {
  readonly folder: string;
  readonly staging: Staging;
}

/** A commit that takes its instant only when something is written. */
export interface NextCommit<Progress> {
  readonly draft: () => Promise<CommitDraft>;
  /** Gives no commit if it has no file, no new column and replaces nothing. */
  finish(progress: Progress, action?: Action, retired?: readonly FileGroupId[]): Promise<PreparedCommit[]>;
}

type CommitKind = CommitEvent['kind'];

/** The tables under one head, as their writer knows them. */
export class Lake<Progress extends LakeProgress = LakeProgress> {
  readonly store: Store;
  readonly origin: Origin<Progress>;
  readonly events: EventEmitter<PipelineEvents>;
  readonly #tables = new Map<string, HudiTable>();
  #isWhole = true;

  constructor(
    { store, origin, events }: Pick<LakeContext<Progress>, 'store' | 'origin' | 'events'>,
    readonly writer: Writer<Progress>,
  ) {
    this.store = store;
    this.origin = origin;
    this.events = events;
  }

  get owner(): string {
    return this.origin.name;
  }

  get tables(): HudiTable[] {
    return [...this.#tables.values()];
  }

  /** False if a table that the head records was not found when the tables were opened. */
  get isWhole(): boolean {
    return this.#isWhole;
  }

  table(name: string): HudiTable | undefined {
    return this.#tables.get(name);
  }

  /** Opens the tables that exist. See `openOwnTable`. */
  async open(adopted: readonly string[]): Promise<void> {
    const { store, origin, writer } = this;
    this.#tables.clear();
    await mapLightly(origin.tables, async (name) => {
      const table = await openOwnTable({ store, origin }, writer.progress, name, adopted.includes(name));
      if (table) this.#tables.set(name, table);
    });
    this.#isWhole = origin.tables.every((name) => this.#tables.has(name) || !instantOf(writer.progress, name));
  }

  /** The table of a definition. It is in storage from its first commit on. */
  tableFor(definition: TableDefinition): HudiTable {
    const { name } = definition;
    if (!this.#tables.has(name))
      this.#tables.set(name, new HudiTable(this.store, name, tableProperties(definition, this.owner)));
    return this.#tables.get(name)!;
  }

  /** A table's next commit. See `CommitDraft`. */
  nextCommit(
    { folder, staging }: Workspace,
    table: HudiTable,
    columns = table.columns,
    properties = table.properties['lakejoin.owner'] ? table.properties : tableProperties(table.definition, this.owner),
  ): NextCommit<Progress> {
    let started: Promise<CommitDraft> | undefined;
    const start = async (): Promise<CommitDraft> => {
      const lead = timeOf(nextInstant(table.lastInstant, Date.now())) - Date.now();
      if (lead > MAX_LEAD_MS) await sleep(Math.min(lead - MAX_LEAD_MS, 1000));
      const draft = new CommitDraft(table, nextInstant(table.lastInstant, Date.now()), columns, folder, properties);
      draft.onFile = (file) => staging.add(file);
      return draft;
    };
    return {
      draft: () => (started ??= start()),
      finish: async (progress, action = 'deltacommit', retired = []) => {
        // It is a commit even without a file.
        if (action === 'replacecommit' || columns.length !== table.columns.length) started ??= start();
        const metadata = commitMetadata(this.origin.markOf(progress, table.name));
        return started ? [await (await started).finish(action, retired, metadata)] : [];
      },
    };
  }

  /** Decides and publishes commits of different tables as one. */
  async publish(
    kind: CommitKind,
    commits: readonly PreparedCommit[],
    progress: Progress,
    staging?: Staging,
  ): Promise<void> {
    const publish = await this.approve(kind, commits, progress, staging);
    await publish();
  }

  /** The first half of `publish`, which makes sure that nobody else has written to the tables. Gives the second. */
  async approve(
    kind: CommitKind,
    commits: readonly PreparedCommit[],
    progress: Progress,
    staging?: Staging,
  ): Promise<() => Promise<void>> {
    await mapLightly(commits, ({ table }) => refuseForeignWrites(table));
    return async () => {
      await this.writer.commit(filesOf(commits), withInstants(progress, commits), staging);
      for (const commit of commits) commit.record();
      for (const commit of commits)
        this.events.emit('commit', commitEvent(commit, kind, this.origin.markOf(progress, commit.table.name)));
    };
  }
}

export function filesOf(commits: readonly PreparedCommit[]): CommitFiles {
  return { data: commits.flatMap(({ files }) => files), last: commits.map(({ completed }) => completed) };
}

export function withInstants<Progress extends LakeProgress>(
  progress: Progress,
  commits: readonly PreparedCommit[],
): Progress {
  const instants = Object.fromEntries(commits.map(({ table, instant }) => [table.name, instant]));
  return { ...progress, instants: { ...progress.instants, ...instants } };
}

function commitMetadata({ position, watermark }: Mark): Record<string, string> {
  return { 'lakejoin.position': position, 'lakejoin.watermark': new Date(watermark / 1000).toISOString() };
}
