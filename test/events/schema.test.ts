import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Mistake } from '../../src/config/mistake.js';
import { readJsonSchema } from '../../src/events/types/json-schema.js';
import { BOTH_WAYS, Rig } from './rig.js';

const rig = new Rig();
const [STRING, INTEGER] = [{ type: 'string' }, { type: 'integer' }];
const $defs = {
  'a/b c': STRING,
  node: { properties: { next: { $ref: '#/$defs/node' } } },
  loop: { $ref: '#/$defs/loop' },
};

const typeOf = (v: unknown): string =>
  readJsonSchema(JSON.stringify({ $defs, properties: { v } }, null, '\t')).fields[0]!.shape.sql;

test.each([
  [{ type: 'string', format: 'date-time' }, 'VARCHAR'],
  [{ type: ['null', 'integer'], maximum: 2 ** 63 }, 'BIGINT'],
  [{ type: 'integer', minimum: 0, maximum: 2 ** 64 }, 'UBIGINT'],
  [{ type: ['integer', 'number'] }, 'DOUBLE'],
  [{ enum: ['a', null] }, 'VARCHAR'],
  [{ const: true }, 'BOOLEAN'],
  [{ $ref: '#/$defs/a~1b%20c' }, 'VARCHAR'],
  [{ anyOf: [{ type: 'null' }, { type: 'array', items: INTEGER }] }, 'BIGINT[]'],
  [{ allOf: [{ type: 'number' }, INTEGER] }, 'BIGINT'],
  [
    { allOf: [{ properties: { a: STRING } }, { properties: { b: INTEGER, a: { minLength: 1 } } }] },
    'STRUCT("a" VARCHAR, "b" BIGINT)',
  ],
  [
    { oneOf: [{ properties: { a: STRING, b: STRING } }, { properties: { b: INTEGER } }] },
    'STRUCT("a" VARCHAR, "b" JSON)',
  ],
  [{ type: 'object', additionalProperties: INTEGER }, 'MAP(VARCHAR, BIGINT)'],
  [{ patternProperties: { '^x': INTEGER } }, 'MAP(VARCHAR, BIGINT)'],
  [
    { properties: { main: { properties: { a: STRING } } }, additionalProperties: { properties: { b: STRING } } },
    'MAP(VARCHAR, STRUCT("b" VARCHAR, "a" VARCHAR))',
  ],
  [{ properties: { a: INTEGER }, additionalProperties: STRING }, 'MAP(VARCHAR, JSON)'],
  [{ properties: { a: INTEGER }, additionalProperties: {} }, 'STRUCT("a" BIGINT)'],
  [{ $ref: '#/$defs/node' }, 'STRUCT("next" JSON)'],
  [{ $ref: '#/$defs/loop' }, 'JSON'],
  [{ type: 'array', prefixItems: [STRING], items: INTEGER }, 'JSON[]'],
  [{ type: ['string', 'integer'] }, 'JSON'],
  [{ type: 'object' }, 'JSON'],
  [true, 'JSON'],
])('the schema %j is a %s', (schema, type) => {
  expect(typeOf(schema)).toBe(type);
});

test('a YAML file with a byte order mark, CRLF and anchors is read', async () => {
  const yaml = '\ufeffproperties:\r\n  a: &text {type: [string, null]}\r\n  1: {<<: *text}\r\n';
  const { columns } = await rig.bind(yaml, 'from t');
  expect(columns.map(({ name, type }) => `${name} ${type.toString()}`)).toEqual(['a VARCHAR', '1 VARCHAR']);
});

test('any name of a field comes out as it went in', async () => {
  const names = [
    '$schema',
    'comment',
    'a.b',
    'say "it\'s"',
    'id',
    'ID',
    'Id',
    'ID#2',
    '',
    '\0',
    '_lj_row',
    '__proto__',
    'é\n',
    'fed',
    'i',
  ];
  const objectOf = (each: (index: number) => unknown): object =>
    Object.fromEntries(names.map((name, index) => [name, each(index)]));
  const properties = objectOf(() => INTEGER);
  const schema = JSON.stringify({ properties: { ...properties, list: { items: { properties } } } });
  const value = JSON.stringify({ ...objectOf((index) => index), list: [objectOf((index) => -index - 1)] });
  for (const query of BOTH_WAYS) expect((await rig.run(schema, query, [value])).lines).toEqual([value]);
  expect((await rig.run(schema, 'select id as a, "ID#3" as b, "$schema" as c from t', [value])).rows).toEqual([
    { a: 4, b: 5, c: 0 },
  ]);
});

const doubling = Object.fromEntries(
  Array.from({ length: 25 }, (_, n) => [
    n,
    { properties: { a: { $ref: `#/$defs/${n + 1}` }, b: { $ref: `#/$defs/${n + 1}` } } },
  ]),
);

test.each([
  ['{"properties": ', /is neither JSON nor YAML/],
  ['{"type": "array"}', /does not describe an object/],
  ['{"properties": {"a": "string"}}', /#\/properties\/a is not a schema/],
  ['{"properties": {"a": {"type": "text"}}}', /#\/properties\/a has an unknown `type`/],
  ['{"properties": {"a": {"$ref": "other.json"}}}', /not a path within the file/],
  ['{"properties": {"a": {"$ref": "#/$defs/b"}}}', /#\/\$defs\/b, which is not there/],
  [`${'{"properties": {"a": '.repeat(40)}{}${'}}'.repeat(40)}`, /nested more than 32 deep/],
  [JSON.stringify({ $ref: '#/$defs/0', $defs: { ...doubling, 25: STRING } }), /too large/],
])('a wrong schema is refused with its file and place, case %#', async (text, problem) => {
  await expect(rig.bind(text, 'from t')).rejects.toThrow(
    new RegExp(`^The schema of topic t, .*schema, .*${problem.source}`),
  );
});

test('any arrangement of keywords gives types that DuckDB takes, or a mistake', async () => {
  const keyword = fc.constantFrom(
    ...['type', 'properties', 'items', 'allOf', 'anyOf', 'oneOf', '$ref', 'enum', 'const', 'maximum', 'a', 'A'],
    ...['additionalProperties', 'patternProperties'],
  );
  const word = fc.constantFrom(
    'object',
    'array',
    'string',
    'integer',
    'null',
    '#',
    '#/properties',
    '#/properties/a',
    '#/%',
    1e30,
    true,
    null,
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 5 },
      word,
      fc.dictionary(keyword, tie('value'), { maxKeys: 3 }),
      fc.array(tie('value'), { maxLength: 2 }),
    ),
  }));
  const types = new Set<string>();
  for (const a of fc.sample(value, { seed: 8, numRuns: 3000 })) {
    try {
      types.add(readJsonSchema(JSON.stringify({ properties: { a } })).sql);
    } catch (error) {
      expect(error).toBeInstanceOf(Mistake);
    }
  }
  expect(types.size).toBeGreaterThan(5);
  for (const type of types) await rig.db.describe(`select null::${type}`);
});
