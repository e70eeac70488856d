import { refuse } from '../refusal.js';
import {
  DATE,
  decimal,
  digitsOf,
  DOUBLE,
  isExact,
  isNested,
  isNumber,
  MOST_DIGITS,
  timestamp,
  type Type,
  typeName,
  type TypeOf,
} from '../types.js';
import { convert, OVERFLOW, requireKnown, roomyType, settled } from './casts.js';
import { loose, operand, plainCast, requireUtc, type Site, type Value } from './value.js';

type Decimal = TypeOf<'decimal'>;

const LONG_DECIMALS =
  'A step of decimal arithmetic that needs more than 38 digits is an error, where Flink rounds or gives null.';
const LEAST_SCALE = 6;
/** DuckDB does not widen a result past this by itself. */
const SHORT_DIGITS = 18;
/** A product must fit in 38 digits before it is rounded, so more places would leave few before the point. */
const MOST_SCALE = 24;

export function arithmetic(sign: string, left: Value, right: Value, site: Site): Value {
  const [a, b] = [requireKnown(left, site), requireKnown(right, site)];
  const [x, y] = [a.type, b.type];
  if (y.kind === 'interval' && (sign === '+' || sign === '-')) return shifted(a, sign, b, site);
  if (isExact(x) && isExact(y)) {
    if (x.kind === 'integer' && y.kind === 'integer') {
      const type = x.bytes > y.bytes ? x : y;
      if (sign !== '/' && sign !== '%') site.note(OVERFLOW);
      const wide = (it: Value): string => operand(it.constant && type.bytes === 4 ? it : convert(it, type, site));
      if (sign === '%') return plainCast(`${wide(a)} % ${wide(b)}`, y);
      return loose(`${wide(a)} ${sign === '/' ? '//' : sign} ${wide(b)}`, type);
    }
    if (sign !== '%') return decimalArithmetic(sign, a, digitsOf(x), b, digitsOf(y), site);
  }
  const kinds = [x.kind, y.kind];
  // Flink's result for FLOAT with DOUBLE is a FLOAT, which it computes in two ways.
  if (!isNumber(x) || !isNumber(y) || sign === '%' || (kinds.includes('float') && kinds.includes('double'))) {
    refuse(site.at, `${typeName(x)} ${sign} ${typeName(y)} is not translated. Cast the operands.`);
  }
  const type: Type = kinds.includes('float') && !kinds.includes('decimal') ? { kind: 'float' } : DOUBLE;
  return loose(`${operand(convert(a, type, site))} ${sign} ${operand(convert(b, type, site))}`, type);
}

function decimalArithmetic(sign: string, a: Value, x: Decimal, b: Value, y: Decimal, site: Site): Value {
  if (sign === '/' || x.precision + y.precision >= MOST_DIGITS) site.note(LONG_DECIMALS);
  if (sign === '/') {
    const scale = Math.max(LEAST_SCALE, x.scale + y.precision + 1);
    return quotient(a, x.scale, b, y.scale, fitted(x.precision - x.scale + y.scale + scale, scale));
  }
  const scale = sign === '*' ? x.scale + y.scale : Math.max(x.scale, y.scale);
  const whole = Math.max(x.precision - x.scale, y.precision - y.scale);
  const precision = 1 + (sign === '*' ? x.precision + y.precision : whole + scale);
  const type = fitted(precision, scale);
  if (sign === '*' && precision > MOST_DIGITS && scale > MOST_SCALE) {
    refuse(
      site.at,
      `A product of decimals with more than ${MOST_SCALE} places together is not translated. Cast them to fewer.`,
    );
  }
  const first = precision > SHORT_DIGITS ? plainCast(a.sql, decimal(MOST_DIGITS, sign === '*' ? x.scale : scale)) : a;
  return plainCast(`${operand(first)} ${sign} ${operand(b)}`, type);
}

/** DuckDB divides decimals as doubles, so their digits are divided as integers. */
export function quotient(a: Value, aScale: number, b: Value, bScale: number, type: Decimal): Value {
  const scale = Math.max(type.scale + 1, aScale - bScale);
  const digits = `${unscaled(a, aScale)} * 1${'0'.repeat(scale + bScale - aScale)} // ${unscaled(b, bScale)}`;
  return plainCast(`cast(${digits} as decimal(38,0)) * 0.${'0'.repeat(scale - 1)}1`, type);
}

function unscaled({ sql }: Value, scale: number): string {
  return scale === 0 ? `cast(${sql} as hugeint)` : `cast(replace(cast(${sql} as varchar), '.', '') as hugeint)`;
}

/** Past 38 digits, Flink gives up those of the fraction first. */
function fitted(precision: number, scale: number): Decimal {
  if (precision <= MOST_DIGITS) return decimal(precision, scale);
  return decimal(MOST_DIGITS, Math.max(MOST_DIGITS - (precision - scale), Math.min(scale, LEAST_SCALE)));
}

function shifted(time: Value, sign: string, interval: Value, site: Site): Value {
  const [{ type }, { unit }] = [time, interval.type as TypeOf<'interval'>];
  const sql = `${operand(time)} ${sign} ${operand(interval)}`;
  const isCalendar = unit === 'YEAR' || unit === 'MONTH';
  if (type.kind === 'date' && (isCalendar || unit === 'DAY')) return plainCast(sql, DATE);
  if (type.kind !== 'timestamp') refuse(site.at, `${typeName(type)} ${sign} INTERVAL ${unit} is not translated.`);
  if (type.isInstant && isCalendar) requireUtc(site, 'Adding months to a TIMESTAMP_LTZ');
  return loose(sql, type);
}

/** Gives values the types in which DuckDB compares them as Flink does. */
export function comparable(given: readonly Value[], site: Site): Value[] {
  const known = given.map((it) => settled(it)).find(({ type }) => type.kind !== 'result' && type.kind !== 'null')?.type;
  const hint = known && (isNumber(known) && known.kind !== 'integer' ? DOUBLE : roomyType(known));
  const values = given.map((value) => requireKnown(settled(value, hint), site));
  const types = values.map(({ type }) => type).filter(({ kind }) => kind !== 'null');
  const to = (type: Type): Value[] => values.map((value) => convert(value, type, site));
  if (types.every(isExact)) return values;
  if (types.every(isNumber)) {
    site.note('NaN equals itself and is above every number. In Flink, every comparison with it is false.');
    return to(types.every(({ kind }) => kind === 'float' || kind === 'integer') ? { kind: 'float' } : DOUBLE);
  }
  const time = types.find(({ kind }) => kind === 'timestamp' || kind === 'date');
  const isTime = ({ type, constant }: Value): boolean =>
    type.kind === time?.kind || type.kind === 'null' || (type.kind === 'string' && constant !== undefined);
  if (time && values.every(isTime)) return to(time.kind === 'timestamp' ? timestamp(9, time.isInstant) : time);
  if (types.every(({ kind }) => kind === types[0]!.kind) && !isNested(types[0]!)) return values;
  refuse(site.at, `A comparison of ${types.slice(0, 2).map(typeName).join(' with ')} is not translated.`);
}
