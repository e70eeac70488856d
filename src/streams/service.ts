import { once as nextEvent } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StreamConfig } from '../config/kafka-config.js';
import type { LakejoinError } from '../errors.js';
import { Transform } from '../events/transform.js';
import type { UserFunction } from '../functions/user-function.js';
import type { Host } from '../host.js';
import { Cluster } from '../kafka/cluster.js';
import { FENCED, hasCode, KafkaError } from '../kafka/errors.js';
import { type Generation, Member } from '../kafka/member.js';
import { listOffsets, type Offsets } from '../kafka/topics.js';
import { withFields } from '../log.js';
import { keepTrying, mayPass } from '../retry.js';
import type { StreamActivity } from './activity.js';
import { awaitOthers, isAt } from './once.js';
import { planStream, withDatabase } from './plan.js';
import { Progress } from './progress.js';
import { describeDestinations, Share, type Stream } from './share.js';

/** After a request to stop, for the last commit and for leaving the group. */
const GRACE_MS = 5_000;
const LAG_POLL_MS = 5_000;

/** Runs a stream until the host stops, or with `once`, until all that its topic holds now is committed. */
export async function runStream(
  { config, stop, log: hostLog }: Host,
  available: ReadonlyMap<string, UserFunction>,
  streamConfig: StreamConfig,
  activity: StreamActivity,
  { once }: { readonly once: boolean },
): Promise<void> {
  const log = withFields(hostLog, { stream: streamConfig.name });
  await withDatabase(config, async (db) => {
    const plan = await planStream(db, config, streamConfig);
    const transform = new Transform(plan.bound, db, available, log);
    const functions = plan.bound.functions.map((name) => available.get(name)!);
    const kafka = new Cluster(config.kafka!);
    const member = new Member(kafka, plan.group, plan.from, stop);
    const progress = new Progress(activity);
    const stream: Stream = { config, stop, log, kafka, plan, transform, functions, activity, progress };
    const closeSoon = (): unknown => setTimeout(() => kafka.close(stop.reason), GRACE_MS).unref();
    stop.addEventListener('abort', closeSoon);
    try {
      await (once ? runOnce(stream, member) : runService(stream, member));
    } finally {
      stop.removeEventListener('abort', closeSoon);
      await member.leave();
      kafka.close();
    }
  });
}

async function runService(stream: Stream, member: Member): Promise<void> {
  const { kafka, plan, stop } = stream;
  let hasStarted = false;
  // Once it has run, a missing topic or a refused password is an outage, which must not end the other duties.
  const isPassing = (error: LakejoinError): boolean =>
    mayPass(error, hasStarted) || (hasStarted && error instanceof KafkaError);
  void watchLag(stream);
  await persist(stream, isPassing, async () => {
    await listOffsets(kafka, plan.from, 'latest');
    await describeDestinations(kafka, plan);
    hasStarted = true;
    while (!stop.aborted) {
      await member.work(async (generation) => {
        await workOn(stream, generation);
        if (!generation.over.aborted) await nextEvent(generation.over, 'abort');
      });
    }
  });
}

async function runOnce(stream: Stream, member: Member): Promise<void> {
  const { kafka, log, plan, stop, activity } = stream;
  const ends = await listOffsets(kafka, plan.from, 'latest');
  await describeDestinations(kafka, plan);
  let isDone = await isAt(stream, ends);
  const finish = async (generation: Generation): Promise<boolean> => {
    await workOn(stream, generation, ends);
    return awaitOthers(stream, ends, generation.over);
  };
  const isPassing = (error: LakejoinError): boolean => hasCode(error, ...FENCED);
  await persist(stream, isPassing, async () => {
    while (!isDone) isDone = await member.work(finish);
  });
  if (!isDone) throw stop.reason;
  const { read, written, deadLetters } = activity;
  log.info({ read, written, deadLetters }, `${plan.into} is up to date.`);
}

function persist(
  stream: Stream,
  isPassing: (error: LakejoinError) => boolean,
  attempt: () => Promise<void>,
): Promise<void> {
  const { activity } = stream;
  const onFailure = (): unknown => activity.failures++;
  return keepTrying(stream, { standing: activity, isPassing, onFailure }, attempt);
}

async function workOn(stream: Stream, generation: Generation, until?: Offsets): Promise<void> {
  const { log, plan, activity, progress } = stream;
  const { partitions, over } = generation;
  if (generation.id !== stream.generationId) {
    stream.generationId = generation.id;
    activity.rebalances++;
    const said =
      partitions.length > 0 ? `Reading ${plan.from}.` : `Standing by: other processes have all of ${plan.from}.`;
    log.info({ partitions: partitions.join(), generation: generation.id }, said);
  }
  if (partitions.length === 0) return progress.begin(new Map(), new Map());
  try {
    await Share.run(stream, generation, until);
  } catch (error) {
    if (error === over.reason) return;
    // Only the group can say whether the partitions are still this member's.
    if (hasCode(error, ...FENCED)) generation.end();
    throw error;
  }
}

/** A stream that is blocked or waits for a function fetches nothing, and so would not see its lag grow. */
async function watchLag({ kafka, plan, progress }: Stream): Promise<void> {
  while (!kafka.closed.aborted) {
    await sleep(LAG_POLL_MS, undefined, { signal: kafka.closed })
      .then(async () => progress.see(await listOffsets(kafka, plan.from, 'latest')))
      .catch(() => undefined);
  }
}
