import { ReloadNeeded } from '../errors.js';
import type { Host } from '../host.js';
import { createLakeContext, type LakeContext } from '../pipeline/context.js';
import type { Store } from '../storage/store.js';
import { bookmarkOf, formatOffsets, topicHeadName, type TopicProgress } from './progress.js';

export type TopicContext = LakeContext<TopicProgress>;

export function createTopicContext(host: Host & { readonly store: Store }): TopicContext {
  const tables = host.config.topicTables.map(({ name }) => name);
  return createLakeContext<TopicProgress>(host, {
    name: topicHeadName(host.config),
    tables,
    unrecorded: {
      problem: 'there is no record of the offsets that it has read',
      remedy: `To keep its rows and read the topic again, run \`lakejoin resync ${tables.join(' ')}\`.`,
    },
    markOf(progress, table) {
      const bookmark = bookmarkOf(progress, table)!;
      return { position: formatOffsets(bookmark), watermark: bookmark.watermark };
    },
    reloadNeeded: (reason) =>
      new ReloadNeeded(
        'unavailable',
        `The key index must be read from the lake: ${reason}.`,
        'lakejoin does so by itself.',
        {
          summary: 'The key index must be read from the lake.',
        },
      ),
  });
}
