import type { UserFunction } from '../functions/user-function.js';
import { memoryShare } from '../host.js';
import { answerRequests, untilAsked } from '../pipeline/errands.js';
import { withScratchDatabase } from '../pipeline/scratch-database.js';
import { writeOrStandBy } from '../pipeline/standby.js';
import type { TopicContext } from './context.js';
import { TopicFollower } from './follower.js';
import { planTables } from './plan.js';
import { execute, type TopicRequest } from './requests.js';

/** Keeps the tables of topics current until it is told to stop. Those `named` are rebuilt at the start. */
export function runTopicTables(
  context: TopicContext,
  functions: ReadonlyMap<string, UserFunction>,
  named: readonly string[],
): Promise<void> {
  const { config, origin, log, stop } = context;
  let rebuild = named.filter((name) => origin.tables.includes(name));
  return writeOrStandBy(context, {
    check: () => withScratchDatabase(memoryShare(config), stop, async (db) => void (await planTables(db, config))),
    async serve(session, onStarted) {
      await session.recover(rebuild);
      const follower = await TopicFollower.open(session, functions);
      follower.onReached = onStarted;
      await follower.start({ rebuild, resync: [] });
      rebuild = [];
      log.info({ tables: origin.tables }, 'Reading topics');
      while (!stop.aborted) {
        await untilAsked(context, (pause) => follower.follow(pause));
        await answerRequests(session, (request: TopicRequest) => execute(follower, request));
      }
    },
  });
}
