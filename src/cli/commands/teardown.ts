import { createTopicContext } from '../../topic-tables/context.js';
import { type GlobalOptions, print, withContext } from '../environment.js';

export function teardown(options: GlobalOptions): Promise<void> {
  return withContext(options, async (context) => {
    const { tables, topicTables, source } = context.config;
    const sentences: string[] = [];
    let found = { slot: false, publication: false };
    if (topicTables.length > 0) {
      const { whileStopped } = await import('../../pipeline/errands.js');
      await whileStopped(createTopicContext(context), ({ folder }) => folder.dropRows());
      sentences.push('Dropped the state of the topic tables, which keep their offsets.');
    }
    if (tables.length > 0) {
      found = await (await import('../../pipeline/teardown.js')).teardown(context);
      const dropped = Object.entries(found).flatMap(([what, existed]) => (existed ? `the ${what}` : []));
      sentences.push(dropped.length > 0 ? `Dropped ${dropped.join(' and ')}.` : 'Postgres had nothing to drop.');
    }
    const { publication } = source;
    sentences.push(publication ? `The lake and the publication ${publication} are kept.` : 'The lake is kept.');
    print(options, { dropped: found }, () => sentences.join(' '));
  });
}
