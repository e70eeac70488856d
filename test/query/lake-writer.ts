import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { mapConcurrently } from '../../src/concurrency.js';
import { Database } from '../../src/duckdb/database.js';
import { identifier } from '../../src/duckdb/quote.js';
import { clean, planCleaning } from '../../src/hudi/cleaning.js';
import { storedColumn, type StoredColumn, storeSql } from '../../src/hudi/columns.js';
import { CommitDraft } from '../../src/hudi/commit-draft.js';
import { writeCompacted } from '../../src/hudi/compaction.js';
import { writeChanges } from '../../src/hudi/delta-commit.js';
import { type Action, type FileGroupId, newFileId } from '../../src/hudi/file-names.js';
import { type Instant, nextInstant, timeOf } from '../../src/hudi/instant.js';
import { partitionPathSql } from '../../src/hudi/keys.js';
import { type Properties, tableProperties } from '../../src/hudi/properties.js';
import { HudiTable } from '../../src/hudi/table.js';
import { FolderStore } from '../../src/storage/folder-store.js';

/** A table's commits fall on this second and each following one. */
const FIRST_COMMIT_MS = Date.parse('2024-05-01T12:00:00Z');

/** Writes tables that are keyed by `id`, with one file group a partition. `db` keeps each as a plain table too. */
export class LakeWriter {
  readonly #tables = new Map<string, HudiTable>();

  private constructor(
    readonly store: FolderStore,
    readonly db: Database,
  ) {}

  static async open(path: string, scratch: string): Promise<LakeWriter> {
    return new LakeWriter(new FolderStore(path), await Database.open({ scratch, memoryBytes: 4e9 }));
  }

  async create(name: string, partitionBy: string[], sql: string, overrides: Properties = {}): Promise<Instant> {
    const properties = tableProperties({ name, key: ['id'], partitionBy, precombine: 'id' }, 'test');
    this.#tables.set(name, new HudiTable(this.store, name, { ...properties, ...overrides }));
    await this.db.run(`create table ${identifier(name)} as from (${sql}) limit 0`);
    return this.commit(name, sql);
  }

  /** Commits the difference that makes the table equal to `sql`, which may read the table. */
  async commit(name: string, sql: string): Promise<Instant> {
    const { db } = this;
    const table = this.#tables.get(name)!;
    const described = await db.describe(sql);
    const columns = described.map((column) => storedColumn(name, column));
    const values = described.map((column, index) => `${storeSql(column, columns[index]!)} as ${column.name}`);
    const { partitionBy } = table.definition;
    const located = (rows: string) => {
      if (partitionBy.length === 0) return `select *, '' as _path from ${rows}`;
      const paths = `select *, ${partitionPathSql(partitionBy)} as _path from (select distinct ${partitionBy} from ${rows})`;
      const same = partitionBy.map((column) => `r.${column} is not distinct from p.${column}`);
      return `select r.*, _path from ${rows} r join (${paths}) p on ${same.join(' and ')}`;
    };
    await db.run(`
      create or replace table _next as select ${values} from (${sql});
      create or replace table _changes as
      select _n.* exclude (_path) replace (coalesce(_n.id, _o.id) as id), _n._path as _to,
             case when _o._path is distinct from _n._path then _o._path end as _from
      from (${located('_next')}) _n full join (${located(identifier(name))}) _o on _n.id = _o.id
      where _n::varchar is distinct from _o::varchar;
      create or replace table ${identifier(name)} as from _next;
      create or replace table _groups as
      select (row_number() over (order by path) - 1)::int as number, path, sum(writes)::int as writes,
             sum(1 - writes)::int as deletes
      from (select _to as path, 1 as writes from _changes union all select _from, 0 from _changes)
      where path is not null group by path;
      create or replace table _net as
      select c.*, c.rowid as _lj_number, t.number as _lj_target, f.number as _lj_leaves
      from _changes c left join _groups t on t.path = _to left join _groups f on f.path = _from`);
    const counts = await db.rows<{ path: string; writes: number; deletes: number }>('from _groups order by number');
    const groups = counts.map(({ path: partition, writes, deletes }) => {
      const fileId = table.slices().find((slice) => slice.partition === partition)?.fileId;
      return { partition, fileId: fileId ?? newFileId(), isNew: !fileId, inserts: writes, updates: 0, deletes };
    });
    const draft = await this.#draft(table, columns);
    await writeChanges(db, draft, { relation: '_net', groups, rowBytes: 100 });
    return this.#publish(draft, 'deltacommit');
  }

  async compact(name: string): Promise<Instant> {
    const table = this.#tables.get(name)!;
    const draft = await this.#draft(table, table.columns);
    const slices = table.slices().filter(({ logs }) => logs.length > 0);
    const emptied = await writeCompacted(this.db, draft, slices);
    const instant = await this.#publish(draft, 'commit');
    if (emptied.length === 0) return instant;
    return this.#publish(await this.#draft(table, table.columns), 'replacecommit', emptied);
  }

  /** Deletes all that the latest commit does not need. */
  async clean(name: string): Promise<void> {
    const table = this.#tables.get(name)!;
    await clean(table, planCleaning(table, timeOf(table.lastInstant!)));
  }

  /** The keys of a table's data files: group by group, oldest first. */
  files(name: string): string[] {
    return this.#tables.get(name)!.groups.flatMap(({ files }) => files.map(({ key }) => key));
  }

  close(): void {
    this.db.close();
    this.store.close();
  }

  async #draft(table: HudiTable, columns: readonly StoredColumn[]): Promise<CommitDraft> {
    const folder = await mkdtemp(join(this.db.scratch, 'draft-'));
    return new CommitDraft(table, nextInstant(table.lastInstant, FIRST_COMMIT_MS), columns, folder);
  }

  async #publish(draft: CommitDraft, action: Action, retired: readonly FileGroupId[] = []): Promise<Instant> {
    const commit = await draft.finish(action, retired, {});
    await mapConcurrently(commit.files, ({ key, file }) => this.store.upload(key, file));
    await this.store.upload(commit.completed.key, commit.completed.file);
    commit.record();
    return commit.instant;
  }
}
