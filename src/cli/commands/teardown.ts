import { type GlobalOptions, print, withContext } from '../environment.js';

export function teardown(options: GlobalOptions): Promise<void> {
  return withContext(options, async (context) => {
    const found = await (await import('../../pipeline/teardown.js')).teardown(context);
    const dropped = Object.entries(found).flatMap(([what, existed]) => (existed ? `the ${what}` : []));
    const { publication } = context.config.source;
    const kept = publication ? `The lake and the publication ${publication} are kept.` : 'The lake is kept.';
    const done = dropped.length > 0 ? `Dropped ${dropped.join(' and ')}` : 'Postgres had nothing to drop';
    print(options, { dropped: found }, () => `${done}. ${kept}`);
  });
}
