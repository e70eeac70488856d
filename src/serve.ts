/** What `lakejoin run` and the library both do. The tables in `rebuild` are replaced at the start. */
import { among, type Duties } from './duties.js';

/** Runs the whole service, with its HTTP server, until `duties.stop` aborts or a failure of any duty ends it. */
export async function serve(duties: Duties, rebuild: readonly string[]): Promise<void> {
  const { config, postgres, topics, jobs, functions } = duties;
  const stopHttp = config.http ? (await import('./http/server.js')).serveHttp(duties, config.http) : undefined;
  const running = [
    postgres && import('./pipeline/service.js').then((it) => it.runService(postgres, among(postgres, rebuild))),
    topics &&
      import('./topic-tables/service.js').then((it) => it.runTopicTables(topics, functions, among(topics, rebuild))),
    ...runStreams(duties, false),
    jobs && import('./jobs/scheduler/service.js').then((it) => it.runScheduler(jobs)),
  ];
  await allOf(running, () => duties.stopAll()).finally(stopHttp);
}

/** Brings everything up to its source's present position and then runs the jobs, or has the running service do so. */
export async function syncOnce(duties: Duties, rebuild: readonly string[]): Promise<void> {
  const { postgres, topics, functions } = duties;
  await allOf([
    postgres &&
      import('./pipeline/requests.js').then((it) =>
        it.perform(postgres, { kind: 'sync', rebuild: among(postgres, rebuild) }, () => undefined),
      ),
    topics &&
      import('./topic-tables/requests.js').then((it) => it.syncTopicTables(topics, functions, among(topics, rebuild))),
    ...runStreams(duties, true),
  ]);
  if (duties.jobs) await (await import('./jobs/scheduler/once.js')).runJobsOnce(duties.jobs);
}

function runStreams(duties: Duties, once: boolean): Promise<void>[] {
  return duties.streams.map(async ({ config, activity }) => {
    const { runStream } = await import('./streams/service.js');
    await runStream(duties, duties.functions, config, activity, { once });
  });
}

/** Waits for every one, and then throws the failure that came first. */
async function allOf(work: readonly (Promise<unknown> | undefined)[], onFailure?: () => void): Promise<void> {
  const failures: unknown[] = [];
  const note = (error: unknown): void => {
    failures.push(error);
    onFailure?.();
  };
  await Promise.all(work.map(async (it) => it?.catch(note)));
  if (failures.length > 0) throw failures[0];
}
