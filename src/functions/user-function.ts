import type { FunctionConfig } from '../config/kafka-config.js';

/** The result as JSON, or why the last attempt failed. That may quote the user's program. */
export type Outcome = { readonly json: string } | { readonly failure: string };

export interface CallTotals {
  calls: number;
  retries: number;
  /** Calls whose last attempt failed. */
  failures: number;
  seconds: number;
  running: number;
}

export interface UserFunction {
  readonly config: FunctionConfig;
  readonly totals: Readonly<CallTotals>;
  /**
   * `args` is a JSON array. Calls start in the order in which they were made, `concurrency` at a time, and each has its
   * timeout and retries. It rejects only if the signal aborts, or if the program cannot be run at all.
   */
  call(args: string, signal: AbortSignal): Promise<Outcome>;
}
