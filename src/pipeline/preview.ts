import { mapConcurrently } from '../concurrency.js';
import { HudiTable } from '../hudi/table.js';
import { type Evolution, evolutionOf } from '../sink/evolution.js';
import type { Context } from './context.js';
import { inspect } from './inspect.js';

/** What the next `run` will do with this config. */
export interface Preview {
  /** Why it will take a snapshot, if it will. It also does if the state folder is lost, which this cannot see. */
  readonly snapshotReason: string | undefined;
  /** A table without an evolution does not exist yet. */
  readonly tables: readonly { readonly name: string; readonly evolution: Evolution | undefined }[];
}

/** Checks the server, its tables and the queries, and compares them with the lake. It changes nothing. */
export function preview(context: Context): Promise<Preview> {
  return inspect(context, async (source, _, progress) => {
    const { outputs, layout } = source.blueprint;
    const tables = await mapConcurrently(outputs, async (output) => {
      const table = await HudiTable.open(context.store, output.definition.name);
      return { name: output.definition.name, evolution: table && evolutionOf(table, output) };
    });
    if (!progress) return { snapshotReason: 'this is the first load', tables };
    const isEdited = progress.layout !== layout || tables.some(({ evolution }) => !evolution);
    return {
      snapshotReason: (await source.gapSince(progress)) ?? (isEdited ? 'the tables have changed' : undefined),
      tables,
    };
  });
}
