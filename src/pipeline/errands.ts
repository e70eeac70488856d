/** Commands that only the writer can carry out: here if the lease is free, and otherwise by the running service. */
import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_MS } from '../commit/candidate.js';
import { LeaseLost } from '../commit/head.js';
import { Mailbox } from '../commit/mailbox.js';
import { type ErrorKind, LakejoinError, ReloadNeeded } from '../errors.js';
import { DamagedFile } from '../hudi/damage.js';
import type { LakeContext } from './context.js';
import type { LakeProgress } from './lake-progress.js';
import type { CompactionReport } from './maintenance.js';
import { Session } from './session.js';

interface AnyRequest {
  readonly kind: string;
}

export interface CompactRequest {
  readonly kind: 'compact';
  readonly tables: readonly string[];
  readonly purge: boolean;
}

export interface Errand<Progress extends LakeProgress> {
  readonly request: AnyRequest;
  /** False if it is about this process's config, which a running service may not have. */
  readonly mayDelegate: boolean;
  /** See `Lake.open`. */
  readonly adopted: readonly string[];
  readonly execute: (session: Session<Progress>) => Promise<unknown>;
}

interface Failure {
  readonly kind: ErrorKind;
  readonly message: string;
  readonly remedy: string;
}

type Reply = { readonly result: unknown; readonly catalogError?: Failure | undefined } | { readonly error: Failure };

const POLL_MS = 250;
/** With the lease's renewals, an idle service stays under one request a second. */
const REQUEST_POLL_MS = 4000;
/** A second need for a reload in a row may be a race with DDL. More than that will not pass. */
const MAX_RESTARTS = 3;

function mailboxOf<Request = AnyRequest>({ store, origin }: LakeContext): Mailbox<Request, Reply> {
  return new Mailbox(store, origin.name);
}

/** A script that runs `run --once` or `resync` goes on to query the tables, so for those a stale catalog is a failure. */
async function awaitCatalog({ catalog }: Session, { kind }: AnyRequest): Promise<void> {
  const cause = await catalog?.settled();
  if (!cause || (kind !== 'sync' && kind !== 'resync')) return;
  const message = `The lake is up to date, but its catalog is not. ${cause.message}`;
  throw new LakejoinError('fatal', message, cause.remedy, { cause });
}

/** `use` gets the result while the writer that made it is still there. */
export async function runErrand<Progress extends LakeProgress, Result, Used>(
  context: LakeContext<Progress>,
  { request, mayDelegate, adopted, execute }: Errand<Progress>,
  use: (result: Result) => Used | Promise<Used>,
): Promise<Used> {
  const mailbox = mailboxOf(context);
  let posted: string | undefined;
  const withdraw = async (): Promise<void> => {
    if (posted) await mailbox.withdraw(posted);
    posted = undefined;
  };
  const asWriter = async (session: Session<Progress>): Promise<Used> => {
    await withdraw();
    await session.recover(adopted);
    const used = await use((await execute(session)) as Result);
    await awaitCatalog(session, request);
    return used;
  };
  try {
    for (let restarts = 0, waits = 0; ;) {
      const reply = posted ? await mailbox.replyTo(posted) : undefined;
      if (reply && 'error' in reply) throw new LakejoinError(reply.error.kind, reply.error.message, reply.error.remedy);
      if (reply?.catalogError) context.log.warn({ remedy: reply.catalogError.remedy }, reply.catalogError.message);
      if (reply) return await use(reply.result as Result);
      try {
        const done = await Session.attempt(context, asWriter);
        if (done) return done.result;
      } catch (error) {
        const mayRestart = error instanceof ReloadNeeded || error instanceof LeaseLost;
        if (!mayRestart || ++restarts > MAX_RESTARTS) throw error;
        context.log.warn({}, error.message);
        continue;
      }
      if (waits++ === 0)
        context.log.info({}, mayDelegate ? 'Asking the running service' : 'Waiting for the running service to stop');
      if (mayDelegate) posted ??= await mailbox.post(request);
      await sleep(POLL_MS * Math.min(waits, 4));
      context.stop.throwIfAborted();
    }
  } finally {
    await withdraw().catch(() => undefined);
  }
}

/** Runs the work as the writer, and refuses if a service is that. */
export async function whileStopped<Progress extends LakeProgress, Result>(
  context: LakeContext<Progress>,
  work: (session: Session<Progress>) => Promise<Result>,
): Promise<Result> {
  // Long enough for the lease of a writer that died to run out.
  const deadline = performance.now() + LEASE_MS + 8 * POLL_MS;
  do {
    const done = await Session.attempt(context, work);
    if (done) return done.result;
    await sleep(2 * POLL_MS);
    context.stop.throwIfAborted();
  } while (performance.now() < deadline);
  throw new LakejoinError('fatal', `The pipeline ${context.config.name} is running.`, 'Stop it first.');
}

/** Runs work that ends when its signal aborts, which it does when a request arrives or the process must stop. */
export async function untilAsked(context: LakeContext, work: (pause: AbortSignal) => Promise<void>): Promise<void> {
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

export async function answerRequests<Request extends AnyRequest>(
  session: Session,
  execute: (request: Request) => Promise<unknown>,
): Promise<void> {
  const { context } = session;
  const mailbox = mailboxOf<Request>(context);
  for (let asked; !context.stop.aborted && (asked = await mailbox.next());) {
    try {
      const result = await execute(asked.request);
      await mailbox.reply(asked.id, replyWith(context, result));
    } catch (cause) {
      // The next session takes up a request that has no reply.
      const isCutShort = session.ended.aborted || context.stop.aborted;
      const isCurable = cause instanceof ReloadNeeded || cause instanceof DamagedFile;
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

/** The service does not wait for the catalog, which would hold up ingestion. It tells what it knows of it. */
function replyWith({ activity: { catalogError: error } }: LakeContext, result: unknown): Reply {
  return { result, catalogError: error && { kind: error.kind, message: error.message, remedy: error.remedy } };
}

export async function compactAsked(session: Session, { tables, purge }: CompactRequest): Promise<CompactionReport[]> {
  const chosen = session.lake.tables.filter(({ name }) => tables.includes(name));
  try {
    return await session.maintenance.compactAll(chosen, purge);
  } catch (cause) {
    // The session would answer damage with a reload, which is more than was asked for.
    throw cause instanceof DamagedFile ? new LakejoinError('fatal', cause.message, cause.remedy, { cause }) : cause;
  }
}
