import type { Config } from '../config/config.js';
import { storageOf } from '../config/tables.js';
import { Database } from '../duckdb/database.js';
import { MissingFile } from '../hudi/damage.js';
import { openScratchFolder } from '../scratch.js';
import { openStore } from '../storage/open.js';
import type { Store } from '../storage/store.js';
import { explainFailure } from './failures.js';
import { type Encoder, type Format, loadEncoder } from './formats/index.js';
import { interruptOnAbort } from './interrupt.js';
import { hideMetaColumns, metaColumnsIn } from './meta-columns.js';
import { writeAll } from './output.js';
import { planReads } from './pruning/slices.js';
import { parseStatement } from './statement.js';
import { openTables } from './tables.js';
import { parsePeriod, type Period } from './times.js';
import { LakeViews, READ_ATTEMPTS } from './views.js';

export interface ReadOptions {
  readonly asOf?: string | undefined;
  readonly since?: string | undefined;
  readonly readOptimized?: boolean | undefined;
  /** Ends the query, which then throws the signal's reason. */
  readonly signal?: AbortSignal | undefined;
}

export interface QueryOptions extends ReadOptions {
  readonly format: Format;
}

interface Request<Piece> extends Pick<ReadOptions, 'readOptimized' | 'signal'> {
  readonly config: Config;
  readonly store: Store;
  readonly sql: string;
  readonly period: Period;
  readonly encode: Encoder<Piece>;
}

/** Writes the result of one SELECT over the lake to `out`, and leaves it open. Ends quietly if its reader has gone. */
export async function runQuery(
  config: Config,
  sql: string,
  options: QueryOptions,
  out: NodeJS.WritableStream,
): Promise<void> {
  const encode = await loadEncoder(options.format, 'isTTY' in out && out.isTTY === true);
  await writeAll(streamQuery(config, sql, options, encode), out);
}

/** The result of one SELECT over the lake, made as it is asked for. It holds nothing before it starts or once it ends. */
export async function* streamQuery<Piece>(
  config: Config,
  sql: string,
  { asOf, since, readOptimized, signal }: ReadOptions,
  encode: Encoder<Piece>,
): AsyncGenerator<Piece, void> {
  const period = parsePeriod(asOf, since);
  const store = await openStore(storageOf(config));
  try {
    for (let attempt = 1; ; attempt++) {
      const scratch = openScratchFolder();
      try {
        return yield* answer({ config, store, sql, period, readOptimized, signal, encode }, scratch.path);
      } catch (error) {
        // Every file is fetched before the first piece is made, so none is given twice.
        if (!(error instanceof MissingFile) || attempt === READ_ATTEMPTS) throw error;
      } finally {
        scratch.remove();
      }
    }
  } finally {
    store.close();
  }
}

async function* answer<Piece>(request: Request<Piece>, scratch: string): AsyncGenerator<Piece, void> {
  const { config, store, period, readOptimized, signal } = request;
  const db = await Database.open({ scratch, memoryBytes: config.memoryBytes });
  const metaColumns = metaColumnsIn(request.sql);
  const views = new LakeViews(db, { since: period.since, readOptimized, metaColumns });
  const stopWatching = interruptOnAbort(db, signal);
  try {
    signal?.throwIfAborted();
    const statement = await parseStatement(db, request.sql);
    const tables = await openTables(store, config, statement.tableNames, period);
    await views.declare(tables);
    const sql = await hideMetaColumns(db, statement, metaColumns);
    const columns = await db.describe(sql);
    const reads = await planReads(db, statement.tree, tables);
    // One transaction, so that pruning and the query read the same now().
    await db.run('begin');
    await views.fill(reads);
    for await (const piece of request.encode(db, { sql, columns })) {
      yield piece;
      signal?.throwIfAborted();
    }
    // An interrupted result may look like a complete one.
    signal?.throwIfAborted();
  } catch (error) {
    throw signal?.aborted ? signal.reason : await explainFailure(db, error, views.fetched);
  } finally {
    stopWatching();
    db.close();
  }
}
