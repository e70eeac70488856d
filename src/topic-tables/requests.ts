import type { UserFunction } from '../functions/user-function.js';
import { compactAsked, type CompactRequest, runErrand } from '../pipeline/errands.js';
import { rowsOf } from '../pipeline/lake-progress.js';
import type { TopicContext } from './context.js';
import { TopicFollower } from './follower.js';

type Functions = ReadonlyMap<string, UserFunction>;
type Resynced = Record<string, { readonly rows: number }>;

/** What a command asks of the writer of the topic tables. */
export type TopicRequest =
  { readonly kind: 'sync' } | { readonly kind: 'resync'; readonly tables: readonly string[] } | CompactRequest;

/** Brings the tables up to the present ends of their topics, or has the running service do so. */
export function syncTopicTables(context: TopicContext, functions: Functions, named: readonly string[]): Promise<void> {
  const { tables } = context.origin;
  const rebuild = named.filter((name) => tables.includes(name));
  return runErrand(
    context,
    {
      request: { kind: 'sync' },
      mayDelegate: rebuild.length === 0,
      adopted: rebuild,
      async execute(session) {
        const follower = await TopicFollower.open(session, functions);
        await follower.start({ rebuild, resync: [] });
        await follower.catchUp(tables);
      },
    },
    () => undefined,
  );
}

/** Has some tables read their topics again from the earliest offsets, and keep their rows. */
export function resyncTables(
  context: TopicContext,
  functions: Functions,
  tables: readonly string[],
): Promise<Resynced> {
  const request = { kind: 'resync', tables } as const;
  return runErrand(
    context,
    {
      request,
      mayDelegate: true,
      adopted: tables,
      execute: async (session) => resync(await TopicFollower.open(session, functions), tables),
    },
    (result: Resynced) => result,
  );
}

/** For the running service. */
export async function execute(follower: TopicFollower, request: TopicRequest): Promise<unknown> {
  const { session } = follower;
  switch (request.kind) {
    case 'sync':
      return follower.catchUp(session.context.origin.tables).then(() => null);
    case 'compact':
      return compactAsked(session, request);
    case 'resync':
      // A running service knows only of the files that it wrote itself.
      await session.lake.open(request.tables);
      session.catalog?.reconcile();
      return resync(follower, request.tables);
  }
}

async function resync(follower: TopicFollower, asked: readonly string[]): Promise<Resynced> {
  const { context, writer } = follower.session;
  const tables = asked.filter((name) => context.origin.tables.includes(name));
  await follower.start({ rebuild: [], resync: tables });
  await follower.catchUp(tables);
  return Object.fromEntries(tables.map((name) => [name, { rows: rowsOf(writer.progress, name) ?? 0 }]));
}
