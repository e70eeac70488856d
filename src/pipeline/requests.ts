import type { Context } from './context.js';
import { compactAsked, type CompactRequest, runErrand } from './errands.js';
import type { RowCounts } from './events.js';
import { forgetKeptRows } from './forget.js';
import { Ingestion, type Pin } from './ingestion.js';
import type { CompactionReport } from './maintenance.js';
import type { Progress } from './progress.js';
import type { Session } from './session.js';

/** What a command asks of the writer of the Postgres tables. */
export type Request =
  | { readonly kind: 'sync'; readonly rebuild: readonly string[] }
  | CompactRequest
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

export async function execute(
  session: Session<Progress>,
  ingestion: () => Promise<Ingestion>,
  request: Request,
): Promise<Results[keyof Results]> {
  switch (request.kind) {
    case 'sync':
      return catchUp(session, await ingestion(), request.rebuild).then(() => null);
    case 'compact':
      if (request.purge) await fetchDeletes(session, ingestion);
      return compactAsked(session, request);
    case 'resync':
      // A running service knows only of the files that it wrote itself.
      await session.lake.open(request.newSource ? session.context.origin.tables : []);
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
async function fetchDeletes(session: Session<Progress>, ingestion: () => Promise<Ingestion>): Promise<void> {
  const { ledger, writer, context } = session;
  if (ledger.layout) return catchUp(session, await ingestion(), []);
  if (!writer.progress) return;
  context.log.warn(
    { watermark: new Date(writer.progress.watermark / 1000), remedy: 'Run `lakejoin run --once`, and purge again.' },
    'This state folder cannot follow Postgres, so rows that were deleted after the watermark stay in the lake',
  );
}

/** See `runErrand`. */
export function perform<Asked extends Request, Used>(
  context: Context,
  request: Asked,
  use: (result: Results[Asked['kind']]) => Used | Promise<Used>,
): Promise<Used> {
  const newSource = request.kind === 'resync' && request.newSource;
  const errand = {
    request,
    mayDelegate: !newSource && !(request.kind === 'sync' && request.rebuild.length > 0),
    adopted: newSource ? context.origin.tables : [],
    execute: (session: Session<Progress>) => execute(session, () => Ingestion.open(session, newSource), request),
  };
  return runErrand(context, errand, use);
}
