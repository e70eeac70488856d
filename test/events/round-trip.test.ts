import fc from 'fast-check';
import { LosslessNumber, parse, stringify } from 'lossless-json';
import { expect, test } from 'vitest';
import { BOTH_WAYS, Rig } from './rig.js';

const SEED = 20270108;
const rig = new Rig();

/** A schema, with values that fit it: as they are sent, and as they must come out. */
interface Model {
  readonly schema: object;
  readonly values: fc.Arbitrary<{ sent: unknown; expected: unknown }>;
}

const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 12 }),
  fc.string({ unit: fc.constantFrom(...'"\\\n\0 .:NaNé😀'), maxLength: 30 }),
);
const name = fc.oneof(fc.constantFrom('a', 'A', 'ab', 'abc', 'abcd', '$schema', 'comment', ''), text);
const int64 = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map((it) => new LosslessNumber(String(it)));

function scalar(schema: object, values: fc.Arbitrary<unknown>): Model {
  return { schema, values: values.map((it) => ({ sent: it, expected: it })) };
}

function orNull({ values }: Model): Model['values'] {
  return fc.option(values, { nil: { sent: null, expected: null } });
}

function listOf(item: Model): Model {
  const values = fc.array(orNull(item), { maxLength: 3 }).map((items) => ({
    sent: items.map(({ sent }) => sent),
    expected: items.map(({ expected }) => expected),
  }));
  return { schema: { type: 'array', items: item.schema }, values };
}

function mapOf(item: Model): Model {
  const values = fc
    .uniqueArray(fc.tuple(name, orNull(item)), { selector: ([key]) => key, maxLength: 3 })
    .map((entries) => ({
      sent: Object.fromEntries(entries.map(([key, { sent }]) => [key, sent])),
      expected: Object.fromEntries(entries.map(([key, { expected }]) => [key, expected])),
    }));
  return { schema: { type: 'object', additionalProperties: item.schema }, values };
}

/** Sends some of the fields in any order, among undeclared ones. */
function structOf(fields: [string, Model][]): Model {
  const each = fc.tuple(...fields.map(([, model]) => orNull(model)));
  const values = fc.tuple(each, fc.shuffledSubarray([...fields.keys(), -1])).map(([all, present]) => ({
    sent: Object.fromEntries(
      present.map((at) => (at < 0 ? ['not declared here', [{}]] : [fields[at]![0], all[at]!.sent])),
    ),
    expected: Object.fromEntries(fields.map(([key], at) => [key, present.includes(at) ? all[at]!.expected : null])),
  }));
  return {
    schema: { type: 'object', properties: Object.fromEntries(fields.map(([key, { schema }]) => [key, schema])) },
    values,
  };
}

const { struct } = fc.letrec<{ model: Model; struct: Model }>((tie) => ({
  model: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(
      scalar({ type: 'string' }, text),
      scalar({ type: ['integer', 'null'] }, int64),
      scalar(
        { type: 'number' },
        fc.double({ noNaN: true, noDefaultInfinity: true }).map((it) => it + 0),
      ),
      scalar({ type: 'boolean' }, fc.boolean()),
      scalar(
        {},
        fc.oneof(int64, text, fc.dictionary(name, fc.array(fc.oneof(int64, text), { maxLength: 2 }), { maxKeys: 2 })),
      ),
    ),
    tie('struct'),
    tie('model').map(listOf),
    tie('model').map(mapOf),
  ),
  struct: fc
    .uniqueArray(fc.tuple(name, tie('model')), { selector: ([key]) => key, minLength: 1, maxLength: 5 })
    .map(structOf),
}));

/** Integers of 64 bits by their digits, and other numbers by their value. */
function exactly(json: string): unknown {
  return parse(json, null, (digits) => {
    const isInteger = /^-?\d{1,19}(\.0)?$/.test(digits);
    if (isInteger) return BigInt(digits.replace('.0', ''));
    return Math.abs(Number(digits)) < 1e19 && Number.isInteger(Number(digits))
      ? BigInt(Number(digits))
      : Number(digits);
  });
}

test('random values of random schemas come out as the model says', async () => {
  for (const [round, { schema, values }] of fc.sample(struct, { seed: SEED, numRuns: 60 }).entries()) {
    const cases = fc.sample(values, { seed: SEED + round, numRuns: 15 });
    const messages = cases.map(({ sent }, index) => stringify(sent, null, index % 3));
    for (const query of BOTH_WAYS) {
      const { lines, reasons } = await rig.run(JSON.stringify(schema), query, messages);
      expect(reasons).toEqual({});
      expect(lines.map(exactly)).toEqual(cases.map(({ expected }) => exactly(stringify(expected)!)));
    }
  }
});

test('damaged text is rejected exactly when JSON.parse refuses it', async () => {
  const whole = '{"v": {"a\\u00e9\\n":[-10.5e+1,0,true,false,null,"x\\"y",{},[]]}, "w":"text"}';
  const edit = fc.tuple(fc.nat(whole.length), fc.nat(2), fc.constantFrom('', ...'{}[]",:\\ 0-.eEu\0\tnt'));
  const texts = fc
    .sample(fc.array(edit, { minLength: 1, maxLength: 2 }), { seed: SEED, numRuns: 5000 })
    .map((edits) => edits.reduce((it, [at, cut, added]) => it.slice(0, at) + added + it.slice(at + cut), whole));
  const expected = texts.flatMap((it) => {
    try {
      const { v = null, w = null } = JSON.parse(it) as Record<string, unknown>;
      return { v, w };
    } catch {
      return [];
    }
  });
  expect(expected.length).toBeGreaterThan(500);
  expect((await rig.run({ v: 'JSON', w: 'VARCHAR' }, 'from t', texts)).rows).toEqual(expected);
});
