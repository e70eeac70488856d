import { refuse } from '../refusal.js';
import {
  BIGINT,
  decimal,
  digitsOf,
  DOUBLE,
  duckdbType,
  isExact,
  isNested,
  isNumber,
  MOST_DIGITS,
  STRING,
  timestamp,
  type Type,
  typeName,
  type TypeOf,
} from '../types.js';
import { bounded, fieldOf, loose, operand, plainCast, requireUtc, rowOf, type Site, type Value } from './value.js';

type Conversion = (value: Value, to: Type, site: Site) => Value;

export const OVERFLOW = 'An integer that overflows is an error, where Flink wraps it around or caps it.';
export const BEFORE_1970 =
  "For a TIMESTAMP before 1970, Flink's parts and casts can be a day or a second late. lakejoin's are not.";

/** Flink's CAST. Rows are matched by position. */
export function convert(value: Value, to: Type, site: Site): Value {
  return convertNested(value, to, site, convertLeaf);
}

/** A function's result takes the type that its first use asks for. */
export function settled(value: Value, wanted?: Type): Value {
  if (value.type.kind !== 'result') return value;
  const returns = (value.type.of.returns ??= wanted);
  return returns ? { ...value, type: returns } : value;
}

export function convertNested(given: Value, to: Type, site: Site, leaf: Conversion, depth = 1): Value {
  const value = settled(given, to);
  const from = value.type;
  const inner = (part: Value, type: Type): Value => bounded(convertNested(part, type, site, leaf, depth + 1), site.at);
  const item = `_item${depth}`;
  if (from.kind === 'null') return to.kind === 'null' ? value : plainCast('null', to);
  if (from.kind === 'row' && to.kind === 'row') {
    if (from.fields.length !== to.fields.length) {
      refuse(site.at, `A ROW of ${from.fields.length} fields is given for one of ${to.fields.length}.`);
    }
    const parts = to.fields.map(({ type }, index) => inner(fieldOf(value, index), type));
    const row = rowOf(
      to.fields.map(({ name }) => name),
      parts,
    );
    if (value.parts && !value.presence) return row;
    const isSame = to.fields.every(
      ({ name }, index) => name === from.fields[index]!.name && parts[index]!.sql === fieldOf(value, index).sql,
    );
    if (isSame) return { ...value, type: to };
    const presence = value.presence ?? `${operand(value)} is not null`;
    return { sql: `case when ${presence} then ${row.sql} end`, type: to, parts, presence };
  }
  if (from.kind === 'array' && to.kind === 'array') {
    if (value.parts) return arrayOf(value.parts.map((part) => inner(part, to.item)));
    const { sql } = inner({ sql: item, type: from.item }, to.item);
    return sql === item
      ? { ...value, type: to }
      : { sql: `list_transform(${value.sql}, lambda ${item}: ${sql})`, type: to };
  }
  if (from.kind === 'map' && to.kind === 'map') {
    const key = inner({ sql: `${item}."key"`, type: from.key }, to.key).sql;
    const entry = inner({ sql: `${item}."value"`, type: from.item }, to.item).sql;
    if (key === `${item}."key"` && entry === `${item}."value"`) return { ...value, type: to };
    const entries = `list_transform(map_entries(${value.sql}), lambda ${item}: {'key': ${key}, 'value': ${entry}})`;
    return { sql: `map_from_entries(${entries})`, type: to };
  }
  return isNested(from) || isNested(to) ? refuseCast(value, to, site) : leaf(value, to, site);
}

export function arrayOf(parts: readonly Value[]): Value {
  return { sql: `[${parts.map((it) => it.sql).join(', ')}]`, type: { kind: 'array', item: parts[0]!.type }, parts };
}

function refuseCast({ type }: Value, to: Type, { at }: Site): never {
  refuse(at, `A cast of ${typeName(type)} to ${typeName(to)} is not translated.`);
}

export function convertLeaf(value: Value, to: Type, site: Site, cast = 'cast'): Value {
  const from = value.type;
  if (to.kind === 'string') return toText(value, to, site);
  if (from.kind === 'timestamp' && to.kind === 'timestamp') return toTimestamp(value, from, to, site);
  if (duckdbType(from) === duckdbType(to)) return value;
  if (from.kind === 'string') return fromText(value, to, site, cast);
  if (isNumber(from) && isNumber(to)) return toNumber(value, to, site);
  if (from.kind === 'timestamp' && to.kind === 'date') {
    if (from.isInstant) requireUtc(site, 'The date of a TIMESTAMP_LTZ');
    else site.note(BEFORE_1970);
  } else if (from.kind === 'date' && to.kind === 'timestamp') {
    if (to.isInstant) requireUtc(site, 'A cast to TIMESTAMP_LTZ');
  } else if (!(from.kind === 'boolean' && isNumber(to)) && !(from.kind === 'integer' && to.kind === 'boolean')) {
    refuseCast(value, to, site);
  }
  return plainCast(value.sql, to);
}

