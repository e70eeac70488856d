import { readHead } from '../commit/head.js';
import type { Database } from '../duckdb/database.js';
import type { Context } from './context.js';
import type { Progress } from './progress.js';
import { withScratchDatabase } from './scratch-database.js';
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
