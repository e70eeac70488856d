import { MAX_DIGITS } from '../duckdb/decimals.js';
import { literal } from '../duckdb/quote.js';
import type { Decoding } from '../spool/changes.js';
import { unescapeSql } from '../spool/read.js';
import type { Equality } from '../sql/inputs.js';
import type { CatalogColumn, CatalogType } from './catalog.js';

/** How Postgres's text of a type becomes a DuckDB value. `parse` gives null for what it cannot keep exactly. */
interface Mapping {
  readonly type: string;
  readonly parse: (text: string) => string;
  readonly limits?: string;
  /** Its text may hold a backslash or a control character. */
  readonly isEscaped?: boolean;
}

export { MAX_DIGITS };

const VARIABLE_HEADER_BYTES = 4;

/** `read_csv` reads all their values as Postgres spells them. */
const NATIVE_TYPES: Readonly<Record<string, string>> = {
  bool: 'BOOLEAN',
  int2: 'SMALLINT',
  int4: 'INTEGER',
  int8: 'BIGINT',
  float4: 'FLOAT',
  float8: 'DOUBLE',
  uuid: 'UUID',
};

/** They arrive as text, and values that Postgres holds equal may differ in it, as 1.0 and 1.00 do. So may composites. */
const OPAQUE_TYPES = new Set(['jsonb', 'numrange', 'nummultirange', 'box', 'circle', 'line', 'lseg', 'path']);

const TEXT: Mapping = { type: 'VARCHAR', parse: (text) => text, isEscaped: true };
const LATE_TIMES = 'times after the year 294246';

const MAPPINGS: Readonly<Record<string, Mapping>> = {
  ...Object.fromEntries(Object.entries(NATIVE_TYPES).map(([name, type]) => [name, plainCast(type)])),
  time: plainCast('TIME'),
  bytea: { type: 'BLOB', parse: (text) => `unhex(substr(${text}, 3))`, isEscaped: true },
  date: { type: 'DATE', parse: (text) => `cast(${eraSql(text)} as date)` },
  timestamp: { type: 'TIMESTAMP', parse: timestampSql, limits: LATE_TIMES },
  timestamptz: {
    type: 'TIMESTAMPTZ',
    // A cast would consult the time zone database for every row.
    parse: (text) => `
      case when ends_with(${text}, 'infinity') then cast(${text} as timestamptz)
           else make_timestamptz(epoch_us(${timestampSql(text)})) end`,
    limits: LATE_TIMES,
  },
  interval: { type: 'INTERVAL', parse: intervalSql, limits: 'infinite intervals' },
};

/** `scale` serves a `numeric` that declares none. `override` is a DuckDB type that the user chose. */
export function decodingOf(
  { name, isBuiltIn, modifier, dimensions }: CatalogType,
  scale: number,
  override?: string,
): Decoding {
  const native = isBuiltIn && dimensions === 0 && !override && NATIVE_TYPES[name];
  if (native) return { type: native, spooledType: native };
  const scalar = !isBuiltIn ? TEXT : name === 'numeric' ? numericMapping(modifier, scale) : (MAPPINGS[name] ?? TEXT);
  const { type, parse, limits, isEscaped } = override
    ? overridden(override, scalar, dimensions > 0)
    : nested(scalar, dimensions);
  return { type, spooledType: 'VARCHAR', convert: (raw) => parse(isEscaped ? unescapeSql(raw) : raw), limits };
}

/** Whether its scale must be taken from its values. */
export function lacksScale({ name, isBuiltIn, modifier }: CatalogType): boolean {
  return isBuiltIn && name === 'numeric' && modifier < 0;
}

export function equalityOf({ type, isDeterministic }: CatalogColumn): Equality | undefined {
  const { name, modifier, dimensions, labels, isEnum } = type;
  if (!isDeterministic) return 'nondeterministic';
  const isComposite = !isEnum && Object.keys(labels).length > 0;
  if (OPAQUE_TYPES.has(name) || isComposite) return 'opaque';
  if (dimensions > 0) return name === 'bpchar' || name === 'citext' ? 'opaque' : undefined;
  if (name === 'bpchar') return `char(${modifier < 0 ? '' : modifier - VARIABLE_HEADER_BYTES})`;
  if (name === 'float4') return 'real';
  return name === 'citext' || name === 'varchar' ? name : undefined;
}

function plainCast(type: string): Mapping {
  return { type, parse: (text) => `cast(${text} as ${type})` };
}

function numericMapping(modifier: number, measuredScale: number): Mapping {
  if (modifier < 0) return decimal(MAX_DIGITS, measuredScale);
  const packed = modifier - VARIABLE_HEADER_BYTES;
  const precision = packed >> 16;
  // Eleven bits with a sign.
  const scale = ((packed & 0x7ff) ^ 1024) - 1024;
  const whole = Math.max(precision - scale, 0);
  const fraction = Math.max(scale, 0);
  if (whole + fraction <= MAX_DIGITS) return decimal(whole + fraction, fraction, () => '0');
  return decimal(MAX_DIGITS, Math.min(fraction, Math.max(MAX_DIGITS - whole, MAX_DIGITS / 2)));
}

