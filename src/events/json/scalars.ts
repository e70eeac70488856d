/** The values that need a close look. DuckDB's own casts would round them, or guess. */
import { isQuotedNumber, type Shape } from '../types/shape.js';

const NUMBER = /^(-?)(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const MAX_INTEGER_DIGITS = 39;
const NOT_FINITE = ['NaN', 'Infinity', '-Infinity'];
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const DATE = /^(\d{4})-(\d\d)-(\d\d)$/;
const TIME = /^((?:[01]\d|2[0-3]):[0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,18}))?)?$/;
const TIMESTAMP = /^(.{10})(?:[T ]([\d:.,]+)(?:Z|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$/i;
const MICROSECOND_DIGITS = 6;
/** What 64 bits of nanoseconds can hold, in whole days. */
const NANOSECOND_RANGE = ['1677-09-23', '2262-04-11'] as const;

/** JSON from which DuckDB reads exactly this number, or undefined if the type cannot hold it. */
export function fitNumber(shape: Shape, text: string): string | undefined {
  if (shape.kind === 'double' || shape.kind === 'float') return fitsFloating(shape.kind, text) ? text : undefined;
  if (shape.kind === 'decimal') {
    const plain = plainDigits(text, shape.whole, shape.scale);
    return plain && `"${plain}"`;
  }
  if (shape.kind !== 'integer') return undefined;
  const plain = plainDigits(text, MAX_INTEGER_DIGITS, 0);
  if (plain === undefined || BigInt(plain) < shape.min || BigInt(plain) > shape.max) return undefined;
  return isQuotedNumber(shape) ? `"${plain}"` : plain;
}

/** As `fitNumber`, for the content of a string. */
export function fitString(shape: Shape, text: string): string | undefined {
  if (shape.kind === 'decimal') return fitNumber(shape, text);
  const fitted = fitText(shape, text);
  return fitted === undefined ? undefined : JSON.stringify(fitted);
}

export function fitsKey(shape: Shape, key: string): boolean {
  return shape.kind === 'text' || fitNumber(shape, key)?.replaceAll('"', '') === key;
}

function fitText(shape: Shape, text: string): string | undefined {
  if (shape.kind === 'timestamp') return utcTimestamp(text, shape.scale);
  if (shape.kind === 'time') return plainTime(text, MICROSECOND_DIGITS);
  const fits =
    ((shape.kind === 'double' || shape.kind === 'float') && NOT_FINITE.includes(text)) ||
    (shape.kind === 'enum' && shape.values.includes(text)) ||
    (shape.kind === 'uuid' && UUID.test(text)) ||
    (shape.kind === 'date' && isDate(text));
  return fits ? text : undefined;
}

/** A fraction becomes the nearest value, as in every program that reads JSON. An integer must keep its digits. */
function fitsFloating(kind: 'double' | 'float', text: string): boolean {
  const value = kind === 'float' ? Math.fround(Number(text)) : Number(text);
  if (!Number.isFinite(value)) return false;
  if (value === 0) return !/^[^eE]*[1-9]/.test(text);
  if (!/^-?\d+$/.test(text) || BigInt(value) === BigInt(text)) return true;
  // The shortest digits of a large double, padded with zeros, name that double.
  return kind === 'double' && plainDigits(String(value), Infinity, 0) === text;
}

/** The number without an exponent, if it has at most so many digits before and after the point. */
function plainDigits(text: string, maxWhole: number, maxScale: number): string | undefined {
  const [, sign, whole, fraction = '', exponent = '0'] = NUMBER.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const all = whole + fraction;
  const first = all.search(/[1-9]/);
  if (first < 0) return '0';
  let last = all.length;
  while (all[last - 1] === '0') last--;
  const digits = all.slice(first, last);
  const point = whole.length - first + Number(exponent);
  if (point > maxWhole || digits.length - point > maxScale) return undefined;
  if (point >= digits.length) return sign + digits.padEnd(point, '0');
  return point > 0
    ? `${sign}${digits.slice(0, point)}.${digits.slice(point)}`
    : `${sign}0.${'0'.repeat(-point)}${digits}`;
}

function isDate(text: string): boolean {
  const parts = DATE.exec(text);
  if (!parts) return false;
  const [year, month, day] = [Number(parts[1]), Number(parts[2]), Number(parts[3])];
  const isLeap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  const days = month === 2 ? (isLeap ? 29 : 28) : [4, 6, 9, 11].includes(month) ? 30 : 31;
  return year >= 1 && month >= 1 && month <= 12 && day >= 1 && day <= days;
}

function plainTime(text: string, scale: number): string | undefined {
  const [, minutes, seconds = '00', fraction = ''] = TIME.exec(text) ?? [];
  if (minutes === undefined || /[1-9]/.test(fraction.slice(scale))) return undefined;
  return `${minutes}:${seconds}${fraction && scale > 0 ? `.${fraction.slice(0, scale)}` : ''}`;
}

function utcTimestamp(text: string, scale: number): string | undefined {
  const [, date = '', clock = '00:00', sign, hours, minutes = '00'] = TIMESTAMP.exec(text) ?? [];
  const time = plainTime(clock, scale);
  if (time === undefined || !isDate(date)) return undefined;
  let utc = `${date}T${time}`;
  if (sign) {
    const shifted = new Date(`${utc.slice(0, 19)}${sign}${hours}:${minutes}`).toISOString();
    if (!isDate(shifted.slice(0, 10))) return undefined;
    utc = shifted.slice(0, 19) + utc.slice(19);
  }
  return scale <= MICROSECOND_DIGITS || (utc >= NANOSECOND_RANGE[0] && utc < NANOSECOND_RANGE[1]) ? utc : undefined;
}
