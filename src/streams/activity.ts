import type { Standing } from '../host.js';

/** What one stream does in this process. Messages count once their transaction has committed. */
export interface StreamActivity extends Standing {
  read: number;
  written: number;
  deadLetters: number;
  /** Values that were left out, since the topic's schema does not declare their field. */
  undeclared: number;
  commits: number;
  /** The generations of the consumer group in which it has worked. */
  rebalances: number;
  /** Attempts that ended in an error. */
  failures: number;
  /** Its share of the topic. With none, its phase is `standby`. */
  partitions: readonly number[];
  /** The offsets of its share that are not committed yet. */
  lag: number;
  /** Unix milliseconds. */
  lastCommitAt?: number | undefined;
}

export function newStreamActivity(): StreamActivity {
  const totals = { read: 0, written: 0, deadLetters: 0, undeclared: 0, commits: 0, rebalances: 0, failures: 0 };
  return { phase: 'starting', ...totals, partitions: [], lag: 0 };
}
