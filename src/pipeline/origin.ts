import type { ReloadNeeded } from '../errors.js';
import type { LakeProgress } from './lake-progress.js';

/** How much of its source a table has. */
export interface Mark {
  readonly position: string;
  /** The time up to which the table is complete, in Unix microseconds. */
  readonly watermark: number;
}

/** The tables under one head, and what their writer must know of their kind of source. */
export interface Origin<Progress extends LakeProgress = LakeProgress> {
  /** Of the head and the state folder, and the tables' `lakejoin.owner`. */
  readonly name: string;
  readonly tables: readonly string[];
  /** What to do about a table of ours of which the head has no record. */
  readonly unrecorded: { readonly problem: string; readonly remedy: string };
  /** What a table's commit records and announces. */
  markOf(progress: Progress, table: string): Mark;
  /** The error that has the state discarded and made again. */
  reloadNeeded(reason: string): ReloadNeeded;
}
