import type { Head } from '../commit/head.js';
import { mapConcurrently } from '../concurrency.js';
import type { Duties } from '../duties.js';
import { LakejoinError } from '../errors.js';
import { HudiTable } from '../hudi/table.js';
import type { LakeContext } from '../pipeline/context.js';
import type { LakeProgress } from '../pipeline/lake-progress.js';
import type { StreamSurvey } from '../streams/survey.js';
import type { TopicProgress } from '../topic-tables/progress.js';
import { type Lease, watchHead } from './lease.js';
import type { Problem } from './problem.js';
import { standingProblem, writerActivity } from './report.js';
import { readSource } from './source.js';
import { sourceStatus, type Status } from './status.js';
import { type TableStatus, tableStatus } from './tables.js';
import { type TopicLags, withTopic } from './topics.js';

export type State = 'new' | 'stopped' | 'running' | 'loading' | 'streaming' | 'blocked' | 'failing' | 'unknown';

/** A pipeline as anyone can see it who has its config. */
export interface Survey extends Status {
  /** The worst of its duties'. */
  readonly state: State;
  /** That of the tables of Postgres, or else that of the tables of topics, or else the scheduler's. */
  readonly lease: Lease | null;
  /** Of both kinds of table. `problem` is the first. */
  readonly problems: readonly Problem[];
  readonly streams: readonly (StreamSurvey & { readonly state: State })[];
  /** What the survey itself could not read. */
  readonly unread: readonly { readonly part: Part; message: string; remedy: string }[];
}

type Part = 'storage' | 'postgres' | 'kafka' | 'table';
/** Gives a handler that records why a part could not be read. */
export type Noting = (part: Part) => (error: unknown) => undefined;

/** The tables under one head, and what their source says. */
interface LakeSurvey<Progress, Answer> {
  readonly state: State;
  readonly lease: Lease | null;
  readonly head: Head<Progress> | undefined;
  readonly answer: Answer | undefined;
  readonly tables: TableStatus[];
}

const WORST_FIRST: readonly State[] = [
  'unknown',
  'blocked',
  'failing',
  'loading',
  'stopped',
  'new',
  'running',
  'streaming',
];

/** Reads storage, Postgres and Kafka, and changes none. If one cannot be read, it tells what the others know. */
export async function survey(duties: Duties): Promise<Survey> {
  const { config, stop } = duties;
  const unread = new Map<string, Survey['unread'][number]>();
  const noting: Noting = (part) => (error) => {
    if (!(error instanceof LakejoinError)) throw error;
    unread.set(error.message, { part, message: error.message, remedy: error.remedy });
  };
  const readLags = async (progress: TopicProgress | null): Promise<TopicLags> =>
    (await import('../topic-tables/lag.js')).readTopicLags(config, progress, stop);
  const [postgres, topics, streams, jobs] = await Promise.all([
    duties.postgres && surveyLake(duties.postgres, noting, () => readSource(config, stop).catch(noting('postgres'))),
    duties.topics && surveyLake(duties.topics, noting, (progress) => readLags(progress).catch(noting('kafka'))),
    readStreams(duties).catch(noting('kafka')),
    duties.jobs && import('./job-survey.js').then((it) => it.surveyJobs(duties.jobs!, noting)),
  ]);
  stop.throwIfAborted();
  const lakes = [postgres, topics].filter((lake) => lake !== undefined);
  const states = [...lakes, ...(streams ?? [{ state: 'unknown' }]), jobs].map((duty) => duty?.state);
  const problems = lakes.flatMap(({ head }) => standingProblem(head) ?? []);
  const activity = postgres?.lease === 'held' ? writerActivity(postgres.head) : undefined;
  const topicTables = topics?.tables.map((table) => withTopic(table, topics.head?.progress ?? null, topics.answer));
  return {
    name: config.name,
    state: WORST_FIRST.find((state) => states.includes(state))!,
    lease: (lakes[0] ?? jobs)?.lease ?? null,
    problem: problems[0] ?? null,
    problems,
    copy: activity?.phase === 'streaming' ? null : (activity?.copy ?? null),
    ...sourceStatus(postgres?.head?.progress ?? null, postgres?.answer),
    tables: [...(postgres?.tables ?? []), ...(topicTables ?? []), ...(jobs?.tables ?? [])],
    jobs: jobs?.jobs ?? [],
    streams: streams ?? [],
    unread: [...unread.values()],
  };
}

async function surveyLake<Progress extends LakeProgress, Answer>(
  context: LakeContext<Progress>,
  noting: Noting,
  askSource: (progress: Progress | null) => Promise<Answer | undefined>,
): Promise<LakeSurvey<Progress, Answer>> {
  const { store, origin, stop } = context;
  const seen = await watchHead<Progress>(store, origin.name, stop).catch(noting('storage'));
  const progress = seen?.head?.progress ?? null;
  // After the head, so that the lag is not made smaller by the time that these take.
  const [answer, tables] = await Promise.all([
    askSource(progress),
    mapConcurrently(origin.tables, async (name) => seen && HudiTable.open(store, name).catch(noting('table'))),
  ]);
  return {
    state: seen ? stateOf(seen.head, seen.lease) : 'unknown',
    lease: seen?.lease ?? null,
    head: seen?.head,
    answer,
    tables: origin.tables.map((name, index) => tableStatus(name, progress, tables[index])),
  };
}

async function readStreams(duties: Duties): Promise<Survey['streams']> {
  if (duties.streams.length === 0) return [];
  const { surveyStreams } = await import('../streams/survey.js');
  return (await surveyStreams(duties)).map((stream) => {
    const isNew = stream.partitions.every(({ offset }) => offset === null);
    const state = stream.blocked ? 'blocked' : stream.members > 0 ? 'streaming' : isNew ? 'new' : 'stopped';
    return { ...stream, state };
  });
}

function stateOf(head: Head<LakeProgress> | undefined, lease: Lease): State {
  const phase = lease === 'held' ? writerActivity(head)?.phase : undefined;
  const problem = standingProblem(head);
  if (phase === 'loading') return phase;
  if (problem) return problem.kind === 'blocked' ? 'blocked' : 'failing';
  if (lease === 'held') return phase === 'streaming' ? phase : 'running';
  return head?.progress ? 'stopped' : 'new';
}
