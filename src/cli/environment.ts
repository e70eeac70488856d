import { setMaxListeners } from 'node:events';
import { destination, pino } from 'pino';
import { loadConfig } from '../config/load.js';
import { LakejoinError } from '../errors.js';
import type { Log } from '../log.js';
import { type Context, createContext } from '../pipeline/context.js';
import { openStore } from '../storage/open.js';

export { chooseTables } from '../config/tables.js';

export interface GlobalOptions {
  readonly config: string;
  /** Only some commands take it. */
  readonly json?: boolean;
}

/** Prints a command's result, as JSON if that was asked for. */
export function print<Result>({ json }: GlobalOptions, result: Result, describe: (result: Result) => string): void {
  console.log(json ? JSON.stringify(result) : describe(result));
}

/** Gives a command its config, storage and log. The first SIGINT or SIGTERM asks it to stop, and a second ends it. */
export async function withContext(options: GlobalOptions, work: (context: Context) => Promise<void>): Promise<void> {
  const stopping = new AbortController();
  const signals = ['SIGINT', 'SIGTERM'] as const;
  const stop = (): void => {
    for (const signal of signals) process.off(signal, stop);
    stopping.abort(new LakejoinError('fatal', 'It was interrupted.', 'Run it again: nothing is lost.'));
  };
  setMaxListeners(0, stopping.signal);
  for (const signal of signals) process.on(signal, stop);
  const config = await loadConfig(options.config);
  const [store, log] = await Promise.all([openStore(config.storage), createLog()]);
  await work(createContext(config, store, log, stopping.signal)).finally(() => store.close());
}

/** For people on a terminal, and JSON lines otherwise. */
async function createLog(): Promise<Log> {
  const stream = process.stderr.isTTY
    ? (await import('pino-pretty')).build({ destination: 2, sync: true, singleLine: true })
    : destination({ dest: 2, sync: true });
  const formatters = { level: (level: string) => ({ level }) };
  const log: Log = pino({ base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, stream);
  return log;
}
