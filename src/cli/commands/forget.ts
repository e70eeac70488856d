import { PassThrough } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { Config } from '../../config/config.js';
import { readsTopic } from '../../config/tables.js';
import { identifier } from '../../duckdb/quote.js';
import { LakejoinError } from '../../errors.js';
import { chooseIngested, type GlobalOptions, print, withContext } from '../environment.js';
import { counted } from '../wording.js';

export function forget(options: GlobalOptions & { dryRun?: boolean }, table: string, condition: string): Promise<void> {
  return withContext(options, async (context) => {
    const { config } = context;
    const { keepsNothing } = await import('../../pipeline/forget.js');
    const { perform } = await import('../../pipeline/requests.js');
    chooseIngested(config, table, 'forget');
    if (readsTopic(config, table)) {
      const message = `\`forget\` does not apply to ${table}, which reads a topic and keeps no deleted rows.`;
      const remedy = 'To blank a row, publish its key with a higher order_by, and run `lakejoin compact --purge`.';
      throw new LakejoinError('config', message, remedy);
    }
    if (!config.tables.some(({ name, keepsDeleted }) => name === table && keepsDeleted)) throw keepsNothing(table);
    // This comes first in any case, so that a mistake in the condition does not disturb a running service.
    const matching = await countMatching(config, table, condition);
    const dryRun = options.dryRun ?? false;
    const rows = dryRun ? matching : await perform(context, { kind: 'forget', table, condition }, (it) => it);
    const verb = dryRun ? 'would remove' : 'removed';
    print(options, { table, rows, dryRun }, () => `${table}: ${verb} ${counted(rows, 'kept row')}.`);
  });
}

async function countMatching(config: Config, table: string, condition: string): Promise<number> {
  const { runQuery } = await import('../../query/run.js');
  const kept = `(from ${identifier(table)} where _deleted_at is not null) as ${identifier(table)}`;
  const out = new PassThrough();
  await runQuery(config, `select count(*) as count from ${kept} where (${condition}\n)`, { format: 'json' }, out);
  return ((await json(out.end())) as { count: number }).count;
}
