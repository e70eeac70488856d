import { LakejoinError } from '../../errors.js';
import type { Interval } from '../attempt.js';

export interface Parameter {
  /** For one of the job's own, what its text looks like. */
  readonly type: 'integer' | 'decimal' | 'boolean' | 'date' | 'timestamp' | 'text';
  readonly text: string;
}

export const RESERVED_PARAMETERS = ['year', 'month', 'day', 'hour', 'interval_start', 'interval_end'];

const MOST_DIGITS = 38;

/** All that a query may name: the job's parameters, and those of the interval. */
export function parametersOf(params: Readonly<Record<string, string>>, interval: Interval): Map<string, Parameter> {
  const reserved = Object.keys(params).find((name) => RESERVED_PARAMETERS.includes(name));
  if (reserved) {
    const message = `The parameter $${reserved} cannot be set: the interval gives its value.`;
    throw new LakejoinError('config', message, 'Choose another name.', { summary: message });
  }
  const start = new Date(interval.start);
  const integer = (value: number): Parameter => ({ type: 'integer', text: String(value) });
  const timestamp = (ms: number): Parameter => ({ type: 'timestamp', text: new Date(ms).toISOString() });
  return new Map([
    ...Object.entries(params).map(([name, text]) => [name, { type: typeOf(text), text }] as const),
    ['year', integer(start.getUTCFullYear())],
    ['month', integer(start.getUTCMonth() + 1)],
    ['day', integer(start.getUTCDate())],
    ['hour', integer(start.getUTCHours())],
    ['interval_start', timestamp(interval.start)],
    ['interval_end', timestamp(interval.end)],
  ]);
}

/** Only a type that gives the text back: `007` is no number. */
function typeOf(text: string): Parameter['type'] {
  if (/^(?!-0(\.0+)?$)-?(0|[1-9]\d*)(\.\d+)?$/.test(text) && text.replace(/\D/g, '').length <= MOST_DIGITS) {
    return text.includes('.') ? 'decimal' : 'integer';
  }
  if (text === 'true' || text === 'false') return 'boolean';
  const isDate = /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);
  return isDate ? 'date' : 'text';
}
