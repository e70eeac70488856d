/** The border with the caller's code: its failures stay out. */
import type { Log } from '../log.js';

/** Calls code that may throw, or give a promise that rejects. It does not wait for that promise. */
export function callSafely(call: () => unknown, onFailure: (error: unknown) => void = () => undefined): void {
  new Promise((resolve) => resolve(call())).catch(onFailure).catch(() => undefined);
}

export function guardLog(log: Log | undefined): Log {
  const at = (level: keyof Log) => (fields: object, message: string) => callSafely(() => log?.[level](fields, message));
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
