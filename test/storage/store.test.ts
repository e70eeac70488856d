import { randomBytes } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import PQueue from 'p-queue';
import { describe, expect, test } from 'vitest';
import { probeConditionalWrites } from '../../src/storage/probe.js';
import { temporaryFolder } from '../support/folder.js';
import { folderLocation, keysOf, open, s3Location, startCounter, textOf } from './stores.js';

const bytes = (value: string) => Buffer.from(value);

describe.each([
  ['a folder', folderLocation],
  ['S3', s3Location],
])('a store in %s', (_, newLocation) => {
  const newStore = async () => open(await newLocation());

  test('starts empty', async () => {
    const store = await newStore();
    expect(await store.get('a/b')).toBeUndefined();
    expect(await store.list('')).toEqual([]);
    expect(await store.download('a/b', join(await temporaryFolder(), 'file'))).toBe(false);
    expect(await store.copy('a/b', 'c/d')).toBe(false);
    await store.delete(['a/b']);
    await store.delete([]);
    expect(await store.list('c/')).toEqual([]);
  });

  test('gives back what was put, under a version that follows the body', async () => {
    const store = await newStore();
    await store.put('a/b', bytes('one'));
    const first = await store.get('a/b');
    await store.put('a/b', bytes(''));
    const second = await store.get('a/b');
    expect([first!.body, second!.body]).toEqual([bytes('one'), bytes('')]);
    expect(second!.version).not.toBe(first!.version);
    expect(await store.get('a')).toBeUndefined();
    expect(await store.get('a/b/c')).toBeUndefined();
  });

  test('a copy replaces what is there', async () => {
    const store = await newStore();
    await store.put('staging/file', Buffer.from('new'));
    await store.put('table/file', Buffer.from('old'));
    expect(await store.copy('staging/file', 'table/file')).toBe(true);
    expect((await store.get('table/file'))?.body.toString()).toBe('new');
  });

  test.each([0, 1000, 8 * 2 ** 20, 17 * 2 ** 20 + 1])('uploads, copies and downloads %i bytes', async (size) => {
    const [store, folder, body] = [await newStore(), await temporaryFolder(), randomBytes(size)];
    await writeFile(join(folder, 'in'), body);
    await store.upload('staging/file', join(folder, 'in'));
    await rm(join(folder, 'in'));
    expect(await store.copy('staging/file', 'table/file')).toBe(true);
    expect(await store.copy('staging/file', 'table/file')).toBe(true);
    await store.delete(['staging/file']);
    expect(await store.copy('staging/file', 'table/file')).toBe(false);
    expect(await store.download('table/file', join(folder, 'out'))).toBe(true);
    expect((await readFile(join(folder, 'out'))).equals(body)).toBe(true);
  });

  test('does not take a missing local file or folder for a missing object', async () => {
    const [store, folder] = [await newStore(), await temporaryFolder()];
    await store.put('a', bytes('x'));
    await expect(store.download('a', join(folder, 'no/file'))).rejects.toMatchObject({ kind: 'fatal' });
    await expect(store.upload('b', join(folder, 'none'))).rejects.toMatchObject({ kind: 'fatal' });
    expect(await keysOf(store, '')).toEqual(['a']);
  });

  test('keeps any partition value in a key', async () => {
    const store = await newStore();
    const values = ['a b', ' ', 'a+b', 'a%2Fb%3Dc', '%', 'Zürich', '東京', '😀', '\uffff', '\u0085', '\u2028'];
    const keys = [...values, '<&>', '&amp;', "(!~$,;@')", '..', 'x.lock'].map((value) => `t/v=${value}/.f.log`);
    for (const key of keys) {
      await store.put(`staging/${key}`, bytes(key));
      expect(await store.copy(`staging/${key}`, key)).toBe(true);
      expect(await textOf(store, key)).toBe(key);
      expect(await keysOf(store, key.replace('.f.log', ''))).toEqual([key]);
    }
    expect(await keysOf(store, 't/')).toEqual(keys.toSorted((a, b) => Buffer.compare(bytes(a), bytes(b))));
    await store.delete(await keysOf(store, ''));
    expect(await store.list('')).toEqual([]);
  });

  test.each(['../outside', 'a/../../b', '/a', 'a//b', 'a/', ''])('refuses the key %j', async (key) => {
    const store = await newStore();
    await expect(store.put(key, bytes('x'))).rejects.toThrow('not a valid object name');
    await expect(store.delete([key])).rejects.toThrow('not a valid object name');
  });

  test('lists by prefix, depth and starting point', async () => {
    const store = await newStore();
    for (const key of ['t/b', 't/a/x', 't/a.y', 't/c/d/e', 'tt/a', 'u']) await store.put(key, bytes(key));
    expect(await keysOf(store, 't/')).toEqual(['t/a.y', 't/a/x', 't/b', 't/c/d/e']);
    expect(await keysOf(store, 't/', { shallow: true })).toEqual(['t/a.y', 't/b']);
    expect(await keysOf(store, 't/', { after: 't/a/x' })).toEqual(['t/b', 't/c/d/e']);
    expect(await keysOf(store, 't/', { shallow: true, after: 't/a.y' })).toEqual(['t/b']);
    const [object] = await store.list('tt/');
    expect(object!.size).toBe(4);
    expect(Math.abs(object!.modified - Date.now())).toBeLessThan(60_000);
  });

  test('lists and deletes more than one page', async () => {
    const store = await newStore();
    const keys = Array.from({ length: 1010 }, (_, index) => `t/a +${1000 + index}`);
    await new PQueue({ concurrency: 8 }).addAll(keys.map((key) => () => store.put(key, bytes('x'))));
    expect(await keysOf(store, 't/')).toEqual(keys);
    await store.delete(keys);
    expect(await store.list('')).toEqual([]);
  });

  test('swaps only at the expected version', async () => {
    const store = await newStore();
    const first = await store.swap('p/head', bytes('one'), undefined);
    expect(await store.swap('p/head', bytes('no'), undefined)).toBeUndefined();
    const second = await store.swap('p/head', bytes('two'), first);
    expect(await store.swap('p/head', bytes('no'), first)).toBeUndefined();
    expect(await store.get('p/head')).toEqual({ body: bytes('two'), version: second });
    await store.delete(['p/head']);
    expect(await store.swap('p/head', bytes('no'), second)).toBeUndefined();
    expect(await store.list('')).toEqual([]);
  });

  test('lets one of many simultaneous creators win', async () => {
    const store = await newStore();
    const versions = await Promise.all([...'abcdefgh'].map((name) => store.swap('head', bytes(name), undefined)));
    expect(versions.filter(Boolean)).toEqual([(await store.get('head'))!.version]);
  });

  test('loses no swap among racing processes, which print no warning', async () => {
    const location = await newLocation();
    const children = [1, 2, 3, 4].map(() => startCounter(location, 40));
    const outputs = await Promise.all(children.map((child) => Promise.all([text(child.stdout!), text(child.stderr!)])));
    expect(outputs.map(([, errors]) => errors).join('')).toBe('');
    const written = outputs.flatMap(([values]) => values.trim().split('\n').map(Number));
    expect(written.sort((a, b) => a - b)).toEqual(Array.from({ length: 160 }, (_, index) => index + 1));
    expect(await textOf(await open(location), 'counter')).toBe('160');
  });

  test('passes the probe, which leaves nothing', async () => {
    const store = await newStore();
    await probeConditionalWrites(store, 'p/probe');
    expect(await store.list('')).toEqual([]);
  });
});
