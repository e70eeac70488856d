import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Candidate, LEASE_MS } from '../../src/commit/candidate.js';
import { headKey, LeaseLost, readHead } from '../../src/commit/head.js';
import { OUTAGE_MS, RENEW_MS } from '../../src/commit/writer.js';
import { LakejoinError } from '../../src/errors.js';
import { Bucket, MemoryStore } from './memory-store.js';

const NAME = 'shop';
const OUTAGE = new LakejoinError('unavailable', 'The store did not answer.', 'Try again.');
const PROGRESS = { position: 1 };
const FILES = { data: [{ key: 'table/data', file: 'rows' }], last: [{ key: 'table/commit', file: 'done' }] };

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A writer whose requests go through `link`, and a standby whose requests always work. */
async function writerAndStandby() {
  const bucket = new Bucket();
  const link: { before?: (operation: string) => void; isDeaf?: boolean } = {};
  const store = new MemoryStore(bucket, async (operation, _key, effect) => {
    link.before?.(operation);
    const result = effect();
    if (link.isDeaf) throw OUTAGE;
    return result;
  });
  const direct = new MemoryStore(bucket, async (_operation, _key, effect) => effect());
  const writer = (await new Candidate<object>(store, NAME).tryAcquire('first'))!;
  return { bucket, link, direct, writer, standby: new Candidate<object>(direct, NAME) };
}

test('a standby never takes the lease from a writer that renews it', async () => {
  const { standby } = await writerAndStandby();
  for (let second = 0; second < 60; second++) {
    expect(await standby.tryAcquire('second')).toBeUndefined();
    await vi.advanceTimersByTimeAsync(1000);
  }
});

test('a writer outlasts a short outage in which its renewals landed unanswered', async () => {
  const { link, direct, writer } = await writerAndStandby();
  link.isDeaf = true;
  await vi.advanceTimersByTimeAsync(OUTAGE_MS - RENEW_MS);
  link.isDeaf = false;
  await writer.commit(FILES, PROGRESS);
  expect((await readHead(direct, NAME))!.head).toMatchObject({ epoch: 1, progress: PROGRESS });
});

test('a long outage finishes the writer', async () => {
  const { link, writer } = await writerAndStandby();
  link.isDeaf = true;
  await vi.advanceTimersByTimeAsync(OUTAGE_MS + RENEW_MS);
  expect(writer.failed.reason).toBe(OUTAGE);
});

test('a writer that was replaced during an outage learns it at its next renewal', async () => {
  const { link, writer, standby } = await writerAndStandby();
  link.isDeaf = true;
  await vi.advanceTimersByTimeAsync(RENEW_MS);
  await standby.tryAcquire('second');
  await vi.advanceTimersByTimeAsync(LEASE_MS);
  expect(await standby.tryAcquire('second')).toBeDefined();
  link.isDeaf = false;
  await vi.advanceTimersByTimeAsync(RENEW_MS);
  expect(writer.failed.reason).toBeInstanceOf(LeaseLost);
});

test('a commit that lost a staged file is reported, never completed, and does not block later writers', async () => {
  const { bucket, link, direct, writer, standby } = await writerAndStandby();
  link.before = (operation) => {
    if (operation === 'swap')
      bucket
        .keys('.lakejoin/shop/staging/')
        .filter((key) => key.endsWith('/0'))
        .forEach((key) => bucket.remove(key));
  };
  await expect(writer.commit(FILES, PROGRESS)).rejects.toThrow('The staged copy of table/data was deleted');
  await writer.release();
  const successor = (await standby.tryAcquire('second'))!;
  await successor.recover();
  await successor.save();
  expect([...bucket.objects.keys()]).toEqual([headKey(NAME)]);
  expect((await readHead(direct, NAME))!.head).toMatchObject({ pending: null, progress: PROGRESS });
});

test.each(['', 'null', '{"format":1}', '{"format":1,"pipeline":"p","epoch":1}'])(
  'the head %j is refused as damaged',
  async (text) => {
    const { bucket, standby } = await writerAndStandby();
    bucket.write(headKey(NAME), Buffer.from(text));
    await expect(standby.tryAcquire('second')).rejects.toThrow('is damaged');
  },
);
