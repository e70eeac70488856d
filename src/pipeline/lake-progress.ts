import type { FileGroupState } from '../sink/file-groups.js';

/** What a head records of its tables, whatever they are made from. Only optional fields can be added. */
export interface LakeProgress {
  /** Random. The state is valid only at this checkpoint or at its direct child. */
  readonly checkpoint: string;
  /** The source's time up to which all the tables are complete, in Unix microseconds. */
  readonly watermark: number;
  /** The highest ordering value written, in Unix microseconds. */
  readonly ordering: number;
  /** Changes with anything that makes an existing state unfit. */
  readonly layout: string;
  /** The last instant of each table that has been written under this head. */
  readonly instants: Readonly<Record<string, string>>;
  /** The rows in each table. It names its checkpoint, since version 0.1 carries it along without counting. */
  readonly rows?: { readonly checkpoint: string; readonly counts: Readonly<Record<string, number>> };
}

export function instantOf(progress: LakeProgress | null, table: string): string | undefined {
  return progress && Object.hasOwn(progress.instants, table) ? progress.instants[table] : undefined;
}

export function withRows<Progress extends LakeProgress>(
  progress: Progress,
  groups: Iterable<readonly [string, readonly FileGroupState[]]>,
): Progress {
  const counts = Array.from(groups, ([table, all]) => [table, all.reduce((sum, { rows }) => sum + rows, 0)] as const);
  return { ...progress, rows: { checkpoint: progress.checkpoint, counts: Object.fromEntries(counts) } };
}

export function rowsOf(progress: LakeProgress | null, table: string): number | undefined {
  const counts = progress?.rows?.checkpoint === progress?.checkpoint ? progress?.rows?.counts : undefined;
  return counts && Object.hasOwn(counts, table) ? counts[table] : undefined;
}
