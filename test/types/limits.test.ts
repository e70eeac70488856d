import { expect, test } from 'vitest';
import { type EmbeddedConfig, withEmbedded } from '../support/embedded.js';
import { createDatabase } from '../support/postgres.js';

const tables = { t: {} };

test.each([
  ['numeric(5,2)', 'NaN'],
  ['numeric', '1e30'],
  ['numeric', `0.${'1'.repeat(30)}`],
  ['numeric(60,30)', `0.${'1'.repeat(20)}`],
  ['timestamp', '294276-12-31'],
  ['timestamptz', '294247-01-12'],
  ['numeric(5,2)[]', '{1,NaN}'],
  ['int[]', '{{1},{2}}'],
  ['text[][]', '{a}'],
  ['int[]', '[0:1]={1,2}'],
  ['numeric', '1.5', 'BIGINT'],
  ['numeric', '1.005', 'DECIMAL(10,2)'],
  ['float8', '1e-7', 'DECIMAL(10,2)'],
  ['text', 'tomorrow', 'DATE'],
  ['numeric[]', '{1.005}', 'DECIMAL(10,2)[]'],
])('%s %s blocks, by copy and by stream, naming table, column and key', async (type, value, override?) => {
  const database = await createDatabase();
  await database.query(`create table t (id int, code text, v ${type}, primary key (id, code))`);
  const config: EmbeddedConfig = { tables, columns: override ? { 't.v': override } : {} };
  const blocked = {
    kind: 'blocked',
    message: expect.stringContaining('t.v cannot be stored in the row with id = 7, code = x'),
  };
  await withEmbedded(database, config, async ({ sync }) => {
    await database.query(`insert into t values (1, 'a', null), (7, 'x', '${value}')`);
    await expect(sync()).rejects.toMatchObject(blocked);
  });
  await expect(withEmbedded(database, config, ({ sync }) => sync())).rejects.toMatchObject(blocked);
});

test('source.columns gives a column another type', async () => {
  const database = await createDatabase();
  const cases = [
    ['numeric', 'NaN', 'double', 'nan'],
    ['numeric', `1.${'2'.repeat(50)}`, 'varchar', `1.${'2'.repeat(50)}`],
    ['numeric', '1.50', 'decimal(20, 1)', '1.5'],
    ['numeric', '42.00', 'bigint', '42'],
    ['numeric[]', '{1.5,NaN,NULL}', 'double[]', '[1.5, nan, NULL]'],
    ['int[]', '{{1},{2}}', 'integer[][]', '[[1], [2]]'],
    ['int[]', '[0:0]={1}', 'text', '[0:0]={1}'],
    ['text[]', String.raw`{"a\\b","[x]"}`, 'varchar[]', String.raw`['a\\b', '[x]']`],
    ['timestamp', '294276-12-31', 'varchar', '294276-12-31 00:00:00'],
    ['text', '2024-02-29', 'date', '2024-02-29'],
    ['bytea', '\\x00ff', 'blob', '\\x00\\xFF'],
    ['float8', '1e-05', 'decimal(20,5)', '0.00001'],
    ['oid', '4294967295', 'bigint', '4294967295'],
  ] as const;
  const insert = (id: number) => `insert into t values (${id}, ${cases.map(([, value]) => `'${value}'`)})`;
  await database.query(
    `create table t (id int primary key, ${cases.map(([type], at) => `c${at} ${type}`)}); ${insert(1)}`,
  );
  const columns = Object.fromEntries(cases.map(([, , type], at) => [`public.t.c${at}`, type]));
  await withEmbedded(database, { tables, columns }, async ({ sync, read }) => {
    await database.query(insert(2)).then(sync);
    const texts = cases.map(([, , , text]) => text);
    expect(await read('t', `[${cases.map((_, at) => `c${at}::varchar`)}] as texts`)).toEqual([{ texts }, { texts }]);
  });
  const refusal = (columns: Record<string, string>) =>
    expect(withEmbedded(database, { tables, columns }, ({ sync }) => sync())).rejects;
  await refusal({ 't.nothing': 'double' }).toThrow('names t.nothing, which is not a column');
  await refusal({ 't.c0': 'dooble' }).toThrow('gives t.c0 a type that DuckDB does not know');
});

test('a generated column is right where Postgres replicates it, and otherwise refused unless it is left out', async () => {
  const database = await createDatabase();
  await database.query(`
    create table t (id int primary key, twice int generated always as (n * 2) stored, n int);
    insert into t (id, n) values (1, 1)`);
  const afterUpdate = (query: string) =>
    withEmbedded(database, { tables: { t: { query, key: 'id' } } }, async ({ sync, read }) => {
      await database.query('update t set n = n + 1').then(sync);
      return read('t');
    });
  expect(await afterUpdate('select * exclude (twice) from t')).toEqual([{ id: 1, n: 2 }]);
  const [{ version }] = await database.query(`select current_setting('server_version_num')::int as version`);
  if (version >= 180_000) expect(await afterUpdate('select * from t')).toEqual([{ id: 1, twice: 6, n: 3 }]);
  else await expect(afterUpdate('select * from t')).rejects.toThrow('has a column, twice, that is generated');
});
