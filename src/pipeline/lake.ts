import type { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CommitFiles, Staging } from '../commit/staging.js';
import type { Writer } from '../commit/writer.js';
import { both, mapLightly } from '../concurrency.js';
import { LakejoinError } from '../errors.js';
import { CommitDraft, type PreparedCommit } from '../hudi/commit-draft.js';
import { DamagedFile } from '../hudi/damage.js';
import { TIMELINE_FOLDER } from '../hudi/file-names.js';
import { type Instant, nextInstant, timeOf } from '../hudi/instant.js';
import { type TableDefinition, tableProperties } from '../hudi/properties.js';
import { HudiTable } from '../hudi/table.js';
import type { Store } from '../storage/store.js';
import { commitEvent, type PipelineEvents } from './events.js';
import { instantOf, type Progress } from './progress.js';

/** Instants have whole seconds, so quick commits run ahead of the clock. Past this, they slow to one a second. */
const MAX_LEAD_MS = 3000;
const OWN_INSTANT = /^\d{14}\.(deltacommit|commit|replacecommit)$/;

/** Where the files of commits that are published together go: first to a local folder, and from there to staging. */
export interface Workspace {
  readonly folder: string;
  readonly staging: Staging;
}

/** A pipeline's tables, as their writer knows them. */
export class Lake {
  readonly #tables = new Map<string, HudiTable>();
  #isWhole = true;

  constructor(
    readonly store: Store,
    readonly owner: string,
    readonly writer: Writer<Progress>,
    readonly events: EventEmitter<PipelineEvents>,
  ) {}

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

  /** Opens the tables that exist. One that the head does not know is refused, unless we may `adopt` it. */
  async open(names: readonly string[], adopt: boolean): Promise<void> {
    this.#tables.clear();
    await mapLightly(names, async (name) => {
      const [table, instants] = await both(openTable(this.store, name), this.#listInstants(name, undefined));
      if (!table) return this.#refuseLeftovers(name);
      const recorded = instantOf(this.writer.progress, name);
      // With Hudi 0.15, Spark's CREATE TABLE writes the properties again, without ours.
      const owner = table.properties['lakejoin.owner'] ?? (recorded && recorded === table.lastInstant && this.owner);
      if (owner !== this.owner)
        throw this.#foreign(name, `belongs to ${owner ? `the pipeline ${owner}` : 'another engine'}`);
      if (!recorded && !adopt) {
        throw new LakejoinError(
          'fatal',
          `The table at ${this.store.url}/${name} exists, but there is no record of the database that it was made from.`,
          'To make it equal to this database, run `lakejoin teardown` and then `lakejoin resync --new-source`.',
          { summary: `The table ${name} exists, but there is no record of the database that it was made from.` },
        );
      }
      if (!table.lastInstant || (!adopt && table.lastInstant !== recorded)) {
        throw this.#foreign(
          name,
          `ends at instant ${table.lastInstant ?? 'none'}, where lakejoin left it at ${recorded}`,
        );
      }
      this.#refuseForeignInstants(table, instants);
      this.#tables.set(name, table);
    });
    this.#isWhole = names.every((name) => this.#tables.has(name) || !instantOf(this.writer.progress, name));
  }

