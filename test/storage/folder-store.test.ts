import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { draftName } from '../../src/storage/folder-drafts.js';
import { replaceUnderLock } from '../../src/storage/folder-lock.js';
import { folderLocation, keysOf, open, startCounter, textOf } from './stores.js';

test('reading creates nothing', async () => {
  const location = await folderLocation();
  const store = await open(location);
  await Promise.all([store.get('a'), store.list(''), store.copy('a', 'b/c'), store.delete(['a/b'])]);
  expect(existsSync(location.path)).toBe(false);
});

test('a copy is a hard link, and deletes remove the folders that they empty', async () => {
  const location = await folderLocation();
  const store = await open(location);
  await store.put('staging/1/a', Buffer.from('x'));
  await store.copy('staging/1/a', 't/p/a');
  expect((await stat(join(location.path, 't/p/a'))).nlink).toBe(2);
  await store.swap('t/head', Buffer.from('x'), undefined);
  await store.delete(['staging/1/a', 't/p/a']);
  store.close();
  expect(await readdir(location.path, { recursive: true })).toEqual(['t', 't/head']);
});

test('writers survive the removal of emptied folders, and readers see whole files only', async () => {
  const store = await open(await folderLocation());
  const body = Buffer.alloc(100_000, 1);
  const write = async (name: string) => {
    for (let round = 0; round < 100; round++) {
      await store.put(`a/b/c/${name}`, body);
      expect(await store.copy(`a/b/c/${name}`, `a/d/e/${name}`)).toBe(true);
      for (const { size } of await store.list('')) expect(size).toBe(body.length);
      await store.delete([`a/b/c/${name}`, `a/d/e/${name}`]);
    }
  };
  await Promise.all(['x', 'y', 'z'].map(write));
  expect(await store.list('')).toEqual([]);
});

test('a holder that is paused after its comparison is fenced', async () => {
  const location = await folderLocation();
  const store = await open(location);
  const version = await store.swap('head', Buffer.from('first'), undefined);
  const draft = join(location.path, 'prepared', draftName());
  await mkdir(join(location.path, 'prepared'));
  await writeFile(draft, 'paused');
  const outcome = await replaceUnderLock(draft, join(location.path, 'head'), async () => {
    expect(await keysOf(store, '')).toEqual(['head']);
    expect(await store.swap('head', Buffer.from('successor'), version)).toBeDefined();
    return true;
  });
  expect(outcome).toBe('fenced');
  expect(await textOf(store, 'head')).toBe('successor');
});

test.each(['SIGKILL', 'SIGCONT'] as const)('a process stopped in the lock, then %s, undoes nothing', async (signal) => {
  const location = await folderLocation();
  const store = await open(location);
  const child = startCounter(location, Infinity);
  await once(child.stdout!, 'data');
  child.stdout!.resume();
  const holders = () => readdir(join(location.path, 'counter.lock')).catch(() => []);
  do {
    child.kill('SIGCONT');
    await sleep(Math.random() * 5);
    child.kill('SIGSTOP');
    await sleep(30);
  } while ((await holders()).length === 0);
  if (signal === 'SIGKILL') child.kill(signal);

  const started = performance.now();
  expect(await store.swap('counter', Buffer.from('1000000'), (await store.get('counter'))!.version)).toBeDefined();
  expect(performance.now() - started).toBeLessThan(5000);
  if (signal === 'SIGCONT') {
    child.kill(signal);
    await expect.poll(async () => Number(await textOf(store, 'counter')), { timeout: 10_000 }).toBeGreaterThan(1e6);
  }
  child.kill('SIGKILL');
  expect(Number(await readFile(join(location.path, 'counter'), 'utf8'))).toBeGreaterThanOrEqual(1e6);
});

test('what a killed writer left is hidden, and removed once it is old', async () => {
  const location = await folderLocation();
  const drafts = join(location.path, '.lakejoin-drafts');
  const [old, recent] = [draftName(), draftName()];
  await mkdir(drafts, { recursive: true });
  for (const name of [old, recent]) await writeFile(join(drafts, name), 'half');
  await utimes(join(drafts, old), 0, 0);
  const store = await open(location);
  await store.put('a', Buffer.from('x'));
  expect(await keysOf(store, '')).toEqual(['a']);
  expect(await readdir(drafts)).toEqual([recent]);
});

test('a name that the file system cannot hold is refused with a remedy', async () => {
  const store = await open(await folderLocation());
  await expect(store.put(`t/v=${'x'.repeat(300)}/f`, Buffer.from('x'))).rejects.toMatchObject({
    kind: 'fatal',
    remedy: expect.stringContaining('shorter values'),
  });
});
