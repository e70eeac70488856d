import { literal } from '../../duckdb/quote.js';
import { refuse } from '../refusal.js';
import { syntaxError, type Token } from '../syntax/tokens.js';
import { BIGINT, BOOLEAN, DATE, decimal, DOUBLE, INT, MOST_DIGITS, timestamp } from '../types.js';
import { INTERVAL_UNITS } from './time-functions.js';
import { plainCast, text, type Value } from './value.js';

export function constantOf(tokens: readonly Token[]): Value {
  const [first, second, third] = tokens as [Token, ...Token[]];
  if (first.word === 'INTERVAL')
    return interval(first, second, tokens.length === 3 ? third!.word.replace(/S$/, '') : '');
  if (first.word === '-' && second?.kind === 'number') return number(`-${second.text}`, first);
  if (second?.kind === 'string') return time(first, second.text);
  if (second) syntaxError(first);
  if (first.kind === 'string') return text(first.text);
  if (first.kind === 'number') return number(first.text, first);
  if (first.word === 'NULL') return { sql: 'null', type: { kind: 'null' } };
  return first.word === 'TRUE' || first.word === 'FALSE'
    ? { sql: first.word.toLowerCase(), type: BOOLEAN }
    : syntaxError(first);
}

export function number(constant: string, at: Token): Value {
  const [whole = '', fraction = ''] = constant.replace('-', '').split('.');
  const plain = { sql: constant, constant, isLoose: constant.startsWith('-') };
  if (/e/i.test(constant)) return { ...plain, type: DOUBLE };
  const digits = (whole.replace(/^0+/, '') || '0').length + fraction.length;
  if (digits > MOST_DIGITS) refuse(at, 'A number has more than 38 digits.');
  if (fraction) return { ...plain, type: decimal(digits, fraction.length) };
  const integer = BigInt(constant.replace('.', ''));
  const type =
    BigInt.asIntN(32, integer) === integer ? INT : BigInt.asIntN(64, integer) === integer ? BIGINT : decimal(digits, 0);
  // DuckDB reads the least integer of a type as one of the next.
  const isSame = type.kind === 'integer' && integer !== -(2n ** 31n) && integer !== -(2n ** 63n);
  return isSame ? { ...plain, sql: `${integer}`, type } : plainCast(`${integer}`, type);
}

function time(at: Token, spelled: string): Value {
  if (at.word === 'DATE' && /^\d{4}-\d\d-\d\d$/.test(spelled)) return { sql: `date ${literal(spelled)}`, type: DATE };
  const match = at.word === 'TIMESTAMP' && /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.(\d{1,6}))?$/.exec(spelled);
  if (!match) refuse(at, `This ${at.word} literal is not translated.`);
  return { sql: `timestamp ${literal(spelled)}`, type: timestamp(match[1]?.length ?? 0) };
}

function interval(at: Token, count: Token | undefined, unit: string): Value {
  if (!INTERVAL_UNITS.includes(unit) || !/^-?\d{1,9}$/.test(count!.text)) {
    refuse(at, `This INTERVAL is not translated. Give a whole number of one of ${INTERVAL_UNITS.join(', ')}.`);
  }
  return { sql: `interval '${count!.text}' ${unit.toLowerCase()}`, type: { kind: 'interval', unit } };
}
