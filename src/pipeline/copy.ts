import type { Database } from '../duckdb/database.js';
import type { Log } from '../log.js';
import type { Snapshot } from '../postgres/snapshot.js';
import type { SourceTable } from '../postgres/source-table.js';
import { createMirror, loadSegment } from '../state/mirror.js';

const REPORT_MS = 2000;

/** Fills new mirrors from a snapshot, reporting the rate and the time left. Gives the number of rows. */
export async function copyTables(
  db: Database,
  snapshot: Snapshot,
  tables: readonly SourceTable[],
  log: Log,
): Promise<number> {
  // A table that is truncated before its turn restarts the load, and small tables are the ones that get truncated.
  const ordered = tables.toSorted((a, b) => estimatedRows(a) - estimatedRows(b));
  const estimates = ordered.map(estimatedRows);
  const startedAt = performance.now();
  let reportAt = startedAt + REPORT_MS;
  let rows = 0;
  for (const [index, table] of ordered.entries()) {
    const expected = estimates.slice(index).reduce((sum, estimate) => sum + estimate, rows);
    await createMirror(db, table);
    await snapshot.copy(table, db.scratch, async (segment) => {
      await loadSegment(db, table, segment);
      rows += segment.rows;
      if (performance.now() < reportAt) return;
      reportAt = performance.now() + REPORT_MS;
      const rowsPerSecond = Math.round((1000 * rows) / (performance.now() - startedAt));
      // Postgres's estimate may be missing or too low.
      const left = expected > rows && {
        percent: Math.floor((100 * rows) / expected),
        secondsLeft: Math.ceil((expected - rows) / rowsPerSecond),
      };
      log.info({ table: table.name, rows, rowsPerSecond, ...left }, 'Copying');
    });
  }
  return rows;
}

function estimatedRows({ catalog }: SourceTable): number {
  return [catalog, ...catalog.descendants].reduce((sum, it) => sum + (it.kind === 'r' ? it.estimatedRows : 0), 0);
}
