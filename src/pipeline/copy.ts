import type { EventEmitter } from 'node:events';
import type { Database } from '../duckdb/database.js';
import type { Log } from '../log.js';
import type { Snapshot } from '../postgres/snapshot.js';
import type { SourceTable } from '../postgres/source-table.js';
import { createMirror, loadSegment } from '../state/mirror.js';
import type { CopyProgress, PipelineEvents } from './events.js';

const REPORT_MS = 2000;

/** Fills new mirrors from a snapshot, reporting the rate and the time left. Gives the number of rows. */
export async function copyTables(
  db: Database,
  snapshot: Snapshot,
  tables: readonly SourceTable[],
  log: Log,
  events?: EventEmitter<PipelineEvents>,
): Promise<number> {
  // A table that is truncated before its turn restarts the load, and small tables are the ones that get truncated.
  const ordered = tables.toSorted((a, b) => estimatedRows(a) - estimatedRows(b));
  const estimates = ordered.map(estimatedRows);
  const startedAt = performance.now();
  let reportAt = startedAt + REPORT_MS;
  let rows = 0;
  const announce = (table: string | null, expected: number): CopyProgress => {
    const rowsPerSecond = Math.round((1000 * rows) / Math.max(performance.now() - startedAt, 1));
    // Postgres's estimate may be missing or too low.
    const percent = expected > rows ? Math.floor((100 * rows) / expected) : null;
    const secondsLeft = expected > rows && rowsPerSecond > 0 ? Math.ceil((expected - rows) / rowsPerSecond) : null;
    const progress = { table, rows, rowsPerSecond, percent, secondsLeft };
    events?.emit('copy', progress);
    return progress;
  };
  for (const [index, table] of ordered.entries()) {
    const expected = estimates.slice(index).reduce((sum, estimate) => sum + estimate, rows);
    announce(table.name, expected);
    await createMirror(db, table);
    await snapshot.copy(table, db.scratch, async (segment) => {
      await loadSegment(db, table, segment);
      rows += segment.rows;
      const { percent, secondsLeft, ...copied } = announce(table.name, expected);
      if (performance.now() < reportAt) return;
      reportAt = performance.now() + REPORT_MS;
      log.info({ ...copied, ...(secondsLeft !== null && { percent, secondsLeft }) }, 'Copying');
    });
  }
  announce(null, rows);
  return rows;
}

function estimatedRows({ catalog }: SourceTable): number {
  return [catalog, ...catalog.descendants].reduce((sum, it) => sum + (it.kind === 'r' ? it.estimatedRows : 0), 0);
}
