import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { LakejoinError } from '../../src/errors.js';
import { temporaryFolder } from '../support/folder.js';

const MINIMAL = `name: shop
source:
  postgres: postgres://app:hunter2@db/shop
storage:
  url: ./lake
tables:
  enriched:
    query: select 1 as id
    key: [id]
`;

async function load(text: string | Buffer, env = {}, files: Record<string, string | Buffer> = {}) {
  const folder = await temporaryFolder();
  for (const [name, content] of Object.entries({ ...files, 'lakejoin.yaml': text })) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), content);
  }
  return { folder, ...(await loadConfig(join(folder, 'lakejoin.yaml'), env)) };
}

/** The message and remedy of a config that must fail, without showing the password. */
async function failureOf(...args: Parameters<typeof load>): Promise<string> {
  const error = await load(...args)
    .then((config) => config.source.postgres())
    .catch((error) => error);
  expect(error).toMatchObject({ kind: 'config' });
  expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
  return `${error.message} ${error.remedy}`;
}

const edited = (from: string, to: string) => MINIMAL.replace(from, () => to);
const withUrl = (url: string) => edited('postgres://app:hunter2@db/shop', url);

test('fills in the defaults, with paths relative to the file', async () => {
  const { folder, source, ...config } = await load(MINIMAL);
  expect([source.postgres(), source.columns]).toEqual(['postgres://app:hunter2@db/shop', {}]);
  expect(config).toEqual({
    name: 'shop',
    topics: [],
    functions: [],
    streams: [],
    topicTables: [],
    datasets: [],
    jobs: [],
    spark: { submit: 'spark-submit', conf: {}, args: [] },
    alerts: {},
    storage: { kind: 'folder', path: join(folder, 'lake') },
    stateFolder: join(folder, '.lakejoin'),
    checkpointMs: 30_000,
    retainMs: 86_400_000,
    memoryBytes: 1e9,
    http: { host: '127.0.0.1', port: 9464 },
    tables: [{ name: 'enriched', query: 'select 1 as id', key: ['id'], partitionBy: [], precombine: 'operation_ts' }],
  });
});

test('a table without a query replicates the table of its name, or the one that from names', async () => {
  const { tables } = await load(`${MINIMAL}  order: {}
  Bare:
  parted: { partition_by: state }
  renamed:
    from: Sales."Größe ""1"".x"
  folded: { from: ÄRGER, key: code }`);
  expect(tables.slice(1).map(({ query, key }) => [query, key])).toEqual([
    ['select * from "order"', []],
    ['select * from "Bare"', []],
    ['select * from "parted"', []],
    ['select * from "sales"."Größe ""1"".x"', []],
    ['select * from "Ärger"', ['code']],
  ]);
});

