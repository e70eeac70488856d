import type { Random } from '../../scripts/random.js';
import { Candidate } from '../../src/commit/candidate.js';
import type { Upload } from '../../src/commit/staging.js';
import type { Writer } from '../../src/commit/writer.js';
import { LakejoinError, messageOf } from '../../src/errors.js';
import { formatSchema } from '../../src/hudi/avro-schema.js';
import { clean, planCleaning } from '../../src/hudi/cleaning.js';
import { type Action, dataFilePath, timelinePath } from '../../src/hudi/file-names.js';
import { nextInstant, timeOf } from '../../src/hudi/instant.js';
import { PROPERTIES_PATH } from '../../src/hudi/properties.js';
import { HudiTable } from '../../src/hudi/table.js';
import type { Store } from '../../src/storage/store.js';
import type { Invariants } from './invariants.js';
import { type CommitContent, type DataContent, numbers, PIPELINE, type Progress, TABLES } from './model.js';

const EXTRA_METADATA = { schema: formatSchema('simulated', []) };

/** A lakejoin process, cut down to its calls of the commit protocol and of cleaning. */
export class Process {
  readonly #candidate: Candidate<Progress>;
  #writer!: Writer<Progress>;
  #tables: HudiTable[] = [];

  constructor(
    readonly store: Store,
    readonly home: string,
    readonly random: Random,
    readonly invariants: Invariants,
  ) {
    this.#candidate = new Candidate(store, PIPELINE);
  }

  /** Does the work as the writer, unless another is. Tells whether it got to the end. */
  async attempt(work: () => Promise<void>): Promise<boolean> {
    const writer = await this.#candidate.tryAcquire(this.home).catch((error) => this.#judge(error, undefined));
    if (!writer) return false;
    this.#writer = writer;
    writer.onStored = (progress) => this.invariants.acknowledge(progress);
    try {
      await writer.recover();
      this.#tables = await Promise.all(TABLES.map((name) => this.#open(name)));
      await work();
      return true;
    } catch (error) {
      await this.#judge(error, writer);
      return false;
    } finally {
      await writer.release().catch(() => undefined);
    }
  }

  /** Checkpoints, compacts, replaces and cleans, and now and then stops of its own accord. */
  async serve(): Promise<void> {
    const { random } = this;
    do {
      await this.checkpoint();
      if (random.chance(0.4)) await this.rewrite(random.pick(['commit', 'replacecommit']), [random.pick(TABLES)]);
      if (random.chance(0.5)) await this.clean(random.pick([0, 0, 1, 2]));
    } while (random.chance(0.95));
  }

  /** Batches differ in size, so two writers that start from one head give one name to different contents. */
  checkpoint(): Promise<void> {
    const position = this.#writer.progress?.position ?? 0;
    return this.#commit('deltacommit', this.#tables, position, position + this.random.between(1, 3));
  }

  /** Writes all of each table's rows to a base file: in the same group, or in one that replaces it. */
  rewrite(action: 'commit' | 'replacecommit', names: readonly string[]): Promise<void> {
    const tables = this.#tables.filter(({ name }) => names.includes(name));
    return this.#commit(action, tables, 0, this.#writer.progress!.position);
  }

  async clean(retainedSeconds: number): Promise<void> {
    const plans = this.#tables.map((table) => planCleaning(table, timeOf(table.lastInstant!) - retainedSeconds * 1000));
    await this.#writer.save();
    for (const [index, table] of this.#tables.entries()) await clean(table, plans[index]!);
  }

  async #open(name: string): Promise<HudiTable> {
    const table = (await HudiTable.open(this.store, name)) ?? new HudiTable(this.store, name, {});
    const recorded = this.#writer.progress?.instants[name];
    if (table.lastInstant !== recorded) throw new Error(`${name} ends at ${table.lastInstant}, not at ${recorded}`);
    return table;
  }

  async #commit(action: Action, tables: readonly HudiTable[], after: number, position: number): Promise<void> {
    const before = this.#writer.progress;
    const [instants, groups] = [{ ...before?.instants }, { ...before?.groups }];
    const data: Upload[] = [];
    const last: Upload[] = [];
    const records = tables.map((table) => {
      const instant = nextInstant(table.lastInstant, 0);
      const slice = table.slices().find(({ fileId }) => fileId === groups[table.name]);
      const retired = action === 'replacecommit' ? [slice!] : [];
      const group = slice && retired.length === 0 ? slice.fileId : `group${instant}`;
      const extended = action === 'deltacommit' ? slice : undefined;
      const baseInstant = extended?.base!.baseInstant ?? instant;
      const version = extended ? extended.logs.length + 1 : 0;
      const key = table.keyOf(dataFilePath({ partition: '', fileId: group, baseInstant, version }));
      const content: DataContent = { instant, group, baseInstant, rows: numbers(after, position) };
      const partitionToReplaceFileIds = { '': retired.map(({ fileId }) => fileId) };
      const commit: CommitContent = { instant, position, extraMetadata: EXTRA_METADATA, partitionToReplaceFileIds };
      if (!slice) data.push({ key: table.keyOf(PROPERTIES_PATH), file: '' });
      data.push({ key, file: JSON.stringify(content) });
      last.push({ key: table.keyOf(timelinePath({ instant, action })), file: JSON.stringify(commit) });
      [instants[table.name], groups[table.name]] = [instant, group];
      return (): void => {
        table.add([{ key, size: 1, modified: 0 }]);
        table.retire(retired, instant);
        table.timeline.push({ instant, action });
      };
    });
    await this.#writer.commit({ data, last }, { position, instants, groups });
    for (const record of records) record();
  }

  /** The service would exit on any other error than an outage, unless it finds that it has lost the lease. */
  async #judge(error: unknown, writer: Writer<Progress> | undefined): Promise<undefined> {
    if (error instanceof LakejoinError && error.kind === 'unavailable') return;
    await writer?.save().catch(() => undefined);
    this.invariants.require(writer?.failed.aborted === true, `the writer met an error: ${messageOf(error)}`);
  }
}
