import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { ConfigDocument } from '../../src/config/document.js';
import { checkConfig } from '../../src/config/load.js';
import { configJsonSchema } from '../../src/config/schema.js';

const shipped = JSON.parse(readFileSync('lakejoin.schema.json', 'utf8'));
const validate = new Ajv({ allowUnionTypes: true }).compile(shipped);
const BASE = { name: 'shop', source: { postgres: '${URL}' }, storage: { url: 's3://lake' }, tables: { t: null } };

test('the schema that is shipped is the one that the loader defines', () => {
  expect(shipped, 'Run `npx tsx scripts/write-schema.ts`').toEqual(configJsonSchema());
});

test("the repository's configs and those in its docs are valid", () => {
  const pages = ['README.md', ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []))];
  const examples = pages.flatMap((page) => [...readFileSync(page, 'utf8').matchAll(/```yaml\n(name:[^`]*)```/g)]);
  expect(examples.length).toBeGreaterThan(1);
  for (const text of [readFileSync('compose/lakejoin.yaml', 'utf8'), ...examples.map((match) => match[1]!)]) {
    expect(validate(parse(text)) || validate.errors, text).toBe(true);
  }
});

test.each<[object, boolean]>([
  [{}, true],
  [{ name: 2027, http: false, checkpoint: '1h 30m', memory: '1.5Gi', retain: null, catalog: null }, true],
  [{ http: 9464, checkpoint: '${EVERY:-5s}', memory: '' }, true],
  [{ source: { postgres: 'postgresql://', publication: 'Theirs', columns: { 'a.b.c': 'DOUBLE' } } }, true],
  [{ catalog: { glue: 'silver' }, tables: { a: { query: 'select 1 as id', key: 'id', deletes: 'Keep' } } }, true],
  [{ tables: { a: { from: 'sales.a', partition_by: ['x', 'y'], key: null } } }, true],
  [{ name: 'My Shop' }, false],
  [{ name: undefined }, false],
  [{ checkpont: '1s' }, false],
  [{ checkpoint: 30 }, false],
  [{ memory: '1 gig' }, false],
  [{ source: {} }, false],
  [{ source: { postgres: '${URL}', columns: { amount: 'DOUBLE' } } }, false],
  [{ storage: { url: ['a'] } }, false],
  [{ tables: {} }, false],
  [{ tables: { '1st': {} } }, false],
  [{ tables: { a: { deletes: 'soft' } } }, false],
  [{ tables: { a: { key: 'x, y' } } }, false],
  [{ tables: { a: { partitionBy: ['x'] } } }, false],
])('the schema and the loader agree on %j', async (changes, isValid) => {
  const text = stringify({ ...BASE, ...changes });
  const loads = await checkConfig(new ConfigDocument(undefined, text), '/', {}).then(Boolean, () => false);
  expect({ loads, validates: validate(parse(text)) }).toEqual({ loads: isValid, validates: isValid });
});
