import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { tableFromIPC } from 'apache-arrow';
import { expect, onTestFinished, test } from 'vitest';
import { CLI_FILE } from '../../src/demo/cli.js';
import { temporaryFolder } from '../support/folder.js';
import { TestPipeline } from '../support/pipeline.js';

const SALES = {
  sql: `
    create table sales (id bigint primary key, state text, amount numeric(20, 2));
    insert into sales values (1, 'WA', 1.50), (2, '', 2), (3, null, null), (9007199254740993, 'OR', 123456789012345678.91)`,
  tables: { sales: { query: 'select * from sales', key: ['id'], partition_by: ['state'] } },
};
const LISTING = 'select id, state, amount from sales order by id';

/** Starts a query with a temporary folder of its own. */
async function startQuery(pipeline: TestPipeline, ...args: string[]) {
  const scratch = await temporaryFolder();
  const env = { ...process.env, TMPDIR: scratch };
  const child = spawn(process.execPath, [CLI_FILE, 'query', ...args], { cwd: pipeline.folder, env });
  onTestFinished(() => void child.kill('SIGKILL'));
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
  const ended = once(child, 'close').then(async ([code, signal]) => {
    return { code, signal, stderr, left: await readdir(scratch) };
  });
  return { child, scratch, ended };
}

test('every format gives the merged rows from S3, without Postgres or state', async () => {
  const writer = await TestPipeline.create({ ...SALES, storage: 'minio' });
  await writer.sync();
  await writer.sync(`update sales set state = 'OR', amount = 9.99 where id = 1`);
  const reader = await writer.elsewhere({ source: { postgres: '${NOT_SET_ANYWHERE}' } });
  const text = async (...flags: string[]) => (await reader.run('query', ...flags, LISTING)).stdout.split('\n');
  async function bytes(format: string): Promise<Buffer> {
    const { child, ended } = await startQuery(reader, '--format', format, LISTING);
    const pieces = await child.stdout.toArray();
    expect(await ended).toMatchObject({ code: 0, left: [] });
    return Buffer.concat(pieces);
  }

  expect(await text()).toEqual([
    '              id | state |                amount',
    '-----------------+-------+----------------------',
    '               1 | OR    |                  9.99',
    '               2 |       |                  2.00',
    '               3 | NULL  |                  NULL',
    '9007199254740993 | OR    | 123456789012345678.91',
    '(4 rows)',
    '',
  ]);
  expect((await text('--format=csv')).slice(0, 4)).toEqual(['id,state,amount', '1,OR,9.99', '2,"",2.00', '3,,']);
  expect((await text('--format=json'))[3]).toBe('{"id":9007199254740993,"state":"OR","amount":123456789012345678.91}');
  expect([...tableFromIPC(await bytes('arrow')).getChild('state')!]).toEqual(['OR', '', null, 'OR']);
  expect((await bytes('parquet')).toString('latin1')).toMatch(/^PAR1[^]*amount[^]*PAR1$/);
  expect(await reader.query(`select id from SALES where state = '' or state is null order by id`)).toEqual([
    { id: 2 },
    { id: 3 },
  ]);
  expect(existsSync(reader.stateFolder)).toBe(false);
});

test('the past can be read until it is cleaned', async () => {
  const pipeline = await TestPipeline.create(SALES);
  await pipeline.sync();
  await pipeline.sync(`update sales set amount = 7 where id = 1; delete from sales where id = 2`);
  const [loaded] = (await pipeline.instants('sales')) as [string];
  const read = async (...flags: string[]) =>
    (await pipeline.query('from sales where id < 3 order by id', ...flags)).map(({ amount }) => amount);

  expect(await read()).toEqual([7]);
  expect(await read('--as-of', loaded)).toEqual([1.5, 2]);
  expect(await read('--read-optimized')).toEqual([1.5, 2]);
  expect(await pipeline.query('select id from sales', '--since', loaded)).toEqual([{ id: 1 }]);

  await pipeline.run('compact', '--purge');

  expect(await read('--read-optimized')).toEqual([7]);
  for (const flag of ['--as-of', '--since']) {
    expect(await pipeline.attempt('query', flag, loaded, LISTING)).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(`${flag} ${loaded} is no longer kept for sales.`),
    });
  }
});

test('a failure gives its cause, its remedy and an exit code', async () => {
  const pipeline = await TestPipeline.create(SALES);
  async function expectFailure(args: string[], code: number, stderr: RegExp): Promise<void> {
    expect(await pipeline.attempt('query', ...args)).toEqual({
      code,
      stdout: '',
      stderr: expect.stringMatching(stderr),
    });
  }

  await expectFailure([LISTING], 1, /has no commit .* yet\.\nStart `lakejoin run`/);
  await pipeline.sync();
  await expectFailure(['from sale'], 2, /no table "sale" .*\nDid you mean sales\?/);
  await expectFailure(['--as-of', 'yesterday', LISTING], 2, /is not a time\.\nGive an instant/);
  await expectFailure([`from read_text('lakejoin.yaml')`], 2, /read_text is not available/);

  const base = (await pipeline.files('sales')).find((path) => /^state=WA.*\.parquet$/.test(path))!;
  await pipeline.store.put(`sales/${base}`, Buffer.from('not Parquet at all'));
  await expectFailure([LISTING], 1, new RegExp(`sales/${base} is damaged.*\n.*verify --repair`));
  expect(await pipeline.query(`select id from sales where state = ''`)).toEqual([{ id: 2 }]);
});

test('a signal or a closed pipe ends a query at once, and leaves no files', async () => {
  const pipeline = await TestPipeline.create(SALES);
  await pipeline.sync();
  const endless = 'from sales, range(1000000000000) r(n)';

  const computing = await startQuery(pipeline, `select max(hash(id + n)) ${endless}`);
  await expect
    .poll(() => readdir(computing.scratch, { recursive: true }), { timeout: 30_000 })
    .toContainEqual(expect.stringMatching(/\.parquet$/));
  computing.child.kill('SIGINT');
  expect(await computing.ended).toEqual({ code: null, signal: 'SIGINT', stderr: '', left: [] });

  const writing = await startQuery(pipeline, '--format=json', endless);
  await once(writing.child.stdout, 'readable');
  writing.child.kill('SIGTERM');
  writing.child.stdout.resume();
  expect(await writing.ended).toEqual({ code: null, signal: 'SIGTERM', stderr: '', left: [] });

  const piped = await startQuery(pipeline, '--format=csv', endless);
  await once(piped.child.stdout, 'data');
  piped.child.stdout.destroy();
  expect(await piped.ended).toEqual({ code: 0, signal: null, stderr: '', left: [] });
});
