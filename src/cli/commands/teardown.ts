import { type GlobalOptions, withContext } from '../environment.js';

export function teardown(options: GlobalOptions): Promise<void> {
  return withContext(options, async (context) => {
    const found = await (await import('../../pipeline/teardown.js')).teardown(context);
    const dropped = Object.entries(found).flatMap(([what, existed]) => (existed ? `the ${what}` : []));
    console.log(
      `${dropped.length > 0 ? `Dropped ${dropped.join(' and ')}` : 'Postgres had nothing to drop'}. The lake is kept.`,
    );
  });
}
