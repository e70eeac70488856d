import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_MS } from '../commit/candidate.js';
import { controlPrefix, type Head, headKey, readHead } from '../commit/head.js';
import { mapConcurrently } from '../concurrency.js';
import { LakejoinError } from '../errors.js';
import { HudiTable } from '../hudi/table.js';
import type { Context } from '../pipeline/context.js';
import type { Progress } from '../pipeline/progress.js';
import { standingProblem, writerActivity } from './report.js';
import { readSource } from './source.js';
import { sourceStatus, type Status } from './status.js';
import { tableStatus } from './tables.js';

/** `expired`: its holder has died or hangs. */
export type Lease = 'held' | 'expired' | 'free';

export type State = 'new' | 'stopped' | 'running' | 'loading' | 'streaming' | 'blocked' | 'failing' | 'unknown';

/** A pipeline as anyone can see it who has its config. */
export interface Survey extends Status {
  readonly state: State;
  readonly lease: Lease | null;
  /** What the survey itself could not read. */
  readonly unread: readonly { readonly part: 'storage' | 'postgres' | 'table'; message: string; remedy: string }[];
}

const WATCH_MS = 500;
/** S3 refuses a client whose clock is further from its own. */
const MAX_SKEW_MS = 900_000;

/** Reads storage and Postgres, and changes neither. If one cannot be read, it tells what the other knows. */
export async function survey(context: Context): Promise<Survey> {
  const { config, store, stop } = context;
  const unread: Survey['unread'][number][] = [];
  const noting =
    (part: Survey['unread'][number]['part']) =>
    (error: unknown): undefined => {
      if (!(error instanceof LakejoinError)) throw error;
      unread.push({ part, message: error.message, remedy: error.remedy });
    };
  const seen = await watchHead(context).catch(noting('storage'));
  // After the head, so that the lag is not made smaller by the time that these take.
  const [source, tables] = await Promise.all([
    readSource(config, stop).catch(noting('postgres')),
    mapConcurrently(config.tables, async ({ name }) => seen && HudiTable.open(store, name).catch(noting('table'))),
  ]);
  stop.throwIfAborted();
  const progress = seen?.head?.progress ?? null;
  const activity = seen?.lease === 'held' ? writerActivity(seen.head) : undefined;
  return {
    name: config.name,
    state: seen ? stateOf(seen.head, seen.lease) : 'unknown',
    lease: seen?.lease ?? null,
    problem: standingProblem(seen?.head),
    copy: activity?.phase === 'streaming' ? null : (activity?.copy ?? null),
    ...sourceStatus(progress, source),
    tables: config.tables.map(({ name }, index) => tableStatus(name, progress, tables[index])),
    unread,
  };
}

function stateOf(head: Head<Progress> | undefined, lease: Lease): State {
  const phase = lease === 'held' ? writerActivity(head)?.phase : undefined;
  const problem = standingProblem(head);
  if (phase === 'loading') return phase;
  if (problem) return problem.kind === 'blocked' ? 'blocked' : 'failing';
  if (lease === 'held') return phase === 'streaming' ? phase : 'running';
  return head?.progress ? 'stopped' : 'new';
}

/** A head that looks old may only be on a store with another clock, so it is then watched as a standby would. */
async function watchHead({ store, config, stop }: Context): Promise<{ head?: Head<Progress>; lease: Lease }> {
  const first = await readHead<Progress>(store, config.name);
  if (!first?.head.lease) return { head: first?.head, lease: 'free' };
  const listed = await store.list(controlPrefix(config.name), { shallow: true });
  const ageMs = Math.abs(Date.now() - (listed.find(({ key }) => key === headKey(config.name))?.modified ?? 0));
  if (ageMs < LEASE_MS) return { head: first.head, lease: 'held' };
  const deadline = performance.now() + (ageMs < MAX_SKEW_MS ? LEASE_MS : 0);
  while (performance.now() < deadline && !stop.aborted) {
    await sleep(WATCH_MS);
    const next = await readHead<Progress>(store, config.name);
    if (next?.version !== first.version) return { head: next?.head, lease: next?.head.lease ? 'held' : 'free' };
  }
  return { head: first.head, lease: 'expired' };
}
