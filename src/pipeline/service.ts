import { setTimeout as sleep } from 'node:timers/promises';
import { LeaseLost } from '../commit/head.js';
import { LakejoinError } from '../errors.js';
import { DamagedFile } from '../hudi/damage.js';
import { SnapshotNeeded } from '../postgres/errors.js';
import { keepTrying, mayPass, type Retries } from '../retry.js';
import type { Context } from './context.js';
import { Ingestion } from './ingestion.js';
import { execute, mailboxOf, replyWith } from './requests.js';
import { Session } from './session.js';
import { checkStandby, shedState } from './standby.js';

const STANDBY_POLL_MS = 1000;
/** With the lease's renewals, an idle service stays under one request a second. */
const REQUEST_POLL_MS = 4000;

/** Keeps the lake current until it is told to stop. Once it has started, it outlasts outages and blocked rows. */
export function runService(context: Context, rebuild: readonly string[]): Promise<void> {
  const { activity, events, log, stop } = context;
  const pending = { rebuild };
  let hasStarted = false;
  let servedAt = performance.now();
  const retries: Retries = {
    standing: activity,
    isPassing: (error) => error instanceof SnapshotNeeded || error instanceof LeaseLost || mayPass(error, hasStarted),
    onFailure: (error) => events.emit('failure', error),
  };
  return keepTrying(context, retries, async () => {
    while (!stop.aborted) {
      const served = await Session.attempt(context, (session) =>
        serve(session, pending, () => (hasStarted = true)).finally(() => (servedAt = performance.now())),
      );
      if (served) return;
      if (!hasStarted) await checkStandby(context);
      await shedState(context, performance.now() - servedAt);
      if (activity.phase !== 'standby') log.info({}, 'Another process is the writer; waiting as a standby');
      Object.assign(activity, { phase: 'standby', error: undefined });
      hasStarted = true;
      await sleep(STANDBY_POLL_MS, undefined, { signal: stop }).catch(() => undefined);
    }
  });
}

async function serve(session: Session, pending: { rebuild: readonly string[] }, onStarted: () => void): Promise<void> {
  const { context } = session;
  await session.recover();
  const ingestion = await Ingestion.open(session);
  onStarted();
  await ingestion.start(pending.rebuild);
  pending.rebuild = [];
  context.log.info({ position: session.writer.progress!.position }, 'Streaming');
  while (!context.stop.aborted) {
    await untilAsked(context, (pause) => ingestion.follow(pause));
    await answerRequests(session, ingestion);
  }
}

/** Runs work that ends when its signal aborts, which it does when a request arrives or the process must stop. */
async function untilAsked(context: Context, work: (pause: AbortSignal) => Promise<void>): Promise<void> {
  const pause = new AbortController();
  const mailbox = mailboxOf(context);
  const poll = async (): Promise<void> => {
    while (!pause.signal.aborted) {
      await sleep(REQUEST_POLL_MS, undefined, { signal: pause.signal });
      // An outage of storage is for the lease's renewal to report.
      if (await mailbox.next().catch(() => undefined)) pause.abort();
    }
  };
  poll().catch(() => undefined);
  context.stop.addEventListener('abort', () => pause.abort(), { signal: pause.signal });
  await work(pause.signal).finally(() => pause.abort());
}

async function answerRequests(session: Session, ingestion: Ingestion): Promise<void> {
  const { context } = session;
  const mailbox = mailboxOf(context);
  for (let asked; !context.stop.aborted && (asked = await mailbox.next());) {
    try {
      const result = await execute(session, () => Promise.resolve(ingestion), asked.request);
      await mailbox.reply(asked.id, replyWith(context, result));
    } catch (cause) {
      // The next session takes up a request that has no reply.
      const isCutShort = session.ended.aborted || context.stop.aborted;
      const isCurable = cause instanceof SnapshotNeeded || cause instanceof DamagedFile;
      if (!(cause instanceof LakejoinError) || isCurable || isCutShort) throw cause;
      const { kind, message, remedy, summary } = cause;
      await mailbox.reply(asked.id, { error: { kind, message, remedy } });
      throw new LakejoinError('unavailable', `A request to ${asked.request.kind} failed. ${message}`, remedy, {
        cause,
        summary,
      });
    }
  }
}
