import type { Context } from './context.js';
import { answerRequests, untilAsked } from './errands.js';
import { Ingestion } from './ingestion.js';
import { inspect } from './inspect.js';
import { execute, type Request } from './requests.js';
import { writeOrStandBy } from './standby.js';

/** Keeps the tables of Postgres current until it is told to stop. */
export function runService(context: Context, rebuild: readonly string[]): Promise<void> {
  return writeOrStandBy(context, {
    check: () => inspect(context, ({ blueprint }) => void context.events.emit('planned', blueprint)),
    async serve(session, onStarted) {
      await session.recover();
      const ingestion = await Ingestion.open(session);
      onStarted();
      await ingestion.start(rebuild);
      rebuild = [];
      context.log.info({ position: session.writer.progress!.position }, 'Streaming');
      while (!context.stop.aborted) {
        await untilAsked(context, (pause) => ingestion.follow(pause));
        await answerRequests(session, (request: Request) =>
          execute(session, () => Promise.resolve(ingestion), request),
        );
      }
    },
  });
}
