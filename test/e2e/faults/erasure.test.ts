import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect, test } from 'vitest';
import { parseLogFile } from '../../../src/hudi/log-block.js';
import { temporaryFolder } from '../../support/folder.js';
import { eventually, localFiles, logged, RAISE_PRICES, Rig, SNAPSHOT } from './rig.js';

/** Values of rows that must go. The key is one, since delete blocks and the key index hold it. */
const SECRETS = ['zq7xkey', 'Vb4wName', 'Jf9ySolo', 'Hn2mCity'];

const PEOPLE = {
  sql: `
    create table people (id text primary key, name text, city text, region text);
    create table orders (order_id int primary key, order_value int);
    insert into orders values (1, 1);
    insert into people values
      ('zq7xkey', 'Vb4wName', 'Salem', 'shared'), ('ann', 'Ann', 'Salem', 'shared'), ('solo', 'Jf9ySolo', 'Reno', 'alone')`,
  tables: {
    people: { query: 'select * from people', key: ['id'], partition_by: ['region'] },
    orders: { query: 'select * from orders', key: ['order_id'] },
  },
};
/** Puts one secret in a log, beside those in base files. */
const MOVE = `update people set city = 'Hn2mCity' where id = 'zq7xkey'`;
const FORGET = `delete from people where id <> 'ann'`;

test('deleted rows leave storage and state by themselves, in quiet partitions too', async () => {
  const rig = await Rig.create(PEOPLE);
  const { pipeline } = rig;
  await pipeline.sync();
  await pipeline.sync(MOVE);
  await expectAllFound(rig);

  await pipeline.configure({ retain: '2s' });
  const service = await rig.serve();
  await pipeline.sql(FORGET);
  await pipeline.caughtUp(service);
  await eventually(async () => expect(await traces(rig)).toEqual({ storage: [], state: [] }));
  await pipeline.sql(`update people set city = 'Bend'`);
  await rig.expectCaughtUp(service);
  expect(service.output).not.toContain(SNAPSHOT);
});

test.for(['running', 'stopped'])(
  'with the service %s, compact --purge erases rows that were just deleted',
  async (state) => {
    const rig = await Rig.create({ ...PEOPLE, config: { checkpoint: '1h' } });
    const { pipeline } = rig;
    await pipeline.sync();
    await pipeline.sync(MOVE);
    await expectAllFound(rig);
    if (state === 'running') await logged(pipeline.start(), '"Streaming"');

    await pipeline.sql(FORGET);
    await pipeline.run('compact', '--purge');
    expect(await traces(rig)).toEqual({ storage: [], state: [] });
    await rig.expectEqual();
    expect(await pipeline.sync(RAISE_PRICES)).not.toContain(SNAPSHOT);
    await rig.expectEqual();
  },
);

test('a former writer that waits as a standby drops the rows in its state', async () => {
  const former = await Rig.create({ ...PEOPLE, config: { retain: '2s' } });
  await former.pipeline.sync(MOVE);
  await expectAllFound(former);
  await (await former.elsewhere()).serve();
  await former.pipeline.sql(FORGET);
  former.pipeline.start();
  await eventually(async () => expect(await traces(former)).toEqual({ storage: [], state: [] }));
});

/** Shows that the search can find each secret. */
async function expectAllFound(rig: Rig): Promise<void> {
  expect(await traces(rig)).toEqual({ storage: SECRETS, state: SECRETS });
}

/** The secrets that are in any file's name, bytes or decoded contents. */
async function traces(rig: Rig): Promise<{ storage: string[]; state: string[] }> {
  const search = async (files: ReadonlyMap<string, Buffer>) => {
    const folder = await temporaryFolder();
    const texts = await Promise.all(
      Array.from(
        files,
        async ([name, body]) => `${name} ${body.toString('latin1')} ${await decode(name, body, files, folder)}`,
      ),
    );
    return SECRETS.filter((secret) => texts.some((text) => text.includes(secret)));
  };
  return {
    storage: await search(await rig.objects()),
    state: await search(await localFiles(rig.pipeline.stateFolder)),
  };
}

async function decode(name: string, body: Buffer, files: ReadonlyMap<string, Buffer>, folder: string): Promise<string> {
  const file = join(folder, name);
  await mkdir(dirname(file), { recursive: true });
  if (body.subarray(0, 6).toString() === '#HUDI#') {
    const blocks = parseLogFile(body, name).map(async (block, index) =>
      block.kind === 'data' ? decode(`${name}-${index}`, block.parquet, files, folder) : JSON.stringify(block),
    );
    return (await Promise.all(blocks)).join();
  }
  await writeFile(file, body);
  if (body.subarray(0, 4).toString() === 'PAR1') return dump(':memory:', file);
  if (name !== 'state.duckdb') return '';
  const log = files.get(`${name}.wal`);
  if (log) await writeFile(`${file}.copy.wal`, log);
  await writeFile(`${file}.copy`, body);
  return dump(`${file}.copy`);
}

/** Every row of a Parquet file, or else of the database's tables, dead ones included. */
async function dump(database: string, parquet?: string): Promise<string> {
  const instance = await DuckDBInstance.create(database, { threads: '1' });
  const connection = await instance.connect();
  const rows = async (sql: string) => (await connection.runAndReadAll(sql)).getRowsJson();
  try {
    if (parquet) return JSON.stringify(await rows(`from read_parquet('${parquet}')`));
    let text = '';
    for (const [table] of await rows('show tables')) text += JSON.stringify(await rows(`from "${table}"`));
    return text;
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}
