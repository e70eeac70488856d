import { destination, pino } from 'pino';
import type { Log } from '../log.js';
import { oneLine } from '../text.js';

/** As wide as the time and the level. */
const INDENT = ' '.repeat('[12:00:00] WARN: '.length);

/** For people on a terminal, and JSON lines otherwise. */
export async function createLog(): Promise<Log> {
  const stream = process.stderr.isTTY
    ? (await import('pino-pretty')).build({
        destination: 2,
        sync: true,
        colorize: process.stderr.hasColors(),
        translateTime: 'SYS:HH:MM:ss',
        hideObject: true,
        messageFormat: (record, _key, _label, { colors }) => describeRecord(record, colors.gray),
      })
    : destination({ dest: 2, sync: true });
  const formatters = { level: (level: string) => ({ level }) };
  const log: Log = pino({ base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, stream);
  return log;
}

/** The message with its plain fields, then a line for the remedy and one for each table's counts. */
function describeRecord(
  { msg, remedy, tables, ...fields }: Record<string, unknown>,
  dim: (text: string) => string,
): string {
  const own = Object.entries(fields).filter(([name]) => name !== 'level' && name !== 'time');
  const counts = Object.entries(tables ?? {}).map(([table, it]) => `${table}: ${pairs(Object.entries(it as object))}`);
  const details = [...(typeof remedy === 'string' ? [remedy] : []), ...counts];
  const first = oneLine(String(msg)) + (own.length > 0 ? `  ${dim(oneLine(pairs(own)))}` : '');
  return [first, ...details.map((line) => INDENT + dim(oneLine(line)))].join('\n');
}

function pairs(fields: readonly [string, unknown][]): string {
  const shown = (value: unknown): string =>
    typeof value === 'number' ? value.toLocaleString('en-US') : JSON.stringify(value).replace(/^"(\S+)"$/, '$1');
  return fields.map(([name, value]) => `${name}=${shown(value)}`).join(' ');
}
