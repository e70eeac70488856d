import { randomUUID } from 'node:crypto';
import type { Database } from '../duckdb/database.js';
import type { PreparedCommit } from '../hudi/commit-draft.js';
import { tableProperties } from '../hudi/properties.js';
import type { Log } from '../log.js';
import { formatLsn } from '../postgres/lsn.js';
import { flushedMoment } from '../postgres/server.js';
import { Snapshot } from '../postgres/snapshot.js';
import { columnsToWrite, evolutionOf, refuseObstacles } from '../sink/evolution.js';
import { sinkAll } from '../sink/sink.js';
import { evaluateAll } from '../state/evaluate.js';
import { copyTables } from './copy.js';
import { dropHoldings, type Holdings, lossRefusal, readHoldings } from './holdings.js';
import type { Lake } from './lake.js';
import { instantOf } from './lake-progress.js';
import type { Books, CheckpointResult, Ledger } from './ledger.js';
import type { Progress } from './progress.js';
import type { Source } from './source.js';

/** What a checkpoint works with. */
export interface Parts {
  readonly db: Database;
  readonly source: Source;
  readonly lake: Lake<Progress>;
  readonly ledger: Ledger<Progress>;
  readonly log: Log;
}

/**
 * Copies the source tables in a new snapshot, and commits the difference between the queries' results and the lake.
 * It trusts nothing but the lake's files and Postgres, so it is the first load, resync and repair alike.
 */
export async function load(parts: Parts, rebuild: readonly string[]): Promise<CheckpointResult<Progress>> {
  const { db, source, lake, ledger, log } = parts;
  const { tables, outputs, layout, scales } = source.blueprint;
  for (const output of outputs) {
    const { name } = output.definition;
    if (rebuild.includes(name)) continue;
    const table = lake.tableFor(output.definition);
    refuseObstacles(name, evolutionOf(table, output));
    const isGone = !table.lastInstant && instantOf(lake.writer.progress, name);
    if (isGone && output.definition.keepsDeleted) throw lossRefusal(name, `The table ${name} is not in storage.`);
  }
  await ledger.clear();
  const holdings: Holdings[] = [];
  for (const [index, output] of outputs.entries()) {
    const table = lake.tableFor(output.definition);
    holdings.push(await readHoldings(db, log, table, output, `stored_${index}`, rebuild.includes(table.name)));
  }

  const { time } = await flushedMoment(source.sql);
  const exported = await source.restart();
  const snapshot = await Snapshot.open(source.endpoint, exported.name).finally(() => exported.close());
  const before = lake.writer.progress;
  const result = await ledger
    .checkpoint(async (books) => {
      books.churn.appended = await copyTables(db, snapshot, tables, log, lake.events);
      const progress: Progress = {
        checkpoint: randomUUID(),
        position: formatLsn(exported.position),
        lastCommit: null,
        watermark: time,
        ordering: Math.max(time, (before?.ordering ?? 0) + 1, ...holdings.map(({ ordering }) => ordering + 1)),
        source: source.server.identity,
        fingerprint: await source.confirmCatalog(source.fingerprint),
        scales,
        layout,
        instants: {
          ...before?.instants,
          ...Object.fromEntries(lake.tables.map((it) => [it.name, it.lastInstant ?? ''])),
        },
      };
      await snapshot.close();
      log.info({ rows: books.churn.appended }, 'Copied; writing the tables');
      const commits: PreparedCommit[] = [];
      for (const held of holdings) commits.push(...(await writeTable(parts, held, books, progress)));
      return { commits, progress };
    })
    .finally(() => snapshot.close());
  for (const held of holdings) await dropHoldings(db, held);
  return result;
}

/** Gives the table's commit, unless nothing about it changes. */
async function writeTable(
  { db, lake }: Parts,
  held: Holdings,
  books: Books,
  progress: Progress,
): Promise<PreparedCommit[]> {
  const { output, table, retired, isReplaced } = held;
  const columns = columnsToWrite(table, output);
  const properties = isReplaced ? tableProperties(output.definition, lake.owner) : table.properties;
  const commit = lake.nextCommit(books, table, columns, properties);
  const options = { groups: held.groups, minOrdering: progress.ordering, churn: books.churn, draft: commit.draft };
  books.groups.set(table.name, await sinkAll(db, output, evaluateAll(output.plan, progress.ordering), held, options));
  return commit.finish(progress, isReplaced || retired.length > 0 ? 'replacecommit' : 'deltacommit', retired);
}
