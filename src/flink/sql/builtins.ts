/** The allowlist of Flink's functions. test/flink/judge/ has Flink's own answers for each. */
import { BIGINT, BOOLEAN, decimal, DOUBLE, INT, isExact, isNested, MOST_DIGITS, type Type } from '../types.js';
import type { Builtin, Call } from './call.js';
import { arrayOf, convert, OVERFLOW, unify } from './casts.js';
import { arithmetic, comparable, quotient } from './operators.js';
import { TEXT_FUNCTIONS } from './text-functions.js';
import { floorOfTime, TIME_FUNCTIONS } from './time-functions.js';
import { loose, operand, plainCast, rowOf, type Value } from './value.js';

const list = (values: readonly Value[]): string => values.map(({ sql }) => sql).join(', ');
const isPlain = (type: Type): boolean => !isNested(type);

function coalesce({ values, site }: Call): Value {
  const choices = unify(values, site);
  return { sql: `coalesce(${list(choices)})`, type: choices[0]!.type };
}

function choose(call: Call): Value {
  const condition = call.take(0, ({ kind }) => kind === 'boolean', BOOLEAN);
  const [yes, no] = unify(call.values.slice(1), call.site);
  return { sql: `case when ${condition.sql} then ${yes!.sql} else ${no!.sql} end`, type: yes!.type };
}

function nullIf(call: Call): Value {
  const [a, b] = comparable(call.values, call.site).map(operand);
  const { sql, type } = call.take(0, isPlain);
  return { sql: `case when ${a} = ${b} then null else ${sql} end`, type };
}

/** DuckDB's skip nulls. */
function extreme({ name, values, site }: Call): Value {
  const choices = unify(values, site);
  const known = choices.map((it) => `${operand(it)} is not null`).join(' and ');
  return { sql: `case when ${known} then ${name.toLowerCase()}(${list(choices)}) end`, type: choices[0]!.type };
}

function wholeNumber(call: Call): Value {
  if (call.values[1]) return floorOfTime(call);
  const value = call.number(0);
  if (value.type.kind === 'integer') return value;
  const type = value.type.kind === 'decimal' ? decimal(value.type.precision, 0) : value.type;
  return plainCast(`${call.name.toLowerCase()}(${value.sql})`, type);
}

function round(call: Call): Value {
  const [value, digits] = [call.take(0, (type) => isExact(type) || type.kind === 'double'), call.constantInteger(1, 0)];
  const { sql, type } = value;
  if (digits > 18 || digits < (type.kind === 'double' ? 0 : -18)) call.refuse(`to ${digits} digits`);
  if (type.kind === 'integer')
    return digits >= 0 ? value : plainCast(`round(cast(${sql} as decimal(38,0)), ${digits})`, type);
  if (type.kind !== 'decimal') {
    // Flink rounds the shortest digits of a double. One that is too large for a decimal has no fraction.
    const rounded = convert(convert(value, decimal(MOST_DIGITS, digits), call.site), DOUBLE, call.site);
    return { sql: `coalesce(${rounded.sql}, ${sql})`, type };
  }
  if (digits >= type.scale) return value;
  const scale = Math.max(digits, 0);
  const result = decimal(Math.min(MOST_DIGITS, type.precision - type.scale + scale + 1), scale);
  return plainCast(digits < 0 ? `round(cast(${sql} as decimal(38,${type.scale})), ${digits})` : sql, result);
}

function cardinality(call: Call): Value {
  const { sql, type } = call.take(0, ({ kind }) => kind === 'array' || kind === 'map');
  return plainCast(`${type.kind === 'map' ? 'cardinality' : 'length'}(${sql})`, INT);
}

function arrayContains(call: Call): Value {
  const array = call.take(0, (type) => type.kind === 'array' && isPlain(type.item));
  const item = call.take(1, isPlain);
  comparable([{ sql: '', type: (array.type as Type & { kind: 'array' }).item }, item], call.site);
  const found = `list_contains(${array.sql}, ${item.sql})`;
  // Flink looks for a null as for any other item.
  const hasNull = `list_count(${array.sql}) < length(${array.sql})`;
  return { sql: item.constant === undefined ? `coalesce(${found}, ${hasNull})` : found, type: BOOLEAN };
}

