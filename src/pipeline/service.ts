import { setTimeout as sleep } from 'node:timers/promises';
import { LeaseLost } from '../commit/head.js';
import { LakejoinError } from '../errors.js';
import { DamagedFile } from '../hudi/damage.js';
import { SnapshotNeeded } from '../postgres/errors.js';
import type { Context } from './context.js';
import { Ingestion } from './ingestion.js';
import { execute, mailboxOf, replyWith } from './requests.js';
import { Session } from './session.js';
import { checkStandby, shedState } from './standby.js';

const STANDBY_POLL_MS = 1000;
/** With the lease's renewals, an idle service stays under one request a second. */
const REQUEST_POLL_MS = 4000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 30_000;

/** Keeps the lake current until it is told to stop. Once it has started, it outlasts outages and blocked rows. */
export async function runService(context: Context, rebuild: readonly string[]): Promise<void> {
  const { activity, log, stop } = context;
  const pending = { rebuild };
  let hasStarted = false;
  let failures = 0;
  let servedAt = performance.now();
  while (!stop.aborted) {
    let waitMs = STANDBY_POLL_MS;
    try {
      const served = await Session.attempt(context, (session) =>
        serve(session, pending, () => (hasStarted = true)).finally(() => (servedAt = performance.now())),
      );
      if (served) return;
      if (!hasStarted) await checkStandby(context);
      await shedState(context, performance.now() - servedAt);
      if (activity.phase !== 'standby') log.info({}, 'Another process is the writer; waiting as a standby');
      Object.assign(activity, { phase: 'standby', error: undefined });
      hasStarted = true;
    } catch (error) {
      if (error === stop.reason) return;
      if (!isPassing(error, hasStarted)) throw error;
      failures = activity.error ? failures + 1 : 0;
      waitMs = Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS);
      Object.assign(activity, { phase: error.kind === 'blocked' ? 'blocked' : 'retrying', error });
      context.events.emit('failure', error);
      log[error.kind === 'blocked' ? 'error' : 'warn']({ remedy: error.remedy, retryInMs: waitMs }, error.message);
    }
    await sleep(waitMs, undefined, { signal: stop }).catch(() => undefined);
  }
}

/** At the start, an unreachable server is more likely a mistake than an outage. */
function isPassing(error: unknown, hasStarted: boolean): error is LakejoinError {
  if (error instanceof SnapshotNeeded || error instanceof LeaseLost) return true;
  return error instanceof LakejoinError && (error.kind === 'blocked' || (error.kind === 'unavailable' && hasStarted));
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
