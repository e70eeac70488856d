import { mapConcurrently } from '../concurrency.js';
import { HudiTable } from '../hudi/table.js';
import { type Evolution, evolutionOf } from '../sink/evolution.js';
import type { Store } from '../storage/store.js';
import type { Blueprint } from './blueprint.js';
import type { Progress } from './progress.js';

/** What the next `run` will do with this config. */
export interface Preview {
  /** Why it will take a snapshot, if it will. It also does if the state folder is lost, which this cannot see. */
  readonly snapshotReason: string | undefined;
  /** A table without an evolution does not exist yet. */
  readonly tables: readonly { readonly name: string; readonly evolution: Evolution | undefined }[];
}

/** Compares a blueprint with the lake. `gap` is why the stream cannot carry on, if it cannot. */
export async function preview(
  store: Store,
  { outputs, layout }: Blueprint,
  progress: Progress | null,
  gap: string | undefined,
): Promise<Preview> {
  const tables = await mapConcurrently(outputs, async (output) => {
    const table = await HudiTable.open(store, output.definition.name);
    return { name: output.definition.name, evolution: table && evolutionOf(table, output) };
  });
  if (!progress) return { snapshotReason: 'this is the first load', tables };
  const isEdited = progress.layout !== layout || tables.some(({ evolution }) => !evolution);
  return { snapshotReason: gap ?? (isEdited ? 'the tables have changed' : undefined), tables };
}
