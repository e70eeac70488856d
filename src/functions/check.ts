import type { Host } from '../host.js';
import type { Findings } from '../setup/findings.js';
import { Caller } from './caller.js';

/** A program does not say when it is ready, so it passes by staying up. */
const PROGRAM_MS = 1000;
/** What a program prints is in the finding, if it matters. */
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** Loads each module and starts each program. It calls none, since a call may have effects. */
export async function checkFunctions({ config, stop }: Host, findings: Findings): Promise<void> {
  if (config.functions.length === 0) return;
  stop.throwIfAborted();
  const callers = config.functions.map((it) => new Caller(it, SILENT));
  const close = (): Promise<unknown> => Promise.all(callers.map((caller) => caller.close()));
  const onStop = (): void => void close();
  stop.addEventListener('abort', onStop);
  try {
    const probes = callers.map((caller) => caller.probe('module' in caller.config.program ? 0 : PROGRAM_MS));
    await Promise.allSettled(probes);
    stop.throwIfAborted();
    for (const probe of probes) await findings.attempt('functions', () => probe);
  } finally {
    stop.removeEventListener('abort', onStop);
    await close();
  }
  findings.pass('functions', `${config.functions.map(({ name }) => name).join(', ')} can be started.`);
}