function toNumber(value: Value, to: Type, site: Site): Value {
  const { sql, type: from } = value;
  if (to.kind === 'integer') {
    if (from.kind !== 'integer' || from.bytes > to.bytes) site.note(OVERFLOW);
    return plainCast(from.kind === 'integer' ? sql : `trunc(${sql})`, to);
  }
  if (to.kind !== 'decimal') {
    // DuckDB divides a long decimal by its power of ten, which can miss the nearest double.
    const isLong = from.kind === 'decimal' && from.precision > 15 && from.scale > 0;
    return plainCast(isLong ? `cast(${sql} as varchar)` : sql, to);
  }
  // Flink rounds the shortest digits of a double, and gives null for what does not fit.
  if (!isExact(from)) return plainCast(`cast(${convertLeaf(value, DOUBLE, site).sql} as varchar)`, to, 'try_cast');
  const { precision, scale } = digitsOf(from);
  return plainCast(sql, to, scale <= to.scale && precision - scale <= to.precision - to.scale ? 'cast' : 'try_cast');
}

function toTimestamp(value: Value, from: TypeOf<'timestamp'>, to: TypeOf<'timestamp'>, site: Site): Value {
  if (from.isInstant !== to.isInstant) requireUtc(site, 'A cast between TIMESTAMP and TIMESTAMP_LTZ');
  const cast = from.isInstant === to.isInstant ? { ...value, type: to } : plainCast(value.sql, to);
  if (to.precision >= Math.min(from.precision, 6)) return cast;
  if (to.precision < 3) site.note(BEFORE_1970);
  return truncated(cast.sql, to);
}

export function truncated(sql: string, type: TypeOf<'timestamp'>): Value {
  const { precision } = type;
  if (precision >= 6) return { sql, type };
  if (precision % 3 === 0) return { sql: `date_trunc('${precision ? 'millisecond' : 'second'}', ${sql})`, type };
  return { sql: `time_bucket(interval ${10 ** (6 - precision)} microseconds, ${sql})`, type };
}

/** DuckDB reads more spellings than Flink, and rounds where Flink truncates. So it gets only what Flink would take. */
const SPELLINGS: Partial<Record<Type['kind'], string>> = {
  integer: String.raw`^\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*$`,
  decimal: String.raw`^\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*$`,
  double: String.raw`^\s*([+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|NaN|Infinity))[dDfF]?\s*$`,
  date: String.raw`^(\d{4}-\d\d?-\d\d?)(?: .*)?$`,
  timestamp: String.raw`^(\d{4}-\d\d?-\d\d?(?: \d\d?:\d\d?:\d\d?(?:\.\d{1,6})?)?)(?:\d{0,3})$`,
};

function fromText(value: Value, to: Type, site: Site, cast: string): Value {
  if (to.kind === 'bytes') return { sql: `encode(${value.sql})`, type: to };
  if (to.kind === 'boolean') return plainCast(value.sql, to, cast);
  const spelling = SPELLINGS[to.kind === 'float' ? 'double' : to.kind] ?? refuseCast(value, to, site);
  const isPlain = value.constant !== undefined && new RegExp(spelling).exec(value.constant)?.[1] === value.constant;
  const sql = isPlain ? value.sql : `regexp_extract(${value.sql}, '${spelling}', 1)`;
  if (to.kind === 'integer') return plainCast(`trunc(${cast}(${sql} as decimal(38,18)))`, to, cast);
  if (to.kind !== 'timestamp') return plainCast(sql, to, cast);
  return toTimestamp(plainCast(sql, timestamp(6), cast), timestamp(6), to, site);
}

function toText(value: Value, to: TypeOf<'string'>, site: Site): Value {
  const from = value.type;
  const spelled = from.kind === 'string' ? value : spell(value, site);
  const { length, isPadded } = to;
  const own = from.kind === 'string' ? from : undefined;
  if (length === undefined) return { ...spelled, type: to };
  if (isPadded ? own?.isPadded && own.length === length : (own?.length ?? Infinity) <= length)
    return { ...spelled, type: to };
  return { sql: isPadded ? `rpad(${spelled.sql}, ${length}, ' ')` : `left(${spelled.sql}, ${length})`, type: to };
}

