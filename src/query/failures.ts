import type { Database } from '../duckdb/database.js';
import { literal } from '../duckdb/quote.js';
import { codeOf, LakejoinError, messageOf } from '../errors.js';
import { DamagedFile } from '../hudi/damage.js';
import type { Fetched } from '../hudi/reader.js';
import { SCRATCH_REMEDY } from '../scratch.js';

/** No damaged file causes these. */
const MISTAKE = /^(Binder|Catalog|Parser|Syntax|Permission) Error/;
const OUT_OF_MEMORY = /^Out of Memory Error/;
const OUT_OF_DISK = /No space left|Disk quota|max_temp_directory_size/;

/** Tells whose fault a failure is: the query's, a lake file's or the machine's. */
export async function explainFailure(db: Database, cause: unknown, fetched: readonly Fetched[]): Promise<unknown> {
  if (cause instanceof LakejoinError) return cause;
  const message = messageOf(cause).split('\n\nStack Trace')[0]!.trim();
  if (OUT_OF_DISK.test(message) || /^E[A-Z]+$/.test(codeOf(cause) ?? '')) {
    return new LakejoinError('unavailable', `The scratch folder failed: ${message}`, SCRATCH_REMEDY, {
      cause,
      summary: 'The scratch folder failed.',
    });
  }
  const damage = MISTAKE.test(message) ? undefined : await findDamage(db, fetched);
  if (damage) return damage;
  if (OUT_OF_MEMORY.test(message)) {
    const remedy = 'Raise `memory` in the config, or ask for fewer rows or columns.';
    const summary = 'The query needs more memory than it may use.';
    return new LakejoinError('fatal', summary, remedy, { cause, summary });
  }
  // Anything else that is not DuckDB's is a defect of ours, and keeps its stack.
  if (!/^[\w ]+ Error: /.test(message)) return cause;
  const remedy = "Correct the SQL, which is in DuckDB's dialect. `describe TABLE` lists a table's columns.";
  // A later error quotes the SQL that we wrapped around the user's.
  const shown = MISTAKE.test(message) ? message : message.split('\n\nLINE ')[0]!;
  const summary = `The query failed (${message.split(':')[0]}).`;
  return new LakejoinError('config', `The query failed: ${shown}`, remedy, { cause, summary });
}

async function findDamage(db: Database, fetched: readonly Fetched[]): Promise<DamagedFile | undefined> {
  const found = await findUnreadable(
    db,
    fetched.flatMap(({ bases, blocks }) => [...bases, ...blocks]),
  );
  return found && new DamagedFile(found.key, `is damaged (${found.problem})`, { cause: found.cause });
}

/** DuckDB does not always say which file it could not decode, so each is read in turn. */
export async function findUnreadable(
  db: Database,
  copies: readonly { file: string; key: string }[],
): Promise<{ key: string; problem: string; cause: unknown } | undefined> {
  await db.run('rollback').catch(() => undefined);
  for (const { file, key } of copies) {
    try {
      await db.run(`select max(hash(columns(*))) from read_parquet(${literal(file)}, hive_partitioning = false)`);
    } catch (cause) {
      const problem = messageOf(cause).split('\n')[0]!.replaceAll(file, key);
      if (OUT_OF_MEMORY.test(problem) || problem.includes('has been invalidated')) return undefined;
      return { key, problem, cause };
    }
  }
  return undefined;
}
