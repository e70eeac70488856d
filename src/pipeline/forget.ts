import { randomUUID } from 'node:crypto';
import { asResourceError, duckdbProblem } from '../duckdb/errors.js';
import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { DELETED_AT } from '../hudi/deleted-at.js';
import { readWholeRows } from '../hudi/whole-rows.js';
import { parseStatement } from '../query/statement.js';
import { sinkForgotten } from '../sink/sink.js';
import { lossRefusal } from './holdings.js';
import type { Parts } from './load.js';

/** Deletes the kept rows that meet a condition, in a checkpoint at the present position. Gives their number. */
export async function forgetKeptRows(parts: Parts, name: string, condition: string): Promise<number> {
  const { db, source, lake, ledger } = parts;
  const output = source.blueprint.outputs.find(({ definition }) => definition.name === name);
  if (!output?.definition.keepsDeleted) throw keepsNothing(name);
  const table = lake.tableFor(output.definition);
  const key = output.key.map((index) => `${identifier(output.columns[index]!.name)} as c${index}`);
  const select = `select ${key.join(', ')} from kept_rows as ${identifier(name)} where (${condition}\n)`;
  const remedy = `Give a condition on the columns of ${name}, as in a WHERE clause.`;
  if ((await parseStatement(db, select)).tableNames.join() !== 'kept_rows') {
    throw new LakejoinError('config', 'The condition reads another table.', remedy);
  }

  const [damage] = await readWholeRows(db, table, 'kept_rows', { where: `${DELETED_AT.name} is not null` });
  if (damage) throw lossRefusal(name, damage.message);
  await db.run(`create temp table forgotten as from (${select})`).catch((cause: unknown) => {
    const message = `The condition fails: ${duckdbProblem(cause)}`;
    throw asResourceError(cause) ?? new LakejoinError('config', message, remedy, { cause });
  });
  const before = lake.writer.progress!;
  const progress = { ...before, checkpoint: randomUUID() };
  const { commits } = await ledger.checkpoint(async (books) => {
    const commit = lake.nextCommit(books, table);
    const { groups, churn } = books;
    const options = { groups: groups.get(name)!, minOrdering: before.ordering, churn, draft: commit.draft };
    groups.set(name, await sinkForgotten(db, output, 'forgotten', options));
    return { commits: await commit.finish(progress), progress };
  });
  await db.run('drop table kept_rows; drop table forgotten');
  return commits.flatMap(({ stats }) => stats).reduce((sum, { deletes }) => sum + deletes, 0);
}

export function keepsNothing(name: string): LakejoinError {
  return new LakejoinError('config', `The table ${name} keeps no deleted rows.`, 'Name a table with `deletes: keep`.');
}
