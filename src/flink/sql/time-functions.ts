import { literal } from '../../duckdb/quote.js';
import { BIGINT, DATE, INT, STRING, timestamp } from '../types.js';
import type { Builtin, Call } from './call.js';
import { BEFORE_1970, convert, convertLeaf } from './casts.js';
import { arithmetic } from './operators.js';
import { formatOf } from './patterns.js';
import { loose, operand, plainCast, requireUtc, type Value } from './value.js';

const SECONDS = new Map(Object.entries({ SECOND: 1, MINUTE: 60, HOUR: 3600, DAY: 86_400 }));
export const INTERVAL_UNITS = [...SECONDS.keys(), 'MONTH', 'YEAR'];

const PARTS = new Map(
  Object.entries({
    ...Object.fromEntries([...INTERVAL_UNITS, 'QUARTER', 'WEEK'].map((unit) => [unit, unit.toLowerCase()])),
    DOY: 'dayofyear',
    DOW: 'dayofweek',
  }),
);

function timeOf(call: Call, index: number): Value {
  const value = call.take(index, ({ kind }) => kind === 'date' || kind === 'timestamp');
  if (value.type.kind === 'timestamp' && value.type.isInstant) requireUtc(call.site, `${call.name} of a TIMESTAMP_LTZ`);
  return value;
}

function extract(call: Call, unit: string, index: number): Value {
  const time = timeOf(call, index);
  const sql = `${PARTS.get(unit) ?? call.refuse(`of ${unit}`)}(${time.sql})`;
  if (time.type.kind === 'timestamp') call.site.note(BEFORE_1970);
  return unit === 'DOW' ? loose(`${sql} + 1`, BIGINT) : { sql, type: BIGINT };
}

export function floorOfTime(call: Call): Value {
  const [time, unit] = [timeOf(call, 0), call.constantText(1)];
  if (call.name !== 'FLOOR' || !INTERVAL_UNITS.includes(unit)) call.refuse(`to ${unit}`);
  if (time.type.kind === 'timestamp' && !SECONDS.has(unit)) call.site.note(BEFORE_1970);
  return plainCast(`date_trunc('${unit.toLowerCase()}', ${time.sql})`, time.type);
}

function formatted(call: Call, sql: string, fallback?: string): Value {
  return { sql: `strftime(${sql}, ${literal(formatOf(call.constantText(1, fallback), call.site.at))})`, type: STRING };
}

function dateFormat(call: Call): Value {
  call.take(0, ({ kind }) => kind === 'timestamp');
  return formatted(call, timeOf(call, 0).sql);
}

function fromUnixtime(call: Call): Value {
  requireUtc(call.site, call.name);
  return formatted(
    call,
    `epoch_ms(${operand(convert(call.integer(0), BIGINT, call.site))} * 1000)`,
    'yyyy-MM-dd HH:mm:ss',
  );
}

function toTimestampLtz(call: Call): Value {
  const precision = call.constantInteger(1);
  if (precision !== 0 && precision !== 3) call.refuse('with a precision other than 0 or 3');
  const count = operand(convert(call.integer(0), BIGINT, call.site));
  return plainCast(`epoch_ms(${count}${precision === 0 ? ' * 1000' : ''})`, timestamp(3, true));
}

function timestampAdd(call: Call): Value {
  const unit = call.constantText(0);
  if (!INTERVAL_UNITS.includes(unit)) call.refuse(`of ${unit}`);
  const interval: Value = {
    sql: `interval (${call.integer(1).sql}) ${unit.toLowerCase()}`,
    type: { kind: 'interval', unit },
  };
  return arithmetic('+', timeOf(call, 2), interval, call.site);
}

function timestampDiff(call: Call): Value {
  const seconds = SECONDS.get(call.constantText(0)) ?? call.refuse(`in ${call.constantText(0)}`);
  return plainCast(`(epoch_ms(${timeOf(call, 2).sql}) - epoch_ms(${timeOf(call, 1).sql})) // ${seconds * 1000}`, INT);
}

const part = (unit: string): Builtin => [1, 1, (call) => extract(call, unit, 0)];

export const TIME_FUNCTIONS: Readonly<Record<string, Builtin>> = {
  ...Object.fromEntries(['YEAR', 'QUARTER', 'MONTH', 'WEEK', 'HOUR', 'MINUTE', 'SECOND'].map((it) => [it, part(it)])),
  DATE_FORMAT: [2, 2, dateFormat],
  DAYOFMONTH: part('DAY'),
  DAYOFWEEK: part('DOW'),
  DAYOFYEAR: part('DOY'),
  EXTRACT: [2, 2, (call) => extract(call, call.constantText(0), 1)],
  FROM_UNIXTIME: [1, 2, fromUnixtime],
  TIMESTAMPADD: [3, 3, timestampAdd],
  TIMESTAMPDIFF: [3, 3, timestampDiff],
  TO_DATE: [1, 1, (call) => convertLeaf(call.text(0), DATE, call.site, 'try_cast')],
  TO_TIMESTAMP: [1, 1, (call) => convertLeaf(call.text(0), timestamp(3), call.site, 'try_cast')],
  TO_TIMESTAMP_LTZ: [2, 2, toTimestampLtz],
};
