import type { RowCounts } from '../../pipeline/events.js';
import { type GlobalOptions, print, withContext } from '../environment.js';
import { counted } from '../wording.js';

export function resync(options: GlobalOptions & { newSource?: boolean }): Promise<void> {
  return withContext(options, async (context) => {
    const { perform } = await import('../../pipeline/requests.js');
    const tables = await perform(context, { kind: 'resync', newSource: options.newSource ?? false }, (it) => it);
    print(options, { tables }, () => describeResync(tables));
  });
}

export function describeResync(tables: Readonly<Record<string, RowCounts>>): string {
  const lines = Object.entries(tables).map(
    ([table, { inserts, updates, deletes }]) =>
      `${table}: ${counted(inserts, 'insert')}, ${counted(updates, 'update')}, ${counted(deletes, 'delete')}.`,
  );
  return lines.join('\n') || 'The lake was equal to Postgres already.';
}
