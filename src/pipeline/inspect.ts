import { readHead } from '../commit/head.js';
import { Database } from '../duckdb/database.js';
import { asResourceError } from '../duckdb/errors.js';
import { inScratchFolder } from '../scratch.js';
import type { Context } from './context.js';
import type { Progress } from './progress.js';
import { Source } from './source.js';

/** Checks the source and plans the queries without being the writer. The work gets a database in a temporary folder. */
export async function inspect<Result>(
  context: Context,
  work: (source: Source, db: Database, progress: Progress | null) => Result | Promise<Result>,
): Promise<Result> {
  const { config, store, stop: signal } = context;
  const progress = (await readHead<Progress>(store, config.name))?.head.progress ?? null;
  return withScratchDatabase(config.memoryBytes, signal, async (db) => {
    const source = await Source.open({ ...context, db, signal, progress });
    try {
      return await work(source, db, progress);
    } finally {
      await source.close();
    }
  });
}

/** Lends a database in a temporary folder. */
export function withScratchDatabase<Result>(
  memoryBytes: number,
  signal: AbortSignal,
  work: (db: Database) => Promise<Result>,
): Promise<Result> {
  return inScratchFolder(async (scratch) => {
    const db = await Database.open({ scratch, memoryBytes });
    const interrupt = (): void => db.interrupt();
    signal.addEventListener('abort', interrupt);
    try {
      return await work(db);
    } catch (error) {
      throw signal.aborted ? signal.reason : (asResourceError(error, 'temporary') ?? error);
    } finally {
      signal.removeEventListener('abort', interrupt);
      db.close();
    }
  });
}
