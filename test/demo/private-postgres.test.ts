import { existsSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { temporaryFolder } from '../support/folder.js';
import { createDatabase, openDatabase, startCopy, startPostgres, startStandby } from '../support/postgres.js';

test('a private server decodes logically, keeps its rows through a crash, and leaves nothing', async () => {
  const server = await startPostgres({ settings: { work_mem: '7MB' } });
  const database = await createDatabase(server);
  await database.query(`select pg_create_logical_replication_slot('probe', 'pgoutput')`);
  await database.query('create table kept as select 1 as id');

  await server.stop('immediate');
  await expect(database.connect()).rejects.toThrow(/ECONNREFUSED/);
  await server.start();

  expect(await database.query(`select id, current_setting('work_mem') as memory from kept`)).toEqual([
    { id: 1, memory: '7MB' },
  ]);
  await server.destroy();
  expect(existsSync(server.folder)).toBe(false);
});

test('other users of the machine cannot log in', async () => {
  const url = new URL((await createDatabase()).url);
  url.password = 'wrong';
  await expect(openDatabase(url.href).connect()).rejects.toThrow(/password authentication failed/);
});

test('a standby follows its primary, and a copy does not', async () => {
  const primary = await startPostgres();
  const database = await createDatabase(primary);
  await database.query('create table events as select 1 as id');
  const standby = openDatabase((await startStandby(primary)).url(database.name));
  const copy = openDatabase((await startCopy(primary)).url(database.name));

  await database.query('insert into events values (2)');

  await expect.poll(() => standby.query('table events'), { timeout: 30_000 }).toEqual([{ id: 1 }, { id: 2 }]);
  expect(await copy.query('table events')).toEqual([{ id: 1 }]);
});

test('a server that cannot start reports its own reason', async () => {
  await expect(startPostgres({ settings: { wal_level: 'lots' } })).rejects.toThrow(/invalid value.*wal_level/);
});

test('a wrong LAKEJOIN_PG_BIN is named', async () => {
  vi.stubEnv('LAKEJOIN_PG_BIN', await temporaryFolder());
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(startPostgres()).rejects.toThrow(/LAKEJOIN_PG_BIN is .* does not hold initdb/);
});
