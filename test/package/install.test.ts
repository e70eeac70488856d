/** The working tree becomes a repository elsewhere, and is installed from there as users install it. */
import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { nodeOfVersion } from '../../scripts/tools.js';
import { shopSql } from '../../src/demo/shop.js';
import { temporaryFolder } from '../support/folder.js';
import { TestPipeline } from '../support/pipeline.js';
import { createDatabase } from '../support/postgres.js';
import { ROOT, shell, TSC } from './shell.js';

/** A first install downloads every package. */
vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

const SHIPPED = [
  'CHANGELOG.md',
  'LICENSE',
  'README.md',
  'deploy',
  'docs',
  'examples',
  'lakejoin.schema.json',
  'package.json',
  'sql',
];

const folder = await mkdtemp(join(tmpdir(), 'lakejoin-test-'));
const repository = join(folder, 'repository');
const node = { 20: await nodeOfVersion(20), 24: await nodeOfVersion(24) };

beforeAll(async () => {
  const { stdout } = await shell(ROOT)('git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of stdout.split('\0').filter((it) => it && existsSync(join(ROOT, it)))) {
    await cp(join(ROOT, file), join(repository, file));
  }
  const run = shell(repository, [], { GIT_CONFIG_GLOBAL: '/dev/null' });
  await run('git', 'init');
  await run('git', 'add', '.');
  await run('git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '--message=Test');
});

afterAll(() => rm(folder, { recursive: true, force: true }));

/** A load, and a checkpoint, from Postgres to S3. Nothing but its own JSON may come between the user and the log. */
async function expectMainJob(bin: string, major: 20 | 24): Promise<void> {
  const rig = await TestPipeline.create({ storage: 'minio' });
  const run = shell(rig.folder, [bin, node[major]]);
  expect((await run('node', '--version')).stdout).toMatch(`v${major}.`);
  const logs = [await run('lakejoin', 'run', '--once')];
  await rig.sql("insert into orders values (4, 42, 1); update customers set state = 'TX' where customer_id = 1");
  logs.push(await run('lakejoin', 'run', '--once'));

  expect(await rig.expectEqual()).toBe(4);
  const lines = logs.flatMap(({ stderr }) => stderr.trim().split('\n'));
  expect(lines.map((line) => JSON.parse(line).msg)).toEqual(expect.arrayContaining(['Loaded', 'Checkpoint']));
}

async function expectDemo(bin: string, major: 20 | 24): Promise<void> {
  const { stdout, stderr } = await shell(await temporaryFolder(), [bin, node[major]])('lakejoin', 'demo');
  expect(stderr).toBe('');
  expect(stdout).toContain('The lake equals Postgres: the same 4 rows');
}

describe('from `npm pack` on a fresh clone, in a project, on Node.js 20', () => {
  const project = join(folder, 'project');
  const bin = join(project, 'node_modules', '.bin');
  const inProject = shell(project, [node[20]]);
  let tarball: string;

  beforeAll(async () => {
    await mkdir(join(repository, 'dist', 'gone'), { recursive: true });
    await writeFile(join(repository, 'dist', 'gone', 'stale.js'), '');
    tarball = join(repository, (await shell(repository, [node[20]])('npm', 'pack')).stdout.trim().split('\n').at(-1)!);
    await mkdir(project);
    await writeFile(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
    // It fails if any dependency, as resolved today and without our lock file, has given up Node.js 20.
    await inProject('npm', 'install', '--engine-strict', '--ignore-scripts', tarball);
  });

  test('the tarball has what users need, and no tests, benchmarks or stale files', async () => {
    const files = (await inProject('tar', '-tzf', tarball)).stdout.trim().replaceAll('package/', '').split('\n');

    const { stdout } = await shell(repository)('git', 'ls-files', ...SHIPPED);
    const unbuilt = files.filter((file) => !/^(dist|node_modules)\//.test(file));
    expect(unbuilt.sort()).toEqual(stdout.trim().split('\n').sort());
    expect(files.filter((file) => /stale|tsbuildinfo|^node_modules\/(?!fastest-levenshtein)/.test(file))).toEqual([]);
  });

  test('the command runs the main job', () => expectMainJob(bin, 20));

  test('the command runs the demo', () => expectDemo(bin, 20));

  test("the docs' example type-checks against what the install brought, and runs on Node.js 20 and 24", async () => {
    const [, example] = /```ts\n(.*?)```/s.exec(await readFile(join(ROOT, 'docs', 'library.md'), 'utf8'))!;
    await writeFile(join(project, 'example.ts'), example!);
    await cp(new URL('consumer.ts.txt', import.meta.url), join(project, 'consumer.ts'));
    const options = ['--strict', '--module', 'nodenext', '--target', 'es2022', '--skipDefaultLibCheck'];
    await inProject('node', TSC, ...options, 'example.ts', 'consumer.ts');

    for (const major of [20, 24] as const) {
      const database = await createDatabase();
      await database.query(`${shopSql('schema')}\n${shopSql('seed')}`);
      // The name is the slot's, which the whole server shares.
      const script = join(project, `${database.name}.js`);
      await writeFile(script, (await readFile(join(project, 'example.js'), 'utf8')).replace('shop', database.name));
      const run = shell(await temporaryFolder(), [node[major]], { DATABASE_URL: database.url });

      const { stdout, stderr } = await run('node', script);

      expect({ stdout, stderr }).toEqual({ stdout: 'enriched_orders: 3 new rows\nAlice placed order 1\n', stderr: '' });
    }
  });
});

describe('from a git URL, with --global, on Node.js 24', () => {
  const prefix = join(folder, 'global');
  const bin = join(prefix, 'bin');

  beforeAll(async () => {
    const url = `git+${pathToFileURL(repository)}`;
    await shell(folder, [node[24]])('npm', 'install', '--global', `--prefix=${prefix}`, url);
  });

  test('the command runs the main job', () => expectMainJob(bin, 24));

  test('the command runs the demo', () => expectDemo(bin, 24));
});
