/** For each Postgres type, its edge values and a source of random ones, all as text that Postgres reads. */
import fc from 'fast-check';

export interface Sample {
  /** In the lake, as DuckDB calls it. */
  readonly stored: string;
  readonly edges: readonly string[];
  readonly random: fc.Arbitrary<string>;
}

export const TYPE_DEFINITIONS = String.raw`
  create extension citext;
  create type mood as enum ('ok', '', 'NULL', 'a,"b"\ {c}');
  create type pair as (n int, t text)`;

const between = (min: number, max: number) => fc.integer({ min, max });
const pad = (value: number, width = 2) => String(value).padStart(width, '0');
const sample = (
  stored: string,
  edges: string[],
  random: fc.Arbitrary<unknown> = fc.constantFrom(...edges),
): Sample => ({
  stored,
  edges,
  random: random.map(String),
});

const AWKWARD_TEXTS = [
  ...['\ufeffmark', '', ' ', 'NULL', 'null', '\\N', '\\U', '\\.', '\\', '\\\\n', 'a\\', '"', "'", '{a,b}', '{', ','],
  ...['\t', '\n', '\r\n', '\b\f\v\x01\x7f', ' a ', 'é😀', '\u2028', '\uffff\u{10ffff}'],
];
const text = fc
  .array(fc.oneof(fc.constantFrom(...AWKWARD_TEXTS), fc.string({ unit: 'binary', maxLength: 3 })), { maxLength: 4 })
  .map((parts) => parts.join('').replaceAll('\0', ''));

function integer(bits: bigint, stored: string): Sample {
  const [min, max] = [-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n];
  return sample(stored, [min, max, 0].map(String), fc.bigInt({ min, max }));
}

function decimal(digits: number, scale: number, stored: string): Sample {
  const max = 10n ** BigInt(digits) - 1n;
  const scaled = (units: bigint) => `${units}e${-scale}`;
  return sample(stored, [max, -max, 0n, 1n, -1n].map(scaled), fc.bigInt({ min: -max, max }).map(scaled));
}

const FLOAT_EDGES = ['0', '-0', 'NaN', 'Infinity', '-Infinity', '0.1', '0.30000000000000004'];
const clock = fc
  .tuple(between(0, 23), between(0, 59), between(0, 59), between(0, 999_999))
  .map(([hour, minute, second, micros]) => `${pad(hour)}:${pad(minute)}:${pad(second)}.${pad(micros, 6)}`);
const dayUpTo = (year: number, time: fc.Arbitrary<string>) =>
  fc
    .tuple(fc.oneof(between(-4712, 3000), between(1, year)), between(1, 12), between(1, 28), time)
    .map(
      ([year, month, day, time]) =>
        `${pad(Math.abs(year) || 1, 4)}-${pad(month)}-${pad(day)} ${time}${year < 0 ? ' BC' : ''}`,
    );
const DAY_EDGES = [
  'infinity',
  '-infinity',
  '4714-11-24 BC',
  '0001-12-31 BC',
  '0005-02-29 BC',
  '0001-01-01',
  '1582-10-10',
  '10000-01-01',
];
const TIME_EDGES = [
  ...DAY_EDGES,
  '0044-03-15 12:00:00.000001 BC',
  '1969-12-31 23:59:59.999999',
  '294246-12-31 23:59:59.999999',
];
const interval = fc
  .tuple(fc.integer(), fc.integer(), between(-2e9, 2e9), between(0, 59), between(-999_999, 999_999))
  .map(
    ([months, days, hours, seconds, micros]) =>
      `${months} months ${days} days ${hours} hours ${seconds} seconds ${micros} microseconds`,
  );
const JSON_EDGES = [
  'null',
  '{"b": 1.10,  "a": [1e400], "b": 12345678901234567890}',
  String.raw`"\n\\\"\u00e9"`,
  '[\n]',
];
const json = fc.json({ maxDepth: 2 }).filter((value) => !value.includes('\\u0000'));

