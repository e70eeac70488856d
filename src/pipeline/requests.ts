import { setTimeout as sleep } from 'node:timers/promises';
import { LeaseLost } from '../commit/head.js';
import { Mailbox } from '../commit/mailbox.js';
import { type ErrorKind, LakejoinError } from '../errors.js';
import { DamagedFile } from '../hudi/damage.js';
import { SnapshotNeeded } from '../postgres/errors.js';
import type { RowCounts } from './events.js';
import type { Context } from './context.js';
import { forgetKeptRows } from './forget.js';
import { Ingestion, type Pin } from './ingestion.js';
import type { CompactionReport } from './maintenance.js';
import { Session } from './session.js';

/** What a command asks of the writer. */
export type Request =
  | { readonly kind: 'sync'; readonly rebuild: readonly string[] }
  | { readonly kind: 'compact'; readonly tables: readonly string[]; readonly purge: boolean }
  | { readonly kind: 'resync'; readonly newSource: boolean }
  | { readonly kind: 'forget'; readonly table: string; readonly condition: string }
  | { readonly kind: 'pin' };

interface Results {
  readonly sync: null;
  readonly compact: CompactionReport[];
  readonly resync: Record<string, RowCounts>;
  readonly forget: number;
  readonly pin: Pin;
}

interface Failure {
  readonly kind: ErrorKind;
  readonly message: string;
  readonly remedy: string;
}

export type Reply =
  | { readonly result: Results[keyof Results]; readonly catalogError?: Failure | undefined }
  | { readonly error: Failure };

const POLL_MS = 250;
/** A second need for a snapshot in a row may be a race with DDL. More than that will not pass. */
const MAX_RESTARTS = 3;

export function mailboxOf({ store, config }: Context): Mailbox<Request, Reply> {
  return new Mailbox(store, config.name);
}

/** The service does not wait for the catalog, which would hold up ingestion. It tells what it knows of it. */
export function replyWith({ activity: { catalogError: error } }: Context, result: Results[keyof Results]): Reply {
  return { result, catalogError: error && { kind: error.kind, message: error.message, remedy: error.remedy } };
}

export async function execute(
  session: Session,
  ingestion: () => Promise<Ingestion>,
  request: Request,
): Promise<Results[keyof Results]> {
  switch (request.kind) {
    case 'sync':
      return catchUp(session, await ingestion(), request.rebuild).then(() => null);
    case 'compact':
      if (request.purge) await fetchDeletes(session, ingestion);
      return compact(session, request.tables, request.purge);
    case 'resync':
      // A running service knows only of the files that it wrote itself.
      await session.openTables(request.newSource);
      session.catalog?.reconcile();
      return (await ingestion()).load('a resync was asked for');
    case 'forget': {
      const opened = await ingestion();
      // Rows that were deleted just before must be among the kept ones.
      await catchUp(session, opened, []);
      return forgetKeptRows(opened.parts, request.table, request.condition);
    }
    case 'pin':
      return (await ingestion()).pin();
  }
}

async function catchUp({ context }: Session, ingestion: Ingestion, rebuild: readonly string[]): Promise<void> {
  await ingestion.catchUp(rebuild);
  // It may have stopped short.
  context.stop.throwIfAborted();
}

/** A purge must cover the rows that were deleted just before it. Without a state, that would take a new slot. */
async function fetchDeletes(session: Session, ingestion: () => Promise<Ingestion>): Promise<void> {
  const { ledger, writer, context } = session;
  if (ledger.layout) return catchUp(session, await ingestion(), []);
  if (!writer.progress) return;
  context.log.warn(
    { watermark: new Date(writer.progress.watermark / 1000), remedy: 'Run `lakejoin run --once`, and purge again.' },
    'This state folder cannot follow Postgres, so rows that were deleted after the watermark stay in the lake',
  );
}

async function compact(session: Session, names: readonly string[], purge: boolean): Promise<CompactionReport[]> {
  const tables = session.lake.tables.filter(({ name }) => names.includes(name));
  try {
    return await session.maintenance.compactAll(tables, purge);
  } catch (cause) {
    // The session would answer damage with a snapshot, which is more than was asked for.
    throw cause instanceof DamagedFile ? new LakejoinError('fatal', cause.message, cause.remedy, { cause }) : cause;
  }
}

/** A script that runs `run --once` or `resync` goes on to query the tables, so for those a stale catalog is a failure. */
async function awaitCatalog({ catalog }: Session, { kind }: Request): Promise<void> {
  const cause = await catalog?.settled();
  if (!cause || (kind !== 'sync' && kind !== 'resync')) return;
  const message = `The lake is up to date, but its catalog is not. ${cause.message}`;
  throw new LakejoinError('fatal', message, cause.remedy, { cause });
}

/**
 * Carries out a request as the writer if the lease is free, and has the service do so if it is not. `use` gets the
 * result while the writer that made it is still there.
 */
export async function perform<Asked extends Request, Used>(
  context: Context,
  request: Asked,
  use: (result: Results[Asked['kind']]) => Used | Promise<Used>,
): Promise<Used> {
  const mailbox = mailboxOf(context);
  const newSource = request.kind === 'resync' && request.newSource;
  // These are about this process's config, which a running service may not have.
  const mayDelegate = !newSource && !(request.kind === 'sync' && request.rebuild.length > 0);
  let posted: string | undefined;
  const withdraw = async (): Promise<void> => {
    if (posted) await mailbox.withdraw(posted);
    posted = undefined;
  };
  const asWriter = async (session: Session): Promise<Used> => {
    await withdraw();
    await session.recover(newSource);
    const result = await execute(session, () => Ingestion.open(session, newSource), request);
    const used = await use(result as Results[Asked['kind']]);
    await awaitCatalog(session, request);
    return used;
  };
  try {
    for (let restarts = 0, waits = 0; ;) {
      const reply = posted ? await mailbox.replyTo(posted) : undefined;
      if (reply && 'error' in reply) throw new LakejoinError(reply.error.kind, reply.error.message, reply.error.remedy);
      if (reply?.catalogError) context.log.warn({ remedy: reply.catalogError.remedy }, reply.catalogError.message);
      if (reply) return await use(reply.result as Results[Asked['kind']]);
      try {
        const done = await Session.attempt(context, asWriter);
        if (done) return done.result;
      } catch (error) {
        const mayRestart = error instanceof SnapshotNeeded || error instanceof LeaseLost;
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
