import { readsTopic } from '../../config/tables.js';
import { LakejoinError } from '../../errors.js';
import type { Context } from '../../pipeline/context.js';
import type { RowCounts } from '../../pipeline/events.js';
import { createTopicContext } from '../../topic-tables/context.js';
import { chooseIngested, type GlobalOptions, print, withContext } from '../environment.js';
import { counted } from '../wording.js';

const NAME_THEM =
  'To read a topic again and merge it into its table, run `lakejoin resync` with the name of the table.';

export function resync(options: GlobalOptions & { newSource?: boolean }, ...names: string[]): Promise<void> {
  return withContext(options, async (context) => {
    const { config, log } = context;
    if (names.length > 0) return resyncTopicTables(options, context, names);
    chooseIngested(config, undefined, 'resync');
    if (config.tables.length === 0) throw new LakejoinError('config', 'No table reads Postgres.', NAME_THEM);
    if (config.topicTables.length > 0)
      log.info({ remedy: NAME_THEM }, 'The tables that read topics are left as they are');
    const { perform } = await import('../../pipeline/requests.js');
    const tables = await perform(context, { kind: 'resync', newSource: options.newSource ?? false }, (it) => it);
    print(options, { tables }, () => describeResync(tables));
  });
}

async function resyncTopicTables(options: GlobalOptions, context: Context, names: readonly string[]): Promise<void> {
  const { config } = context;
  const other = names
    .flatMap((name) => chooseIngested(config, name, 'resync'))
    .find((name) => !readsTopic(config, name));
  if (other) {
    const message = `The table ${other} reads Postgres, whose tables are copied again all together.`;
    throw new LakejoinError('config', message, 'Run `lakejoin resync` without a name.');
  }
  const [{ openFunctions }, { resyncTables }] = await Promise.all([
    import('../../functions/open.js'),
    import('../../topic-tables/requests.js'),
  ]);
  const opened = openFunctions(context);
  const tables = await resyncTables(createTopicContext(context), opened.functions, names).finally(() => opened.close());
  const lines = Object.entries(tables).map(
    ([name, { rows }]) => `${name}: read its topic again, and has ${counted(rows, 'row')}.`,
  );
  print(options, { tables }, () => lines.join('\n'));
}

export function describeResync(tables: Readonly<Record<string, RowCounts>>): string {
  const lines = Object.entries(tables).map(
    ([table, { inserts, updates, deletes }]) =>
      `${table}: ${counted(inserts, 'insert')}, ${counted(updates, 'update')}, ${counted(deletes, 'delete')}.`,
  );
  return lines.join('\n') || 'The lake was equal to Postgres already.';
}
