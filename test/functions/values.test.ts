import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { memberText, parseExact, stringifyExact } from '../../src/functions/exact-json.js';
import { createCensor } from '../../src/functions/secrets.js';
import { failure, MODULE, open, SIMPLE } from './support.js';

test('a module gets plain values, and integers stay exact both ways', async () => {
  const { raw, call } = open(MODULE);
  const values = '9223372036854775807,-9007199254740993,9007199254740991,1.5,"12345678901234567890 é\\n",null';
  const nested = '{"__proto__":{"id":[18446744073709551615]}}';

  expect(await raw(`["echo",${values},${nested}]`)).toEqual({ json: `[${values},${nested}]` });
  expect(await raw(`["types",${values},NaN]`)).toEqual({
    json: '["bigint","bigint","number","number","string","object","number"]',
  });
  expect(await raw(`["keys",\n${nested}]`)).toEqual({ json: '[["__proto__"],true]' });
  expect(await raw('["odd"]')).toEqual({
    json: '{"map":{"a":18446744073709551616},"set":[1],"nan":"NaN","date":"1970-01-01T00:00:00.000Z"}',
  });
  expect(await call('nothing')).toBeNull();
  expect(await call('unawaited')).toEqual(failure('The result holds a promise that was not awaited.'));
});

test("a program's result is kept digit for digit, and a malformed one fails only its call", async () => {
  const { raw, call } = open(SIMPLE);
  const answer = (line: string) => raw(JSON.stringify(['raw', line]));

  expect(await raw('["echo",[9223372036854775807]]')).toEqual({ json: '[9223372036854775807]' });
  expect(await answer('{"result": {"result":1.10}, "error": null, "id": ID}\r')).toEqual({ json: '{"result":1.10}' });
  expect(await answer('{"id":ID,"result":1,"more":2}')).toEqual({ json: '1' });
  expect(await answer('{"id":ID,"error":{"code":7}}')).toEqual(failure('{"code":7}'));
  expect(await answer('{"id": ID, "result": NaN}')).toEqual(failure('its answer is not valid JSON'));
  expect(await answer('{"id":ID,"result":"é"}')).toEqual(failure('its answer is not UTF-8'));
  expect(await call('echo', 'é'.repeat(2 ** 20))).toHaveLength(2 ** 20);
});

test('any JSON with large integers among it survives parsing, writing and being cut out', () => {
  const large = fc.bigInt({ min: 2n ** 53n, max: 2n ** 100n }).chain((it) => fc.constantFrom(it, -it));
  const plain = fc.jsonValue().map((it) => JSON.stringify(it));
  const items = fc.array(
    fc.oneof(
      large.map(String),
      plain.filter((it) => !/\d{16}/.test(it)),
    ),
  );
  fc.assert(
    fc.property(items, (texts) => {
      const text = `[${texts.join()}]`;
      expect(stringifyExact(parseExact(text))).toBe(text);
      expect(memberText(`{"a":${text}, "result" : ${text} ,"z":0}`, 'result')).toBe(text);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('neither a failure nor the log holds a secret of the environment', async () => {
  vi.stubEnv('WIKI_TOKEN', 'open sesame');
  const { call, logged, close } = open(MODULE);
  vi.unstubAllEnvs();

  expect(await call('fail', 'no open sesame at /open%20sesame')).toEqual(failure('no *** at /***'));
  expect((await call('fail', `${'x'.repeat(995)}open sesame${'x'.repeat(1e5)}`)).failure).toMatch(/^x{995}\*{3}xx…$/);
  await close();
  expect(logged[0]).toContain('no *** at /***');
  expect(logged.join()).not.toContain('sesame');
});

test.each([
  ['at postgres://me:p%40ss@db/x', 'at postgres://me:***@db/x'],
  ['GET /a?page=1&api_key=abc&sig=def failed', 'GET /a?page=1&api_key=***&sig=*** failed'],
  ["{'Authorization': 'Basic bWU6c2VjcmV0'}", "{'Authorization': 'Basic ***'}"],
  ['bad Bearer eyJhbGciOi.abc', 'bad Bearer ***'],
  ['{"client_secret": "a b"}', '{"client_secret": "***"}'],
  ['login with hunter22 failed', 'login with *** failed'],
  [
    'Unexpected token < at http://api:80/ in /home/me is true',
    'Unexpected token < at http://api:80/ in /home/me is true',
  ],
])('%s is told as %s', (text, told) => {
  const env = { DATABASE_URL: 'postgres://me:hunter22@db', PWD: '/home/me', USE_TOKEN: 'true' };
  expect(createCensor(env)(text, 1000)).toBe(told);
});
