import { setMaxListeners } from 'node:events';
import type { StreamConfig } from './config/kafka-config.js';
import { LakejoinError } from './errors.js';
import { openFunctions } from './functions/open.js';
import type { UserFunction } from './functions/user-function.js';
import type { Host, Phase, Standing } from './host.js';
import { createJobsContext, type JobsContext } from './jobs/scheduler/context.js';
import { type Context, createContext, type LakeContext } from './pipeline/context.js';
import { openStore } from './storage/open.js';
import { newStreamActivity, type StreamActivity } from './streams/activity.js';
import { createTopicContext, type TopicContext } from './topic-tables/context.js';

/** All that a config asks of a process. A duty that it does not ask for is absent. */
export interface Duties extends Host {
  readonly postgres: Context | undefined;
  readonly topics: TopicContext | undefined;
  readonly streams: readonly { readonly config: StreamConfig; readonly activity: StreamActivity }[];
  readonly jobs: JobsContext | undefined;
  readonly functions: ReadonlyMap<string, UserFunction>;
  /** Aborts `stop`. */
  stopAll(): void;
}

/** The process is in the first of these that any of its duties is in. */
const WORST_FIRST: readonly Phase[] = ['blocked', 'retrying', 'starting', 'loading', 'streaming', 'standby'];

/** Nothing is started or connected to until the work does so. */
export async function withDuties<Result>(outer: Host, work: (duties: Duties) => Promise<Result>): Promise<Result> {
  const { config, log } = outer;
  const failing = new AbortController();
  const host = { config, log, stop: AbortSignal.any([outer.stop, failing.signal]) };
  setMaxListeners(0, host.stop);
  const store = config.storage && (await openStore(config.storage));
  const programs = openFunctions(host);
  try {
    return await work({
      ...host,
      postgres: config.tables.length > 0 ? createContext(config, store!, log, host.stop) : undefined,
      topics: config.topicTables.length > 0 ? createTopicContext({ ...host, store: store! }) : undefined,
      streams: config.streams.map((stream) => ({ config: stream, activity: newStreamActivity() })),
      jobs: config.jobs.length > 0 ? createJobsContext(host, store!) : undefined,
      functions: programs.functions,
      stopAll: () => failing.abort(new LakejoinError('fatal', 'Another part of the pipeline failed.', 'See the log.')),
    });
  } finally {
    store?.close();
    await programs.close();
  }
}

export function lakesOf({ postgres, topics }: Duties): LakeContext[] {
  return [postgres, topics].filter((context) => context !== undefined);
}

/** Those of the tables that are under a head. */
export function among(lake: Context | TopicContext | undefined, tables: readonly string[]): string[] {
  return tables.filter((name) => lake?.origin.tables.includes(name));
}

export function standingOf(duties: Duties): Standing {
  const rank = ({ phase }: Standing): number => WORST_FIRST.indexOf(phase);
  const all: Standing[] = [...lakesOf(duties), ...duties.streams, duties.jobs].flatMap((duty) => duty?.activity ?? []);
  return all.sort((a, b) => rank(a) - rank(b))[0]!;
}
