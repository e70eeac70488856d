import { randomUUID } from 'node:crypto';
import { messageOf } from '../errors.js';
import type { PreparedCommit } from '../hudi/commit-draft.js';
import type { Batch } from '../postgres/batcher.js';
import { SnapshotNeeded } from '../postgres/errors.js';
import { explainRowFailure } from '../sink/results.js';
import { sinkChanges } from '../sink/sink.js';
import type { InputTable } from '../sql/inputs.js';
import { evaluateChanges, oldColumnsOf } from '../state/evaluate.js';
import { NO_EARLIER_ROW } from '../state/fold.js';
import { applyChanges, dropChange, type MirrorChange } from '../state/mirror.js';
import type { CheckpointResult } from './ledger.js';
import type { Parts } from './load.js';
import type { Progress } from './progress.js';

/** Applies a batch to the mirrors, and commits what it changes in the tables. `reached` has the batch's position. */
export function applyBatch(
  { db, source, lake, ledger }: Parts,
  batch: Batch,
  reached: Progress,
): Promise<CheckpointResult<Progress>> {
  const { outputs } = source.blueprint;
  const plans = outputs.map(({ plan }) => plan);
  const minOrdering = reached.ordering + 1;
  const progress = { ...reached, checkpoint: randomUUID(), ordering: Math.max(minOrdering, batch.time) };

  return ledger.checkpoint(async (books) => {
    const { groups, churn } = books;
    const changes = new Map<InputTable, MirrorChange>();
    for (const [table, spooled] of batch.changes) {
      const change = await applyChanges(db, table, spooled, oldColumnsOf(table, plans), churn).catch(
        (error: unknown) => {
          throw messageOf(error).includes(NO_EARLIER_ROW) ? new SnapshotNeeded(NO_EARLIER_ROW) : error;
        },
      );
      changes.set(table, change);
    }

    const commits: PreparedCommit[] = [];
    for (const output of outputs) {
      const evaluation = await evaluateChanges(db, output.plan, changes, batch.time).catch((error: unknown) =>
        explainRowFailure(output, error),
      );
      if (!evaluation) continue;
      const table = lake.tableFor(output.definition);
      const commit = lake.nextCommit(books, table);
      const options = { groups: groups.get(table.name)!, minOrdering, churn, draft: commit.draft };
      groups.set(table.name, await sinkChanges(db, output, evaluation, options));
      await evaluation.release();
      commits.push(...(await commit.finish(progress)));
    }
    for (const change of changes.values()) await dropChange(db, change);
    return { commits, progress };
  });
}
