import { setMaxListeners } from 'node:events';
import { loadConfig } from '../config/load.js';
import { storageOf } from '../config/tables.js';
import type { Duties } from '../duties.js';
import { LakejoinError } from '../errors.js';
import { type Context, createContext } from '../pipeline/context.js';
import { openStore } from '../storage/open.js';
import { createLog } from './log.js';

export { chooseIngested, chooseTables } from '../config/tables.js';

export interface GlobalOptions {
  readonly config: string;
  /** Only some commands take it. */
  readonly json?: boolean;
}

/** Prints a command's result, as JSON if that was asked for. */
export function print<Result>({ json }: GlobalOptions, result: Result, describe: (result: Result) => string): void {
  console.log(json ? JSON.stringify(result) : describe(result));
}

/** Aborts at the first SIGINT or SIGTERM. A second ends the process. */
export function stopSignal(): AbortSignal {
  const stopping = new AbortController();
  const signals = ['SIGINT', 'SIGTERM'] as const;
  const stop = (): void => {
    for (const signal of signals) process.off(signal, stop);
    stopping.abort(new LakejoinError('fatal', 'It was interrupted.', 'Run it again: nothing is lost.'));
  };
  setMaxListeners(0, stopping.signal);
  for (const signal of signals) process.on(signal, stop);
  return stopping.signal;
}

/** Gives a command its config, storage and log. */
export async function withContext(options: GlobalOptions, work: (context: Context) => Promise<void>): Promise<void> {
  const stop = stopSignal();
  const config = await loadConfig(options.config);
  const [store, log] = await Promise.all([openStore(storageOf(config)), createLog()]);
  await work(createContext(config, store, log, stop)).finally(() => store.close());
}

/** For the commands that cover all of a config, which may have no lake. */
export async function withAllDuties(options: GlobalOptions, work: (duties: Duties) => Promise<void>): Promise<void> {
  const stop = stopSignal();
  const config = await loadConfig(options.config);
  const [{ withDuties }, log] = await Promise.all([import('../duties.js'), createLog()]);
  await withDuties({ config, log, stop }, work);
}