function map(call: Call): Value {
  if (call.values.length % 2 === 1) call.refuse('of an odd number of values');
  const [keys, items] = [0, 1].map((side) =>
    unify(
      call.values.filter((_, index) => index % 2 === side),
      call.site,
    ),
  );
  return {
    sql: `map([${list(keys!)}], [${list(items!)}])`,
    type: { kind: 'map', key: keys![0]!.type, item: items![0]!.type },
  };
}

function keepingType(call: Call): Value {
  const { sql, type } = call.number(0);
  return plainCast(`${call.name.toLowerCase()}(${sql})`, type);
}

function double(call: Call, index: number): string {
  return convert(call.number(index), DOUBLE, call.site).sql;
}

export const BUILTINS = new Map<string, Builtin>(
  Object.entries({
    ...TEXT_FUNCTIONS,
    ...TIME_FUNCTIONS,
    ABS: [1, 1, keepingType],
    ARRAY: [1, Infinity, ({ values, site }) => arrayOf(unify(values, site))],
    ARRAY_CONTAINS: [2, 2, arrayContains],
    CARDINALITY: [1, 1, cardinality],
    CEIL: [1, 2, wholeNumber],
    CEILING: [1, 1, wholeNumber],
    COALESCE: [1, Infinity, coalesce],
    FLOOR: [1, 2, wholeNumber],
    GREATEST: [1, Infinity, extreme],
    IF: [3, 3, choose],
    IFNULL: [2, 2, coalesce],
    LEAST: [1, Infinity, extreme],
    MAP: [2, Infinity, map],
    MOD: [2, 2, ({ values: [a, b], site }) => arithmetic('%', a!, b!, site)],
    NULLIF: [2, 2, nullIf],
    POWER: [2, 2, (call) => ({ sql: `power(${double(call, 0)}, ${double(call, 1)})`, type: DOUBLE })],
    ROUND: [1, 2, round],
    ROW: [
      1,
      Infinity,
      ({ values }) =>
        rowOf(
          values.map((_, index) => `EXPR$${index}`),
          values,
        ),
    ],
    SQRT: [1, 1, (call) => ({ sql: `sqrt(${double(call, 0)})`, type: DOUBLE })],
  } satisfies Record<string, Builtin>),
);

/** `quantifier` is `distinct `, or empty. */
type Aggregate = (call: Call, quantifier: string) => Value;

const sum: Aggregate = (call, quantifier) => {
  const { sql, type } = call.take(0, (it) => isExact(it) || it.kind === 'double');
  call.site.note(
    isExact(type) ? OVERFLOW : 'A sum of doubles may differ in its last digits, since rows come in another order.',
  );
  return plainCast(`sum(${quantifier}${sql})`, type.kind === 'decimal' ? decimal(MOST_DIGITS, type.scale) : type);
};

const average: Aggregate = (call, quantifier) => {
  const [total, { sql, type }] = [sum(call, quantifier), call.number(0)];
  const count: Value = { sql: `nullif(count(${quantifier}${sql}), 0)`, type: BIGINT };
  if (type.kind === 'decimal')
    return quotient(total, type.scale, count, 0, decimal(MOST_DIGITS, Math.max(6, type.scale)));
  return type.kind === 'integer'
    ? plainCast(`sum(${quantifier}${sql}) // ${count.sql}`, type)
    : loose(`${total.sql} / ${count.sql}`, type);
};

const bound: Aggregate = (call) => {
  const { sql, type } = call.take(0, isPlain);
  return { sql: `${call.name.toLowerCase()}(${sql})`, type };
};

export const AGGREGATES = new Map<string, Aggregate>(
  Object.entries({
    AVG: average,
    COUNT: ({ values }, quantifier) => ({ sql: `count(${quantifier}${values[0]!.sql})`, type: BIGINT }),
    MAX: bound,
    MIN: bound,
    SUM: sum,
  } satisfies Record<string, Aggregate>),
);
