import type { Config } from '../config/config.js';
import { ReloadNeeded } from '../errors.js';
import type { Host } from '../host.js';
import { createLakeContext, type LakeContext } from '../pipeline/context.js';
import type { Store } from '../storage/store.js';
import { bookmarkOf, formatOffsets, type TopicProgress } from './progress.js';

export type TopicContext = LakeContext<TopicProgress>;

/** The name of the head, the lease and the state folder of the topic tables. No pipeline's name has a dot. */
export function topicHeadName({ name }: Config): string {
  return `${name}.topics`;
}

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
