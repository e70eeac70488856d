import { randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { probeConditionalWrites } from '../../src/storage/probe.js';
import type { Patience } from '../../src/storage/s3-requests.js';
import { S3Store } from '../../src/storage/s3-store.js';
import type { Store } from '../../src/storage/store.js';
import { FaultyS3 } from '../support/faulty-s3.js';
import { temporaryFolder } from '../support/folder.js';
import { createBucket } from '../support/minio.js';
import { keysOf, open, s3Location, textOf } from './stores.js';

const BODY = Buffer.from('body');

async function setUp(patience?: Patience) {
  const bucket = await createBucket();
  const proxy = await FaultyS3.start(bucket);
  const store = new S3Store({ kind: 's3', bucket: bucket.bucket, prefix: '', endpoint: proxy.endpoint }, patience);
  onTestFinished(() => store.close());
  return { proxy, store, file: join(await temporaryFolder(), 'file') };
}

/** How each operation fails. */
function failuresOf(store: Store, file: string): Promise<any[]> {
  const calls = [
    store.get('a'),
    store.download('a', file),
    store.put('a', BODY),
    store.swap('a', BODY, '"0123"'),
    store.copy('a', 'b'),
    store.list(''),
    store.delete(['a']),
  ];
  return Promise.all(calls.map((call) => call.catch((error) => error)));
}

async function expectAllToFail(store: Store, kind: string, advice: RegExp) {
  const failures = await failuresOf(store, join(await temporaryFolder(), 'file'));
  for (const failure of failures) {
    expect(failure).toMatchObject({ kind });
    expect(`${failure.message} ${failure.remedy}`).toMatch(advice);
  }
  return failures;
}

afterEach(() => vi.unstubAllEnvs());

describe('passing faults', () => {
  test.each([
    [409, 'ConditionalRequestConflict'],
    [500, 'InternalError'],
    [503, 'SlowDown'],
  ])('a %i is retried', async (status, code) => {
    const { proxy, store } = await setUp();
    proxy.fail({ operation: 'swap', times: 2 }, status, code);
    expect(await store.swap('head', BODY, undefined)).toBe((await store.get('head'))!.version);
    expect(proxy.requests.map(({ operation }) => operation)).toEqual(['swap', 'swap', 'swap', 'get']);
  });

  test('a swap whose reply is lost has landed, and reports a failed condition', async () => {
    const { proxy, store } = await setUp();
    proxy.dropReply({ operation: 'swap', times: 1 });
    expect(await store.swap('head', BODY, undefined)).toBeUndefined();
    expect(await textOf(store, 'head')).toBe('body');
  });

  test('a write that timed out may land later', async () => {
    const { proxy, store } = await setUp({ urgentMs: 1000, normalMs: 5000 });
    const held = proxy.hold({ operation: 'swap' });
    await expect(store.swap('head', BODY, undefined)).rejects.toMatchObject({ kind: 'unavailable' });
    held.release();
    await expect.poll(() => textOf(store, 'head')).toBe('body');
  });

  test('a body that breaks off is fetched again', async () => {
    const { proxy, store, file } = await setUp();
    const body = randomBytes(300_000);
    await store.put('a', body);
    proxy.breakBody({ operation: 'get', times: 1 }, 'cut');
    expect((await store.get('a'))!.body.equals(body)).toBe(true);
    proxy.breakBody({ operation: 'get', times: 1 }, 'cut');
    await store.download('a', file);
    expect((await readFile(file)).equals(body)).toBe(true);
  });

  test('an outage is unavailable, and the same store works after it', async () => {
    const { proxy, store } = await setUp();
    await store.put('a', BODY);
    await proxy.goDown();
    await expectAllToFail(store, 'unavailable', /cannot be reached.*storage\.endpoint/);
    await proxy.comeBack();
    expect(await textOf(store, 'a')).toBe('body');
  });

  test.each(['<Error><Code>InternalError</Code></Error>', '', '   '])('a 200 with %j is no copy', async (reply) => {
    const { proxy, store } = await setUp();
    await store.put('a', BODY);
    proxy.answer({ operation: 'copy', times: 1 }, 200, reply);
    expect(await store.copy('a', 'b')).toBe(true);
    expect(await textOf(store, 'b')).toBe('body');
  });
});

describe('deadlines', () => {
  test('a hung get or swap fails in about five seconds', async () => {
    const { proxy, store } = await setUp();
    proxy.hang({});
    const started = performance.now();
    const results = await Promise.allSettled([store.get('a'), store.swap('a', BODY, undefined)]);
    expect(results).toMatchObject(Array(2).fill({ reason: { kind: 'unavailable' } }));
    expect(performance.now() - started).toBeLessThan(7000);
  });

  test('every hung request fails, however large', async () => {
    const { proxy, store } = await setUp({ urgentMs: 500, normalMs: 1000 });
    proxy.hang({});
    const started = performance.now();
    await expectAllToFail(store, 'unavailable', /did not answer|timed out/);
    await expect(store.put('a', Buffer.alloc(8e6))).rejects.toMatchObject({ kind: 'unavailable' });
    expect(performance.now() - started).toBeLessThan(10_000);
  });

  test.each([1000, 8e6])('a body of %i bytes that stalls fails', async (size) => {
    const { proxy, store, file } = await setUp({ urgentMs: 500, normalMs: 2000 });
    await store.put('a', Buffer.alloc(size));
    proxy.breakBody({ operation: 'get' }, 'stall');
    const started = performance.now();
    const results = await Promise.allSettled([store.get('a'), store.download('a', file)]);
    expect(results).toMatchObject(Array(2).fill({ reason: { kind: 'unavailable' } }));
    expect(performance.now() - started).toBeLessThan(10_000);
  });

  test('a large body is given more time', async () => {
    const { proxy, store } = await setUp({ urgentMs: 300, normalMs: 10_000 });
    proxy.delay({ operation: 'swap' }, 600);
    expect(await store.swap('large', Buffer.alloc(1e6), undefined)).toBeDefined();
    await expect(store.swap('small', BODY, undefined)).rejects.toThrow('did not answer');
  });
});

describe('lasting faults name their remedy', () => {
  test.each([
    [403, 'AccessDenied', 'fatal', /access is denied.*s3:ListBucket/],
    [400, 'ExpiredToken', 'unavailable', /expired/],
    [500, 'InternalError', 'unavailable', /500/],
    [404, 'NotFound', 'fatal', /address of an S3 API/],
  ])('%i %s is never read as absent', async (status, code, kind, advice) => {
    const { proxy, store } = await setUp();
    proxy.fail({}, status, code);
    await expectAllToFail(store, kind, advice);
  });

  test('a missing bucket', async () => {
    const store = await open({ ...(await s3Location()), bucket: 'no-such-bucket' });
    await expectAllToFail(store, 'fatal', /no-such-bucket does not exist.*Create the bucket/);
  });

  test('a wrong region', async () => {
    const { proxy, store } = await setUp();
    proxy.answer({}, 301, '<Error><Code>PermanentRedirect</Code></Error>', { 'x-amz-bucket-region': 'eu-west-1' });
    await expectAllToFail(store, 'fatal', /storage\.region to eu-west-1/);
  });

  test.each(['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'])('a wrong %s, which is not shown', async (name) => {
    const location = await s3Location();
    vi.stubEnv(name, 'hunter2-hunter2');
    const failures = await expectAllToFail(await open(location), 'fatal', /rejects the credentials/);
    expect(inspect(failures, { depth: 9, showHidden: true })).not.toContain('hunter2');
  });

  test('no credentials', async () => {
    const [location, nowhere] = [await s3Location(), join(await temporaryFolder(), 'none')];
    for (const name of ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY']) vi.stubEnv(name, undefined);
    for (const name of ['AWS_CONFIG_FILE', 'AWS_SHARED_CREDENTIALS_FILE']) vi.stubEnv(name, nowhere);
    await expectAllToFail(await open(location), 'fatal', /no credentials.*AWS_ACCESS_KEY_ID/);
  });

  test('a web page is not an empty lake', async () => {
    const { proxy, store } = await setUp();
    proxy.answer({}, 200, '<html><body>Welcome</body></html>');
    await expect(store.list('')).rejects.toMatchObject({ kind: 'fatal' });
    await expect(store.get('a')).rejects.toMatchObject({ kind: 'fatal' });
  });

  test('a delete that fails for one key', async () => {
    const { proxy, store } = await setUp();
    const reply = '<DeleteResult><Error><Key>a</Key><Code>AccessDenied</Code></Error></DeleteResult>';
    proxy.answer({ operation: 'delete' }, 200, reply);
    await expect(store.delete(['a', 'b'])).rejects.toThrow('access is denied');
  });
});

describe('large uploads', () => {
  test.each([
    ['part', 403, 'AccessDenied'],
    ['complete-upload', 200, 'InternalError'],
  ] as const)('are aborted when a %s fails', async (operation, status, code) => {
    const { proxy, store, file } = await setUp();
    await writeFile(file, Buffer.alloc(9 * 2 ** 20));
    proxy.fail({ operation }, status, code);
    await expect(store.upload('a', file)).rejects.toThrow('Cannot write');
    expect(proxy.requests.at(-1)).toMatchObject({ operation: 'abort-upload', status: 204 });
    expect(await keysOf(store, '')).toEqual([]);
  });
});

test('bodies carry Content-MD5 and no newer checksum', async () => {
  const { proxy, store } = await setUp();
  await store.put('a', BODY);
  await store.delete(['a']);
  expect(proxy.requests).toHaveLength(2);
  for (const { headers } of proxy.requests) {
    expect(headers.authorization).toContain('content-md5');
    expect(Object.keys(headers).join()).not.toContain('checksum');
  }
});

describe('the probe', () => {
  test.each(['If-Match', 'If-None-Match'])('refuses a store that ignores %s', async (header) => {
    const { proxy, store } = await setUp();
    proxy.stripConditions([header.toLowerCase()]);
    await expect(probeConditionalWrites(store, 'probe')).rejects.toMatchObject({
      kind: 'fatal',
      message: expect.stringContaining(`ignores ${header}`),
    });
    expect(await keysOf(store, '')).toEqual([]);
  });

  test('is not misled by a lost reply', async () => {
    const { proxy, store } = await setUp();
    proxy.dropReply({ operation: 'swap', skip: 1, times: 1 });
    await expect(probeConditionalWrites(store, 'probe')).resolves.toBeUndefined();
  });
});
