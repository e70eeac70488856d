import type { Database } from '../duckdb/database.js';

const INTERRUPT_MS = 20;

/** Gives a function that ends the watch. */
export function interruptOnAbort(db: Database, signal: AbortSignal | undefined): () => void {
  let timer: NodeJS.Timeout | undefined;
  // DuckDB forgets an interruption that comes between two statements.
  const interrupt = (): void => void (timer = setInterval(() => db.interrupt(), INTERRUPT_MS).unref());
  signal?.addEventListener('abort', interrupt);
  return () => {
    signal?.removeEventListener('abort', interrupt);
    clearInterval(timer);
  };
}
