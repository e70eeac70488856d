import { randomUUID } from 'node:crypto';

// Numbers that a double would change pass through the built-in JSON as marked strings. That is several times quicker
// than a parser in JavaScript, and treats a key `__proto__` as data.
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g');
const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const STRING_OR_NUMBER = new RegExp(String.raw`${STRING}|-?\d[\d.eE+-]*|NaN|-?Infinity`, 'g');
const STRING_OR_PUNCTUATION = new RegExp(String.raw`${STRING}|[{}[\],:]`, 'g');
const MAYBE_SPECIAL = /[:,[]\s*-?(?:\d{16}|NaN|Infinity)/;
const INTEGER = /^-?\d+$/;

/** Parses an array or object. Integers beyond 2^53 become bigints. DuckDB's bare NaN and Infinity are understood. */
export function parseExact(text: string): unknown {
  if (!MAYBE_SPECIAL.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_NUMBER, (token) => (isSpecial(token) ? `"${MARK}${token}"` : token));
  return JSON.parse(marked, (_key, value: unknown) => {
    if (typeof value !== 'string' || !value.startsWith(MARK)) return value;
    const token = value.slice(MARK.length);
    return INTEGER.test(token) ? BigInt(token) : Number(token);
  });
}

function isSpecial(token: string): boolean {
  return INTEGER.test(token) ? !Number.isSafeInteger(Number(token)) : /^-?[NI]/.test(token);
}

/** Also keeps what `JSON.stringify` would silently turn into `{}` or null. */
export function stringifyExact(root: unknown): string {
  let isMarked = false;
  const text = JSON.stringify(root ?? null, (_key, value: unknown): unknown => {
    if (typeof value === 'bigint') {
      isMarked = true;
      return MARK + value;
    }
    if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
    if (value instanceof Promise) throw new TypeError('The result holds a promise that was not awaited.');
    if (value instanceof Map) return Object.fromEntries(value);
    return value instanceof Set ? [...value] : value;
  }) as string | undefined;
  if (text === undefined) throw new TypeError(`The result is a ${typeof root}, which JSON cannot hold.`);
  return isMarked ? text.replace(MARKED, '$1') : text;
}

/** The text of one member of a valid JSON object, digit for digit. */
export function memberText(object: string, name: string): string | undefined {
  let [depth, start, previous, isWanted] = [0, 0, '', false];
  for (const { 0: token, index } of object.matchAll(STRING_OR_PUNCTUATION)) {
    if (depth === 1 && token === ':') [start, isWanted] = [index + 1, JSON.parse(previous) === name];
    else if (depth === 1 && isWanted && (token === ',' || token === '}')) return object.slice(start, index).trim();
    else if (token === '{' || token === '[') depth++;
    else if (token === '}' || token === ']') depth--;
    previous = token;
  }
  return undefined;
}
