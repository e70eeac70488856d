import { existsSync } from 'node:fs';
import { cp, readdir, readFile, rm, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { LakejoinError } from '../../src/errors.js';
import { runQuery } from '../../src/query/run.js';
import { FolderStore } from '../../src/storage/folder-store.js';
import { temporaryFolder } from '../support/folder.js';
import { collector, createLake } from './lake.js';

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

const ENDLESS = 'from range(1000000000000)';

/** `orders` is one base file and two logs. */
async function createShop() {
  const lake = await createLake(['orders', 'Customers', 'refunds']);
  await lake.writer.create('orders', [], `from (values (1, 10), (2, 20), (3, 30)) v(id, price)`);
  await lake.writer.commit('orders', `from (values (1, 11), (2, 20)) v(id, price)`);
  await lake.writer.commit('orders', `from (values (1, 12), (2, 20), (4, 40)) v(id, price)`);
  await lake.writer.create('Customers', [], `select 1 as id, 'Alice' as name`);
  return lake;
}

const ORDERS = [
  { id: 1, price: 12 },
  { id: 2, price: 20 },
  { id: 4, price: 40 },
];

describe('tables', () => {
  test('are joined by name, in any case if they are configured', async () => {
    const { rows, writer } = await createShop();
    await writer.create('Extra', [], `select 1 as id, 'new' as tag`);
    expect(await rows('from ORDERS join customers using (id) join Extra using (id); -- all')).toEqual([
      { id: 1, price: 12, name: 'Alice', tag: 'new' },
    ]);
    await expect(rows('from Extra, extra')).rejects.toThrow('one table to SQL, but two folders');
  });

  test('fit in memory, however many with logs a query names', async () => {
    const { config, path, writer } = await createLake();
    await writer.create('t', [], 'select id, 1 as amount from range(1000) r(id)');
    await writer.commit('t', 'select id, if(id % 2 = 0, 3, 1) as amount from t where id < 900');
    const names = Array.from({ length: 30 }, (_, index) => `t${index}`);
    for (const name of names) await cp(join(path, 't'), join(path, name), { recursive: true });
    const { out, bytes } = collector();
    const sql = `select count(*) as n, sum(amount) as total from (from ${names.join(' union all from ')})`;
    await runQuery({ ...config, memoryBytes: 256e6 }, sql, { format: 'json' }, out);
    expect(JSON.parse(bytes().toString())).toEqual({ n: 30 * 900, total: 30 * 1800 });
  });

  test('are opened only if the query names them', async () => {
    const { rows } = await createShop();
    const spies = (['get', 'list', 'download'] as const).map((method) => vi.spyOn(FolderStore.prototype, method));
    expect(await rows('with customers as (from orders) from customers order by id')).toEqual(ORDERS);
    const folders = spies.flatMap((spy) => spy.mock.calls.map(([key]) => key.split('/')[0]));
    expect(new Set(folders)).toEqual(new Set(['orders']));
  });

  test('that are unknown, or have no commit, are refused', async () => {
    const { rows } = await createShop();
    await expect(rows('from ordres')).rejects.toMatchObject({ kind: 'config', remedy: 'Did you mean orders?' });
    await expect(rows('from zzz')).rejects.toMatchObject({ remedy: expect.stringContaining('orders, Customers') });
    await expect(rows('from public.orders')).rejects.toThrow('the lake has no schemas');
    await expect(rows('from refunds')).rejects.toThrow(/^The table refunds has no commit/);
  });

  test.each([
    ['hoodie.table.version', '8', 'has Hudi table version 8'],
    ['hoodie.datasource.write.drop.partition.columns', 'true', 'keeps its partition columns out'],
    ['hoodie.populate.meta.fields', 'false', 'has no meta columns'],
  ])('with %s=%s are refused', async (key, value, message) => {
    const { rows, writer } = await createLake();
    await writer.create('other', [], 'select 1 as id', { [key]: value });
    await expect(rows('from other')).rejects.toThrow(message);
  });

  test('whose commits have no schema are refused', async () => {
    const { rows, writer } = await createLake();
    const instant = await writer.create('other', [], 'select 1 as id');
    await writer.store.put(`other/.hoodie/${instant}.deltacommit`, Buffer.from('{}'));
    await expect(rows('from other')).rejects.toThrow('No commit of the table other has a schema.');
  });

  test('give null for a column that older files lack', async () => {
    const { rows, writer } = await createShop();
    await writer.db.run(`alter table orders add column tags varchar[]`);
    await writer.commit('orders', `select id, price, if(id = 1, ['a'], null) as tags from orders`);
    expect((await rows('from orders order by id')).map(({ tags }) => tags)).toEqual([['a'], null, null]);
  });

  test('merge large logs as they do small ones', async () => {
    const { rows, writer } = await createLake();
    const noise = (salt: number) => `sha256((i + ${salt})::varchar) || sha256((-i - ${salt})::varchar)`;
    await writer.create('t', [], `select i as id, 'old' as text from range(900000) r(i)`);
    await writer.commit('t', `select i as id, ${noise(0)} as text from range(700000, 900000) r(i)`);
    await writer.commit('t', `select id, if(id % 2 = 0, 'new', text) as text from t`);
    const sql = 'select count(*)::int as n, bit_xor(hash(id, text))::varchar as digest from t';
    expect(await rows(sql)).toEqual(await writer.db.rows(sql));
  });

  test('can be described and summarized', async () => {
    const { rows } = await createShop();
    expect(await rows('describe orders')).toMatchObject([{ column_name: 'id' }, { column_name: 'price' }]);
    expect(await rows('summarize orders')).toMatchObject([{ max: '4' }, { min: '12', count: 3 }]);
  });
});

test('meta columns are there by name, but never for *', async () => {
  const { rows } = await createShop();
  const [changed] = ORDERS;
  expect(await rows(`select *, _HOODIE_record_key as key from orders where id = 1`)).toEqual([
    { ...changed, key: '1' },
  ]);
  expect(await rows(`from orders where _hoodie_commit_time = '20240501120000'`)).toEqual([ORDERS[1]]);
  expect(await rows(`select o.*, c.* exclude (id) from orders o join customers c using (_hoodie_record_key)`)).toEqual([
    { ...changed, name: 'Alice' },
  ]);
  expect(await rows(`from (select *, _hoodie_record_key from orders) where id = 1`)).toEqual([
    { ...changed, _hoodie_record_key: '1' },
  ]);
  expect(
    await rows(`select count(*) as n from (from orders except from orders where _hoodie_record_key = '1')`),
  ).toEqual([{ n: 2 }]);
  await expect(rows(`select o._hoodie_commit_time from orders o natural join customers`)).rejects.toThrow(
    'NATURAL JOIN',
  );
});

test('SQL can do nothing but select from the lake', async () => {
  const { rows, path } = await createShop();
  const [input, output] = [join(path, 'in.csv'), join(path, 'out.csv')];
  await writeFile(input, 'a\n1\n');
  const refusals = {
    [`from '${input}'`]: 'There is no table',
    [`from "../lake/orders"`]: 'There is no table',
    [`select (from read_text('${input}'))`]: 'read_text is not available',
    [`from query('select 1')`]: 'query is not available',
    [`copy orders to '${output}'`]: 'not a SELECT',
    [`select 1; copy orders to '${output}'`]: 'not a SELECT',
    [`attach '${output}'`]: 'not a SELECT',
    [`with gone as (delete from orders returning *) from gone`]: 'changes data',
    ['select 1; select 2']: '2 statements',
    ['']: '0 statements',
    ['selec 1']: 'not valid',
    ['show tables']: 'SHOW is not available',
    ['select $1']: 'has a parameter',
    ['select cost from orders']: 'Referenced column "cost" not found',
    [`select name::int from customers`]: `Could not convert string 'Alice'`,
  };
  for (const [sql, message] of Object.entries(refusals)) {
    const error = await rows(sql).catch((error) => error);
    expect(error, sql).toBeInstanceOf(LakejoinError);
    expect(error, sql).toMatchObject({ kind: 'config', message: expect.stringContaining(message) });
  }
  expect(existsSync(output)).toBe(false);
});

describe('files', () => {
  test('that are cleaned away during the query make it start again', async () => {
    const { text, writer } = await createShop();
    const download = vi.spyOn(FolderStore.prototype, 'download');
    download.mockImplementationOnce(async (key, file) => {
      await writer.compact('orders');
      await writer.clean('orders');
      return writer.store.download(key, file);
    });
    expect(await text('from orders order by id', 'csv')).toBe('id,price\n1,12\n2,20\n4,40\n');
    expect(download.mock.settledResults[0]!.value).toBe(false);
  });

  const scramble = async (file: string) => {
    const bytes = await readFile(file);
    const start = bytes.indexOf('PAR1') + 4;
    const end = bytes.lastIndexOf('PAR1') - 4;
    await writeFile(file, bytes.fill(0xff, start, end - bytes.readInt32LE(end)));
  };
  test.each([
    ['base file that is missing', 0, rm],
    ['log that is missing', 1, rm],
    ['base file that is cut short', 0, (file: string) => truncate(file, 100)],
    ['log that is cut short', 2, (file: string) => truncate(file, 100)],
    ['log that is empty', 2, (file: string) => truncate(file, 0)],
    ['base file with damaged pages', 0, scramble],
    ['log with damaged pages', 2, scramble],
  ])('a %s is reported', async (_, index, damage) => {
    const { config, path, writer } = await createShop();
    const key = writer.files('orders')[index]!;
    await damage(join(path, key));
    const { out, bytes } = collector();
    await expect(runQuery(config, 'from orders', { format: 'csv' }, out)).rejects.toMatchObject({
      kind: 'fatal',
      message: expect.stringContaining(key),
      remedy: expect.stringContaining('verify --repair'),
    });
    expect(bytes()).toHaveLength(0);
  });
});

describe('output', () => {
  const failure = (code: string) => Object.assign(new Error(code), { code });

  test.each(['table', 'json', 'csv', 'arrow'] as const)(
    'in %s waits for its reader, and ends with it',
    async (format) => {
      const { config } = await createLake();
      const scratch = await temporaryFolder();
      vi.stubEnv('TMPDIR', scratch);
      let finishWrite: ((error: Error) => void) | undefined;
      const out = new Writable({ write: (_piece, _encoding, done) => void (finishWrite = done) });
      const running = runQuery(config, ENDLESS, { format }, out);
      await expect.poll(() => finishWrite, { timeout: 30_000 }).toBeDefined();
      await sleep(200);
      expect(out.writableLength).toBeLessThan(1e6);
      expect(await readdir(scratch)).toHaveLength(1);
      finishWrite!(failure('EPIPE'));
      await running;
      expect(await readdir(scratch)).toEqual([]);
    },
  );

  test('that cannot be written is a failure', async () => {
    const { config } = await createLake();
    const out = new Writable({ write: (_piece, _encoding, done) => done(failure('ENOSPC')) });
    await expect(runQuery(config, 'select 1', { format: 'csv' }, out)).rejects.toThrow(
      'Cannot write the result: ENOSPC',
    );
  });

  test('that a late error cuts short is a failure', async () => {
    const { text } = await createLake();
    await expect(text(`select if(i < 3e6, i, error('late')) from range(4000000) r(i)`, 'csv')).rejects.toThrow('late');
  });
});

test('a query spills what it can, and says so if it needs more memory still', async () => {
  const config = { ...(await createLake()).config, memoryBytes: 200e6 };
  const { out, bytes } = collector();
  const rows = `select repeat(i::varchar, 12) as s from range(2000000) r(i)`;
  await runQuery(config, `select count(distinct s) as n from (${rows})`, { format: 'json' }, out);
  expect(bytes().toString()).toBe('{"n":2000000}\n');
  await expect(runQuery(config, `select list(s) from (${rows})`, { format: 'json' }, out)).rejects.toMatchObject({
    message: 'The query needs more memory than it may use.',
    remedy: expect.stringContaining('`memory`'),
  });
});

test('a temporary folder that is not there is named', async () => {
  const { rows, path } = await createLake();
  vi.stubEnv('TMPDIR', join(path, 'absent'));
  await expect(rows('select 1')).rejects.toMatchObject({ remedy: expect.stringContaining('TMPDIR') });
});
