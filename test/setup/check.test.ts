import { once } from 'node:events';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tool } from '../../scripts/tools.js';
import { Cli } from '../../src/demo/cli.js';
import { freePort } from '../../src/demo/free-port.js';
import type { PrivatePostgres } from '../../src/demo/private-postgres.js';
import { execute } from '../../src/demo/programs.js';
import type { CheckReport } from '../../src/setup/check.js';
import { asReader, leftovers } from '../e2e/postgres/steps.js';
import { createBucket } from '../support/minio.js';
import { TestPipeline } from '../support/pipeline.js';
import { createDatabase, startPostgres } from '../support/postgres.js';

const ODD = `"x\n; drop table orders; --"`;

/** Each finding of a status, as `subject: message`. */
function found(stdout: string, status = 'problem'): string[] {
  const { findings } = JSON.parse(stdout) as CheckReport;
  return findings.filter((it) => it.status === status).map(({ subject, message }) => `${subject}: ${message}`);
}

const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

async function administer(server: PrivatePostgres, pipeline: TestPipeline, script: string): Promise<void> {
  const file = join(pipeline.folder, 'setup.sql');
  await writeFile(file, script);
  await execute(join(server.bin, 'psql'), ['-X', '-v', 'ON_ERROR_STOP=1', '-f', file, pipeline.database.url]);
}

test.each(['its own publication', 'a shared publication'])(
  'what --sql prints makes a bare role run, with %s',
  async (kind) => {
    const isShared = kind.includes('shared');
    const server = await startPostgres({ settings: { wal_level: 'replica', max_replication_slots: 0 } });
    const pipeline = await TestPipeline.create({
      database: await createDatabase(server),
      sql: `revoke all on schema public from public; create schema "Sales"; create role "App Owner";
          create table orders (id int primary key, amount numeric); insert into orders values (1, 1.5);
          alter table orders enable row level security, replica identity nothing, owner to "App Owner";
          create unlogged table "Sales".${ODD} (id int not null unique); insert into "Sales".${ODD} values (1)`,
      tables: {
        orders: { query: 'select * from orders', key: ['id'] },
        odd: { query: `select * from "Sales".${ODD}`, key: ['id'] },
      },
    });
    const role = await asReader(pipeline, isShared ? { publication: 'For Lake' } : {});
    await pipeline.sql(`alter role ${role} noreplication`);

    const { code, stdout } = await pipeline.attempt('check', '--json');
    expect(code).toBe(1);
    expect(found(stdout)).toEqual(
      matching(
        /^server: .*wal_level = replica/,
        /^server: max_replication_slots is 0/,
        /^role: .*may not replicate/,
        ...[
          /no primary key/,
          /orders is in a schema/,
          /row-level security/,
          /orders is one that the role may not read/,
        ],
        ...[/is unlogged/, /no primary key/, /is in a schema/, /may not read/],
        ...(isShared
          ? [/For Lake.*is not in this database/]
          : [/may not create/, /App Owner owns orders/, /postgres owns/]),
      ),
    );
    const script = (await pipeline.run('check', '--sql')).stdout;
    expect(await leftovers(pipeline)).toEqual([]);
    expect(await readdir(pipeline.folder)).toEqual(['lakejoin.yaml']);

    await administer(server, pipeline, script);
    await server.stop();
    await server.start();
    expect((await pipeline.run('check')).stdout).toContain('orders: will be created');
    await pipeline.sync();
    await pipeline.sync(`update orders set amount = 2; insert into "Sales".${ODD} values (2)`);
    expect([await pipeline.expectEqual('orders'), await pipeline.expectEqual('odd')]).toEqual([1, 2]);
    const [rights] = await pipeline.sql(
      `select pg_has_role($1, 'postgres', 'member') as "isSuperuser", has_table_privilege($1, 'orders', 'update') as "mayWrite"`,
      [role],
    );
    expect(rights).toEqual({ isSuperuser: false, mayWrite: !isShared });
  },
);

