/** The part of pino that the product uses. */
export type Log = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

/** Adds fields to every record. */
export function withFields(log: Log, added: object): Log {
  const at = (level: keyof Log) => (fields: object, message: string) => log[level]({ ...added, ...fields }, message);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