test('reads every key, from files saved on Windows', async () => {
  const windows = (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
  const text = `name: 007
source:
  postgres: postgresql://app@/shop?host=/run/postgresql
  columns: { orders.amount: DOUBLE, sales.orders.tax: "DECIMAL(18,2)" }
storage: { url: s3://lake/my silver/, endpoint: "http://127.0.0.1:9000/", region: eu-west-1 }
state: /var/lib/lakejoin
checkpoint: 1m30s
retain: 0s
memory: 512Mi
http: false
tables:
  a: &a
    file: sql/a.sql
    key: id
    partition_by: [no, state]
    precombine: ts
  b:
    <<: *a
    file:
    query: |
      select 2
      from t
`;
  const config = await load(windows(text), {}, { 'sql/a.sql': windows("select 'é'\nfrom t\n") });
  const table = { key: ['id'], partitionBy: ['no', 'state'], precombine: 'ts' };
  expect(config.source.postgres()).toBe('postgresql://app@/shop?host=/run/postgresql');
  expect(config).toMatchObject({
    name: '007',
    source: { columns: { 'orders.amount': 'DOUBLE', 'sales.orders.tax': 'DECIMAL(18,2)' } },
    storage: { bucket: 'lake', prefix: 'my silver/', endpoint: 'http://127.0.0.1:9000', region: 'eu-west-1' },
    stateFolder: '/var/lib/lakejoin',
    checkpointMs: 90_000,
    retainMs: 0,
    memoryBytes: 512 * 2 ** 20,
    http: false,
    tables: [
      { name: 'a', query: "select 'é'\nfrom t", ...table },
      { name: 'b', query: 'select 2\nfrom t', ...table },
    ],
  });
});

test.each([
  ['0.0.0.0:80', { host: '0.0.0.0', port: 80 }],
  ['"[::1]:0"', { host: '::1', port: 0 }],
  ['8080', { host: '127.0.0.1', port: 8080 }],
])('http: %s', async (text, address) => {
  expect((await load(`${MINIMAL}http: ${text}`)).http).toEqual(address);
});

describe('variables', () => {
  test('are replaced once, inside values, and never change the structure', async () => {
    const value = "x'\nmemory: 2GB # ${B} $& *a";
    const text = edited('select 1 as id', 'a ${A} ${B:-b} ${EMPTY:-c} ${EMPTY}$${D} $1') + 'memory: ${M:-}\nhttp: ${H}';
    const config = await load(text, { A: value, EMPTY: '', H: 'false' });
    expect(config.tables[0]!.query).toBe(`a ${value} b c \${D} $1`);
    expect(config).toMatchObject({ memoryBytes: 1e9, http: false });
  });

  test('an unset one in source.postgres fails only when the URL is needed', async () => {
    const config = await load(withUrl('${DATABASE_URL}'));
    expect(config.source.postgres).toThrow(/yaml:3: source\.postgres needs the environment variable DATABASE_URL/);
  });

  test('a wrong value is not shown', async () => {
    expect(await failureOf(`${MINIMAL}memory: \${M}`, { M: 'hunter2' })).toContain('memory is not a size');
  });
});

test.each([
  ['', /:1: name is missing/],
  ['- a', /:1: the config must be a map/],
  [`${MINIMAL}checkpiont: 1s`, /:10: checkpiont is not a known key.*nearest valid key is checkpoint/],
  [edited('key:', 'keys:'), /:9: tables\.enriched\.keys is not a known key.*nearest valid key is key\./],
  [`${MINIMAL}    partitionBy: a`, /:10: .*nearest valid key is partition_by/],
  [`${MINIMAL}name: other`, /:10: the key name appears twice/],
  [`${MINIMAL}  enriched: {}`, /:10: the key enriched appears twice/],
  [`${MINIMAL}  Enriched: {}`, /:10: tables\.Enriched repeats enriched/],
  [`${MINIMAL}  __proto__: {}`, /:10: this cannot be a key/],
  [`${MINIMAL}    file: a.sql`, /:7: tables\.enriched has both query and file/],
  [`${MINIMAL}    from: a`, /:7: tables\.enriched has both query and from/],
  [edited('query: select 1 as id', 'from: a b'), /:8: tables\.enriched\.from does not name a table/],
  [edited('query: select 1 as id', 'from: a.b.c'), /:8: tables\.enriched\.from does not name a table/],
  [`${MINIMAL}  sales.orders: {}`, /:10: .*not a name that Hudi accepts.*under from/],
  [edited('query: select 1 as id', 'file: a.sql'), /:8: tables\.enriched\.file names \S+a\.sql, which does not exist/],
  [edited('query: select 1 as id', 'file: .'), /:8: .*cannot be read/],
  [edited('[id]', '[]'), /:9: tables\.enriched\.key is missing or empty/],
  [edited('[id]', '\n    - id\n    - ID'), /:11: tables\.enriched\.key\[1\] repeats id/],
  [edited('[id]', 'a, b'), /:9: .*as a list/],
  [edited('[id]', '[${KEY}]'), /:9: .*quote/],
  [`${MINIMAL}    precombine: ID`, /:10: .*precombine is also in key/],
  [`${MINIMAL}    precombine: _hoodie_ts`, /:10: .*Hudi's own prefix/],
  [edited('enriched', '1st'), /:7: tables\.1st is not a name/],
  [edited('enriched', '../up'), /:7: .*is not a name/],
  [MINIMAL.slice(0, MINIMAL.indexOf('  enriched')), /:6: tables is missing or empty/],
  [edited('shop', 'Shop'), /:1: name cannot name a replication slot/],
  [edited('shop', 'x'.repeat(55)), /up to 54/],
  [`${MINIMAL}checkpoint: 30`, /:10: checkpoint is not a duration with a unit/],
  [`${MINIMAL}checkpoint: 999ms`, /too small.*at least 1s/],
  [`${MINIMAL}checkpoint: 30d`, /too large/],
  [`${MINIMAL}retain: -1s`, /not a duration/],
  [`${MINIMAL}retain: 1M`, /not a duration/],
  [`${MINIMAL}memory: 1000000000`, /memory is not a size with a unit/],
  [`${MINIMAL}memory: 255MB`, /at least 256MB/],
  [`${MINIMAL}memory: [1GB]`, /must be one value/],
  [`${MINIMAL}http: localhost:70000`, /not an address/],
  [`${MINIMAL}state: \${STATE}`, /:10: state needs the environment variable STATE/],
  [`${MINIMAL}state: \${constructor}`, /which is not set/],
  [`${MINIMAL}state: \${A:-\${B}}`, /starts no variable/],
  [`${MINIMAL}state: lake/state`, /overlaps the state folder/],
  [edited('./lake', '~/lake'), /\$\{HOME\}/],
  [edited('./lake', 'gs://lake'), /:5: storage\.url is neither/],
  [edited('./lake', 's3://key:hunter2@lake'), /:5: storage\.url is neither/],
  [edited('./lake', 'lake\n  endpoint: http://minio:9000'), /:6: .*storage\.url is a folder/],
  [edited('./lake', 's3://lake\n  endpoint: minio:9000'), /:6: .*not an HTTP URL/],
  [edited('./lake', 's3://lake\n  endpoint: http://a:hunter2@minio'), /:6: .*holds credentials/],
  [edited('storage:', '  columns: {a.b: DECIMAL(9,2)}\nstorage:'), /:4: .*in quotes/],
  [edited('storage:', '  columns: {a.b: "int); drop table t"}\nstorage:'), /:4: .*not the name of a type/],
  [edited('storage:', '  columns: {amount: DOUBLE}\nstorage:'), /:4: .*table\.column/],
  [edited('  url', '\turl'), /:5: .*tab/],
  [`${MINIMAL}---\na: b`, /:10: a second YAML document/],
  [withUrl('host=db password=hunter2'), /:3: source\.postgres is not a Postgres URL/],
  [withUrl('postgres://app:12#hunter2@db'), /%23/],
  [withUrl('postgres://app: hunter2@db'), /:3: /],
  [withUrl('"postgres://app:\\hunter2@db"'), /:3: a backslash/],
  [withUrl('*hunter2'), /:3: .*names no anchor/],
  [withUrl('!hunter2 x'), /:3: /],
  [withUrl('|hunter2'), /:3: /],
  [edited('postgres: postgres://app:hunter2@db/shop', '{postgres:postgres://app:hunter2@db}'), /:3: .*not a known key/],
  [`${MINIMAL}state: &loop [*loop]`, /must be one value/],
])('refuses mistake %#: %j', async (text, message) => {
  expect(await failureOf(text)).toMatch(message);
});

test('refuses files that are missing, huge, deeply nested or not UTF-8', async () => {
  await expect(loadConfig('/no/lakejoin.yaml')).rejects.toMatchObject({ remedy: expect.stringContaining('-c FILE') });
  expect(await failureOf(`${MINIMAL}#${' '.repeat(1e6)}`)).toContain('larger than 1MB');
  expect(await failureOf(`state: ${'['.repeat(20_000)}${']'.repeat(20_000)}`)).toContain('yaml:1');
  expect(await failureOf(Buffer.from(`\ufeff${MINIMAL}`, 'utf16le'))).toContain('not UTF-8');
  const fromFile = edited('query: select 1 as id', 'file: a.sql');
  expect(await failureOf(fromFile, {}, { 'a.sql': Buffer.from("select 'é'", 'latin1') })).toContain('not UTF-8');
  expect(await failureOf(fromFile, {}, { 'a.sql': '\n' })).toContain('is empty');
});

test.each([
  ['lists', (aliases: string) => `[${aliases}]`],
  ['merges', (aliases: string) => `{<<: [${aliases}]}`],
])('refuses an alias bomb of %s', async (_, wrap) => {
  const levels = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} ${wrap(`*a${n},`.repeat(9))}`);
  expect(await failureOf(['a0: &a0 {x: y}', ...levels].join('\n'))).toContain('aliases expand too far');
});

test('any small edit gives a config or a config error without the password', async () => {
  const file = join(await temporaryFolder(), 'lakejoin.yaml');
  const symbol = fc.constantFrom(...'\n\t :-?,[]{}#&*!|>\'"%@`$~', '', ': ', '\n  ', '<<: ', '${');
  const edits = fc.array(fc.tuple(fc.nat(MINIMAL.length), fc.nat(2), symbol), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(edits, async (changes) => {
    await writeFile(
      file,
      changes.reduce((text, [at, cut, insert]) => text.slice(0, at) + insert + text.slice(at + cut), MINIMAL),
    );
    try {
      (await loadConfig(file, {})).source.postgres();
    } catch (error) {
      expect(error).toBeInstanceOf(LakejoinError);
      expect(inspect(error)).not.toContain('hunter2');
    }
  });
  await fc.assert(property, { numRuns: 2000, seed: 1 });
});
