/**
 * A lost file that no read misses, such as a slice's last log, must be found before the next commit or compaction covers
 * its traces.
 */
import { LakejoinError } from '../errors.js';
import { findBrokenGroups } from '../hudi/audit.js';
import { groupKey } from '../hudi/table.js';
import type { Session } from '../pipeline/session.js';

/** Holds the tables' listings against their timelines and the state. Gives a sentence for each that differs. */
export async function findLosses({ lake, ledger }: Session): Promise<Map<string, string>> {
  const losses = new Map<string, string>();
  for (const table of lake.tables) {
    const [broken] = (await findBrokenGroups(table)).values();
    const listed = new Set(table.slices().map(groupKey));
    const gone = ledger.groupsOf(table.name).find((group) => !listed.has(groupKey(group)));
    const loss = broken?.damage.message ?? (gone && `The lake files ${table.keyOf(groupKey(gone))}* are missing.`);
    if (loss) losses.set(table.name, loss);
  }
  return losses;
}

/** `tables` are all that a resync must name to succeed. */
export function lossRefusal(losses: readonly string[], tables: readonly string[]): LakejoinError {
  return new LakejoinError(
    'fatal',
    `${losses.join(' ')} Going on could lose rows that the topic no longer has.`,
    `Restore the files. Or keep the rows that can still be read, and read the topic again: \`lakejoin resync ${tables.join(' ')}\`.`,
    { summary: 'Files of a table that reads a topic are missing or damaged.' },
  );
}
