import type { Host } from '../host.js';
import { Caller } from './caller.js';
import type { UserFunction } from './user-function.js';

export interface OpenFunctions {
  readonly functions: ReadonlyMap<string, UserFunction>;
  /** Rejects the calls that are left, and waits until every process has ended. */
  close(): Promise<void>;
}

/** Each function's process starts at its first call. */
export function openFunctions({ config, log }: Host): OpenFunctions {
  const callers = config.functions.map((it) => new Caller(it, log));
  return {
    functions: new Map(callers.map((caller) => [caller.config.name, caller])),
    close: async () => void (await Promise.all(callers.map((caller) => caller.close()))),
  };
}