function spell(value: Value, site: Site): Value {
  const { sql, type } = value;
  const plain = plainCast(sql, STRING);
  switch (type.kind) {
    case 'integer':
    case 'date':
      return plain;
    case 'decimal':
      // Without room for it, DuckDB leaves out the zero before the point.
      if (type.precision > type.scale) return plain;
      return { sql: `regexp_replace(${plain.sql}, '^(-?)\\.', '\\10.')`, type: STRING };
    case 'boolean':
      return { sql: `upper(${plain.sql})`, type: STRING };
    case 'float':
    case 'double':
      return spellAsJava(value);
    case 'timestamp': {
      if (type.isInstant) requireUtc(site, 'The text of a TIMESTAMP_LTZ');
      const { precision } = type;
      const format = `strftime(${sql}, '%Y-%m-%d %H:%M:%S${precision === 0 ? '' : precision === 3 ? '.%g' : '.%f'}')`;
      return { sql: [0, 3, 6].includes(precision) ? format : `rpad(${format}, ${20 + precision}, '0')`, type: STRING };
    }
    default:
      refuseCast(value, STRING, site);
  }
}

/** Both print the shortest digits, but Java has `1.0E7` and `1.0E-4` where DuckDB has `10000000.0` and `0.0001`. */
function spellAsJava(value: Value): Value {
  const [number, plain] = [operand(value), `cast(${value.sql} as varchar)`];
  const size = `cast(abs(${value.sql}) as varchar)`;
  const digits = `rpad(trim(replace(split_part(${size}, 'e', 1), '.', ''), '0'), 18, '0')`;
  const mantissa = `regexp_replace(${digits}, '^(.)(.+?)0*$', '\\1.\\2E')`;
  const exponent = `coalesce(try_cast(split_part(${size}, 'e', 2) as integer), if(abs(${value.sql}) < 1, -4, strpos(${size}, '.') - 2))`;
  const sql = `case
  when ${number} = 0 or abs(${value.sql}) >= 0.001 and abs(${value.sql}) < 1e7 then ${plain}
  when isnan(${value.sql}) then 'NaN'
  when isinf(${value.sql}) then replace(${plain}, 'inf', 'Infinity')
  else if(${number} < 0, '-', '')
    || ${mantissa}
    || ${exponent}
end`;
  return loose(sql, STRING);
}

/** Gives values the type that Flink finds for the branches of a CASE or a UNION. */
export function unify(given: readonly Value[], site: Site): Value[] {
  const values = given.map((value) => settled(value));
  const known = values.map(({ type }) => type).filter(({ kind }) => kind !== 'null' && kind !== 'result');
  if (known.length === 0) return values.map((value) => requireKnown(value, site));
  const type = known.reduce((a, b) => commonType(a, b, site));
  return values.map((value) => convert(settled(value, roomyType(type)), type, site));
}

/** A constant beside a function's result tells its kind, but not its size. */
export function roomyType(type: Type): Type {
  return type.kind === 'integer' ? BIGINT : type.kind === 'string' ? STRING : type;
}

export function requireKnown(given: Value, { at }: Site): Value {
  const value = settled(given);
  if (value.type.kind !== 'result') return value;
  refuse(at, `The type of the result of ${value.type.of.name} cannot be inferred here. Put a CAST around the call.`);
}

function commonType(a: Type, b: Type, site: Site): Type {
  if (a.kind === 'null' || b.kind === 'null') return a.kind === 'null' ? b : a;
  if (a.kind === 'string' && b.kind === 'string')
    return a.length === b.length && a.isPadded === b.isPadded ? a : STRING;
  if (a.kind === 'timestamp' && b.kind === 'timestamp' && a.isInstant === b.isInstant)
    return a.precision > b.precision ? a : b;
  if (a.kind === 'integer' && b.kind === 'integer') return a.bytes > b.bytes ? a : b;
  if (isExact(a) && isExact(b)) {
    const [x, y] = [digitsOf(a), digitsOf(b)];
    const whole = Math.max(x.precision - x.scale, y.precision - y.scale);
    const scale = Math.min(Math.max(x.scale, y.scale), MOST_DIGITS - whole);
    return decimal(whole + scale, scale);
  }
  if (a.kind === 'array' && b.kind === 'array') return { ...a, item: commonType(a.item, b.item, site) };
  if (a.kind === 'map' && b.kind === 'map') return { ...a, item: commonType(a.item, b.item, site) };
  if (a.kind === 'row' && b.kind === 'row' && a.fields.length === b.fields.length) {
    return {
      ...a,
      fields: a.fields.map((it, index) => ({ ...it, type: commonType(it.type, b.fields[index]!.type, site) })),
    };
  }
  if (a.kind === b.kind && duckdbType(a) === duckdbType(b)) return a;
  if ((a.kind === 'double' && isExact(b)) || (b.kind === 'double' && isExact(a))) return DOUBLE;
  refuse(site.at, `A mix of ${typeName(a)} and ${typeName(b)} is not translated. Cast one to the other.`);
}