export const SAMPLES: Record<string, Sample> = {
  boolean: sample('BOOLEAN', ['true', 'false']),
  smallint: integer(16n, 'INTEGER'),
  integer: integer(32n, 'INTEGER'),
  bigint: integer(64n, 'BIGINT'),
  real: sample('FLOAT', [...FLOAT_EDGES, '1e-45', '3.4028235e38'], fc.float()),
  'double precision': sample('DOUBLE', [...FLOAT_EDGES, '5e-324', '1.7976931348623157e308'], fc.double()),
  'numeric(5,2)': decimal(5, 2, 'DECIMAL(19,2)'),
  'numeric(18,0)': decimal(18, 0, 'DECIMAL(19,0)'),
  'numeric(38,10)': decimal(38, 10, 'DECIMAL(38,10)'),
  'numeric(38,38)': decimal(38, 38, 'DECIMAL(38,38)'),
  'numeric(50,4)': decimal(38, 4, 'DECIMAL(38,4)'),
  numeric: decimal(38, 12, 'DECIMAL(38,12)'),
  text: sample('VARCHAR', AWKWARD_TEXTS, text),
  'varchar(40)': sample('VARCHAR', AWKWARD_TEXTS, text),
  'char(40)': sample('VARCHAR', AWKWARD_TEXTS, text),
  citext: sample('VARCHAR', ['MiXed'], text),
  uuid: sample('VARCHAR', ['0'.repeat(32), 'f'.repeat(32), '8'.padEnd(32, '0')], fc.uuid()),
  bytea: sample(
    'BLOB',
    ['\\x', '\\x00', '\\x5c4e', '\\xff0a'],
    fc.uint8Array().map((it) => `\\x${Buffer.from(it).toString('hex')}`),
  ),
  date: sample('DATE', [...DAY_EDGES, '5874897-12-31'], dayUpTo(5_874_897, fc.constant(''))),
  time: sample('VARCHAR', ['00:00', '24:00', '23:59:59.999999'], clock),
  timestamp: sample('TIMESTAMP WITH TIME ZONE', TIME_EDGES, dayUpTo(294_245, clock)),
  timestamptz: sample(
    'TIMESTAMP WITH TIME ZONE',
    TIME_EDGES.map((edge) => edge.replace(/(\d)( BC)?$/, edge.includes(':') ? '$1+00$2' : '$1 00:00+00$2')),
    dayUpTo(
      294_245,
      clock.map((time) => `${time}-03:30:15`),
    ),
  ),
  interval: sample(
    'VARCHAR',
    [
      ...['0', '-0.000001 seconds', '-1 month +1 day -00:00:00.5', '1 year -13 months', '36 hours', '1 day -24 hours'],
      ...['2147483647 months 2147483647 days', '-2147483648 months -2147483648 days'],
      ...['2147483647 hours 59 minutes', '-2147483647 hours -59.999999 seconds'],
    ],
    interval,
  ),
  json: sample('VARCHAR', JSON_EDGES, json),
  jsonb: sample('VARCHAR', JSON_EDGES, json),
  mood: sample('VARCHAR', ['ok', '', 'NULL', 'a,"b"\\ {c}']),
  pair: sample('VARCHAR', ['(1,"a ""b"" \\\\")', '(,)']),
  timetz: sample('VARCHAR', ['24:00+15:59', '01:02:03.5-00:00:01']),
  inet: sample('VARCHAR', ['192.0.2.1', '2001:db8::/32']),
  money: sample('VARCHAR', ['-92233720368547758.08', '1000']),
  varbit: sample('VARCHAR', ['', '0010']),
  tstzrange: sample('VARCHAR', ['empty', '[2020-01-01 00:00+02,)']),
  tsvector: sample('VARCHAR', ["'it''s':1 b"]),
  point: sample('VARCHAR', ['(0.1,-0)']),
  oid: sample('VARCHAR', ['4294967295']),
};
