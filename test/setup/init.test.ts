import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadConfig } from '../../src/config/load.js';
import { Cli } from '../../src/demo/cli.js';
import { initConfig } from '../../src/setup/init.js';
import { temporaryFolder } from '../support/folder.js';
import { expectSameRows, queryLake } from '../support/pipeline.js';
import { createDatabase, type TestDatabase } from '../support/postgres.js';

const ODD = `"it's ""\${HOME}""\n# a: b"`;
const SCHEMA = `
  create table customers (id int primary key, name text, operation_ts int, boss_id int references customers);
  create table "Customers" (id int primary key, "a b" int, a_b int, "X" int, x int, "\${USER}\r" text, "select" int);
  create schema "Sales"; create table "Sales".orders (
    region int, "No" int, buyer_id int references customers, seller_id int references customers, buyer_name text,
    twice int generated always as (region * 2) stored, primary key (region, "No")) partition by list (region);
  create table "Sales".rest partition of "Sales".orders default;
  create table "order" ("Größe" int primary key, region int, no int, foreign key (region, no) references "Sales".orders);
  create table ${ODD} (${ODD} int primary key references "order");
  create table "__proto__" (id int primary key); create table "null" ("true" int primary key);
  create table "keyless\nname: x" (id int references customers); create view names as select name from customers;
  create table twins ("Id" int primary key, id int);

  insert into customers values (1, 'Ann', 5, null), (2, 'Bob', 6, 1);
  insert into "Customers" values (1, 2, 3, 4, 5, 'six', 7);
  insert into "Sales".orders values (1, 1, 1, 2, 'own'), (1, 2, null, 1, null);
  insert into "order" values (1, 1, 2), (2, null, null); insert into ${ODD} values (1);
  insert into "__proto__" values (1); insert into "null" values (1)`;

/** Postgres's own answer to each table's query. */
async function expectAllEqual(database: TestDatabase, file: string, env: Record<string, string>): Promise<void> {
  const config = await loadConfig(file, env);
  const values = (rows: object[]) => rows.map((row) => Object.values(row));
  for (const { name, query, precombine } of config.tables) {
    const expected = await database.query(`select to_json(r) as row from (${query}) r`);
    const actual = await queryLake(config, `select * exclude (${precombine}) from "${name}"`);
    expect(actual.length, name).toBeGreaterThan(0);
    expectSameRows(values(actual), values(expected.map(({ row }) => row)));
  }
}

test('what init writes runs as it is and equals Postgres, whatever things are called', async () => {
  const [database, folder] = [await createDatabase(), await temporaryFolder()];
  await database.query(SCHEMA);
  const env = { DATABASE_URL: database.url };
  const cli = new Cli(folder, env);
  expect(await cli.run('init')).toMatch(/7 replicated tables and 4 joins\.\nLeft out 3 tables/);
  const file = join(folder, 'lakejoin.yaml');
  const text = await readFile(file, 'utf8');
  expect(text).not.toContain(new URL(database.url).password);
  expect(text).toMatch(
    /# - .*keyless\\nname: x.* has no primary key[^]*# - .*names is a view[^]*# - .*twins.*only in case/,
  );
  const schema = JSON.parse(await readFile(fileURLToPath(/\$schema=(.*)/.exec(text)![1]!), 'utf8'));
  expect(new Ajv({ allowUnionTypes: true }).validate(schema, parse(text))).toBe(true);

  await cli.run('run', '--once');
  await database.query(`update customers set name = 'Anne' where id = 1; insert into ${ODD} values (2)`);
  await cli.run('run', '--once');
  await expectAllEqual(database, file, env);
  const sql = 'select "No", buyer_name, buyer_name_2, seller_name from enriched_Sales_orders order by 1';
  expect(await queryLake(await loadConfig(file, env), sql)).toEqual([
    { No: 1, buyer_name: 'own', buyer_name_2: 'Anne', seller_name: 'Bob' },
    { No: 2, buyer_name: null, buyer_name_2: null, seller_name: 'Anne' },
  ]);

  await expect(cli.run('init')).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining('exists already') });
  expect(await readFile(file, 'utf8')).toBe(text);
});

test('a reader gets what it may read through a publication that fits, and its password stays out of the file', async () => {
  const [database, folder] = [await createDatabase(), await temporaryFolder()];
  const role = `${database.name}_role`;
  await database.query(`
    create role ${role} login replication password 'hunter2';
    create table people (id int primary key, name text, salary int); insert into people values (1, 'Ann', 9);
    create table "Notes" (id int primary key, person_id int references people); insert into "Notes" values (1, 1);
    create table secrets (id int primary key);
    grant select (id, name) on people to ${role}; grant select on "Notes" to ${role};
    create publication a_few for table people`);
  const { host, hostname, port } = new URL(database.url);
  let count = 0;
  const init = async (options: object, env = {}) => {
    const config = join(folder, `${++count}.yaml`);
    const report = await initConfig({ config, storage: './lake', ...options }, env, new AbortController().signal);
    const text = await readFile(config, 'utf8');
    expect(text).not.toContain('hunter2');
    return { ...report, text, source: parse(text).source };
  };
  const bare = `postgres://${role}@${host}/${database.name}`;
  const postgres = bare.replace('@', ':hunter2@');

  const unpublished = await init({ postgres, name: 'shop' });
  expect(unpublished.source).toEqual({ postgres: bare, publication: 'lakejoin_shop' });
  expect(unpublished.todo.join()).toMatch(/PGPASSWORD.*check --sql/);
  expect(unpublished.text).toMatch(/Without the column salary[^]*secrets is one that the role may not read/);
  const narrow = await init({ postgres: `${bare}?pass%77ord=hunter2&sslmode=prefer`, publication: 'a_few' });
  expect(narrow).toMatchObject({ replicas: ['people'], joins: [], source: { postgres: `${bare}?sslmode=prefer` } });
  expect(await init({ postgres, tables: ['Notes', 'public."Notes"'] })).toMatchObject({
    replicas: ['Notes'],
    omissions: [],
  });
  await expect(init({ postgres, tables: ['peple', 'no such'] })).rejects.toThrow('names peple, no such, which');
  await expect(init({ postgres, tables: ['secrets'] })).rejects.toThrow('no table that lakejoin can follow');
  await expect(init({ postgres, name: 'My Shop' })).rejects.toThrow('--name cannot name');
  await expect(init({})).rejects.toThrow('No database is named');

  await database.query('create publication fitting for table people, "Notes"');
  const env = { PGHOST: hostname, PGPORT: port, PGUSER: role, PGPASSWORD: 'hunter2', PGDATABASE: database.name };
  const { file, source, joins } = await init({}, env);
  expect([source, joins]).toEqual([{ postgres: 'postgres://', publication: 'fitting' }, ['enriched_Notes']]);
  await new Cli(folder, env).run('run', '--once', '-c', file);
  await expectAllEqual(database, file, env);
});