test('no problem hides another, and --sql never publishes a table whose writes would then fail', async () => {
  const pipeline = await TestPipeline.create({
    sql: 'create table t (id int primary key); create table keyless (id int); create view v as select 1 as id',
  });
  const query = (query: string) => ({ query, key: ['id'] });
  const listener = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void listener.close());
  await once(listener, 'listening');
  await pipeline.store.put('occupied/notes.txt', Buffer.from('mine'));
  await pipeline.configure({
    source: { postgres: pipeline.database.url, publication: 'wanted' },
    state: './lakejoin.yaml/state',
    http: (listener.address() as AddressInfo).port,
    tables: {
      garbled: query('selec id from t'),
      absent: query('select id from nowhere'),
      unstable: query('select id, random() as r from t'),
      misspelt: query('select id, nme from t'),
      keyless: {},
      v: {},
      occupied: query('select id from t'),
    },
  });
  const { code, stdout } = await pipeline.attempt('check', '--json');
  expect(code).toBe(2);
  expect(found(stdout)).toEqual(
    matching(
      ...[/^tables: .*keyless has no primary key/, /^tables: .* v is a view/],
      ...[/^queries: .*garbled/, /^queries: .*nowhere/, /^queries: .*unstable/, /^queries: .*misspelt/],
      ...[/^publication: .*wanted/, /^lake: .*occupied is not a Hudi table/, /^state: .*ENOTDIR/],
    ),
  );
  expect(found(stdout, 'warning')).toContainEqual(expect.stringMatching(/^http: .*in use/));

  const script = await pipeline.attempt('check', '--sql');
  expect(script).toMatchObject({ code: 2, stdout: expect.stringContaining('NOT SOLVED HERE: The table keyless') });
  await pipeline.sql(script.stdout);
  expect(await pipeline.sql('select tablename from pg_publication_tables')).toEqual([{ tablename: 't' }]);

  await pipeline.configure({ source: { postgres: `postgres://me:hunter2@127.0.0.1:${await freePort()}/shop` } });
  const { stdout: text } = await pipeline.attempt('check');
  expect(text).toMatch(/FAIL +server .*cannot be reached[^]*FAIL +queries .*garbled[^]*FAIL +lake[^]*Found 4 problems/);
  expect(text).not.toContain('hunter2');
});

test('the documented policy is enough for every command, and check notices each right that is taken from it', async () => {
  const { bucket, endpoint, env: root } = await createBucket();
  const pipeline = await TestPipeline.create({ config: { storage: { url: `s3://${bucket}/silver`, endpoint } } });
  const documented = /```json\n(\{\s+"Version"[^`]*)```/.exec(await readFile('docs/setup.md', 'utf8'))![1]!;
  expect(JSON.parse(documented)).toEqual(JSON.parse(await readFile('minio/policy.json', 'utf8')));

  const host = endpoint.replace('//', `//${root.AWS_ACCESS_KEY_ID}:${root.AWS_SECRET_ACCESS_KEY}@`);
  const options = { env: { HOME: pipeline.folder, PATH: process.env.PATH, MC_HOST_store: host } };
  const admin = async (...args: string[]) => execute(await tool('mc'), ['admin', ...args], options);
  const allow = async (without = 'nothing') => {
    const file = join(pipeline.folder, 'policy.json');
    await writeFile(
      file,
      documented
        .replaceAll(':::lake', `:::${bucket}`)
        .replace(without, without.includes('Bucket') ? 's3:GetBucketLocation' : 's3:GetObjectTagging'),
    );
    await admin('policy', 'create', 'store', bucket, file);
  };
  await allow();
  await admin('user', 'add', 'store', bucket, 'least-rights');
  await admin('policy', 'attach', 'store', bucket, '--user', bucket);
  const cli = new Cli(pipeline.folder, { ...root, AWS_ACCESS_KEY_ID: bucket, AWS_SECRET_ACCESS_KEY: 'least-rights' });
  const json = async (...args: string[]) => JSON.parse(await cli.run(...args, '--json'));

  expect(await json('check')).toMatchObject({ ok: true, preview: { snapshotReason: 'this is the first load' } });
  expect(await pipeline.store.list('')).toEqual([]);
  await cli.run('run', '--once');
  await pipeline.sql('update orders set order_value = 1 where order_id = 1');
  expect(await json('resync')).toEqual({ tables: { enriched_orders: { inserts: 0, updates: 1, deletes: 0 } } });
  expect(await json('compact', '--purge')).toMatchObject({
    dryRun: false,
    tables: [{ table: 'enriched_orders', logs: 1 }],
  });
  expect(await json('verify')).toMatchObject({
    equal: true,
    tables: [{ table: 'enriched_orders', rows: 3, equal: true }],
  });

  const objects = await pipeline.store.list('');
  for (const action of ['s3:ListBucket', 's3:GetObject', 's3:PutObject', 's3:DeleteObject']) {
    await allow(action);
    const { stdout } = await json('check').catch((error) => error);
    expect(found(stdout), action).toContainEqual(expect.stringMatching(/^storage: .*access is denied/));
  }
  expect(await pipeline.store.list('')).toEqual(objects);
  const { stdout } = await json('verify', 'unknown').catch((error) => error);
  expect(JSON.parse(stdout)).toMatchObject({ error: { kind: 'config', remedy: 'Choose among enriched_orders.' } });
});