/** `places` counts a value's digits after the point, because the cast would round them. */
function decimal(precision: number, scale: number, places = fractionDigitsSql): Mapping {
  const type = `DECIMAL(${precision},${scale})`;
  return {
    type,
    parse: (text) => `case when ${places(text)} <= ${scale} then try_cast(${text} as ${type}) end`,
    limits: `NaN, infinity, or more than ${precision - scale} digits before the point or ${scale} after it`,
  };
}

function fractionDigitsSql(text: string): string {
  return `strlen(rtrim(split_part(${text}, '.', 2), '0'))`;
}

/** Of a number that may have an exponent, as a float's text does. */
function placesSql(text: string): string {
  const part = (index: number): string => `split_part(lower(${text}), 'e', ${index})`;
  return `${fractionDigitsSql(part(1))} - coalesce(try_cast(${part(2)} as integer), 0)`;
}

function overridden(type: string, usual: Mapping, isArray: boolean): Mapping {
  if (isArray && type.endsWith('[]')) {
    const [element, ...brackets] = type.split('[');
    return nested(overridden(element!, usual, false), brackets.length);
  }
  if (type === 'VARCHAR') return TEXT;
  if (type === usual.type && !isArray) return usual;
  const digits = /^DECIMAL\((\d+),(\d+)\)$/.exec(type);
  if (digits) return decimal(Number(digits[1]), Number(digits[2]), placesSql);
  const parse = (text: string): string => `try_cast(${text} as ${type})`;
  if (type.endsWith('INT') || type.endsWith('INTEGER')) {
    return {
      type,
      parse: (text) => parse(decimal(MAX_DIGITS, 0, placesSql).parse(text)),
      limits: 'fractions, or numbers past its range',
    };
  }
  return { type, parse, limits: 'text that DuckDB cannot cast to it', isEscaped: true };
}

/** DuckDB wants the era right after the date. */
function eraSql(text: string): string {
  return `case when ends_with(${text}, ' BC') then regexp_replace(${text}, '^(\\S+)(.*) BC$', '\\1 (BC)\\2') else ${text} end`;
}

function timestampSql(text: string): string {
  return `try_cast(${eraSql(text)} as timestamp)`;
}

/** From ISO 8601, in which Postgres gives each field its own sign. DuckDB reads none of Postgres's styles in full. */
function intervalSql(text: string): string {
  const field = (pattern: string, type: string): string =>
    `coalesce(try_cast(regexp_extract(${text}, ${literal(pattern)}, 1) as ${type}), 0)`;
  const months = `${field('(-?\\d+)Y', 'integer')} * 12 + ${field('^[^T]*?(-?\\d+)M', 'integer')}`;
  const minutes = `${field('(-?\\d+)H', 'bigint')} * 60 + ${field('T.*?(-?\\d+)M', 'bigint')}`;
  const micros = `(${minutes}) * 60000000 + cast(${field('(-?[\\d.]+)S', 'decimal(18,6)')} * 1000000 as bigint)`;
  return `case when starts_with(${text}, 'P')
    then to_months(${months}) + to_days(${field('(-?\\d+)D', 'integer')}) + to_microseconds(${micros}) end`;
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;

function arrayPattern(dimensions: number): string {
  return dimensions === 1 ? `\\{(?:${QUOTED}|[^{}"])*\\}` : `\\{(?:${arrayPattern(dimensions - 1)}|,)*\\}`;
}

/** An array as nested lists. Postgres lets a value have other dimensions than its column declares, and other bounds. */
function nested(element: Mapping, dimensions: number): Mapping {
  if (dimensions === 0) return element;
  const inner = nested(element, dimensions - 1);
  const item = `_lj_item_${dimensions}`;
  const unquoted = String.raw`
    case when starts_with(${item}, '"') then regexp_replace(${item}[2:-2], '\\(.)', '\1', 'gs') else nullif(${item}, 'NULL') end`;
  const pattern = dimensions === 1 ? `${QUOTED}|[^,]+` : arrayPattern(dimensions - 1);
  const parse = (text: string): string => {
    const pieces = `regexp_extract_all(${text}[2:-2], ${literal(pattern)}, 0, 's')`;
    const items = dimensions === 1 ? `list_transform(${pieces}, lambda ${item}: ${unquoted})` : pieces;
    const values = `list_transform(${items}, lambda ${item}: ${inner.parse(item)})`;
    const isWhole = inner.limits ? ` and list_count(${values}) = list_count(${items})` : '';
    return `case when regexp_full_match(${text}, ${literal(arrayPattern(dimensions))}, 's')${isWhole} then ${values} end`;
  };
  const shape = `arrays that do not have ${dimensions} dimension${dimensions > 1 ? 's' : ''} or do not start at 1`;
  return {
    type: `${inner.type}[]`,
    parse: (text) => parse(`(${text})`),
    limits: element.limits ? `${shape}, or ${element.limits}` : shape,
    isEscaped: true,
  };
}