  /** The table of a definition. It is in storage from its first commit on. */
  tableFor(definition: TableDefinition): HudiTable {
    const { name } = definition;
    if (!this.#tables.has(name))
      this.#tables.set(name, new HudiTable(this.store, name, tableProperties(definition, this.owner)));
    return this.#tables.get(name)!;
  }

  /** Starts a table's next commit. See `CommitDraft`. */
  async startDraft(
    { folder, staging }: Workspace,
    table: HudiTable,
    columns = table.columns,
    properties = table.properties['lakejoin.owner'] ? table.properties : tableProperties(table.definition, this.owner),
  ): Promise<CommitDraft> {
    const lead = timeOf(nextInstant(table.lastInstant, Date.now())) - Date.now();
    if (lead > MAX_LEAD_MS) await sleep(Math.min(lead - MAX_LEAD_MS, 1000));
    const draft = new CommitDraft(table, nextInstant(table.lastInstant, Date.now()), columns, folder, properties);
    draft.onFile = (file) => staging.add(file);
    return draft;
  }

  /** Decides and publishes commits of different tables as one. */
  async publish(commits: readonly PreparedCommit[], progress: Progress, staging?: Staging): Promise<void> {
    const publish = await this.approve(commits, progress, staging);
    await publish();
  }

  /** The first half of `publish`, which makes sure that nobody else has written to the tables. Gives the second. */
  async approve(
    commits: readonly PreparedCommit[],
    progress: Progress,
    staging?: Staging,
  ): Promise<() => Promise<void>> {
    await mapLightly(commits, async ({ table }) => {
      const { name, lastInstant } = table;
      if (lastInstant) this.#refuseForeignInstants(table, await this.#listInstants(name, lastInstant));
    });
    return async () => {
      const kind = progress.checkpoint === this.writer.progress?.checkpoint ? 'compaction' : 'changes';
      await this.writer.commit(filesOf(commits), withInstants(progress, commits), staging);
      for (const commit of commits) commit.record();
      for (const commit of commits) this.events.emit('commit', commitEvent(commit, kind, progress));
    };
  }

  /** The names on a table's timeline from an instant on, or all of them. */
  async #listInstants(table: string, from: Instant | undefined): Promise<string[]> {
    const folder = `${table}/${TIMELINE_FOLDER}`;
    const objects = await this.store.list(folder, { shallow: true, ...(from && { after: folder + from }) });
    return objects.map(({ key }) => key.slice(folder.length)).filter((name) => /^\d/.test(name));
  }

  #refuseForeignInstants(table: HudiTable, instants: readonly string[]): void {
    const foreign = instants.find((name) => !OWN_INSTANT.test(name) || name.slice(0, 14) > table.lastInstant!);
    if (foreign) throw this.#foreign(table.name, `was written by someone else (${foreign})`);
    if (instants.length === 0) throw this.#foreign(table.name, 'was deleted or rolled back by someone else');
  }

  async #refuseLeftovers(name: string): Promise<void> {
    const [object] = await this.store.list(`${name}/`);
    if (object) throw this.#foreign(name, `is not a Hudi table, but holds files such as ${object.key}`);
  }

  #foreign(name: string, problem: string): LakejoinError {
    return new LakejoinError(
      'fatal',
      `The table at ${this.store.url}/${name} ${problem}.`,
      'Only lakejoin may write there. Move or delete that folder and run again, or give the table another name.',
      { summary: `The table ${name} is not as lakejoin left it.` },
    );
  }
}

/** A snapshot repairs data files, but needs a timeline that can be read. */
export async function openTable(store: Store, name: string): Promise<HudiTable | undefined> {
  try {
    return await HudiTable.open(store, name);
  } catch (cause) {
    if (!(cause instanceof DamagedFile)) throw cause;
    const remedy = `Restore that file, or delete the folder ${store.url}/${name} and run again to load the table anew.`;
    throw new LakejoinError('fatal', cause.message, remedy, { cause, summary: `The timeline of ${name} is damaged.` });
  }
}

export function filesOf(commits: readonly PreparedCommit[]): CommitFiles {
  return { data: commits.flatMap(({ files }) => files), last: commits.map(({ completed }) => completed) };
}

export function withInstants(progress: Progress, commits: readonly PreparedCommit[]): Progress {
  const instants = Object.fromEntries(commits.map(({ table, instant }) => [table.name, instant]));
  return { ...progress, instants: { ...progress.instants, ...instants } };
}

/** What each commit records of its checkpoint. */
export function commitMetadata({ position, watermark }: Progress): Record<string, string> {
  return { 'lakejoin.position': position, 'lakejoin.watermark': new Date(watermark / 1000).toISOString() };
}
