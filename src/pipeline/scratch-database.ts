import { Database } from '../duckdb/database.js';
import { asResourceError } from '../duckdb/errors.js';
import { inScratchFolder } from '../scratch.js';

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
