import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { both, mapConcurrently } from '../src/concurrency.js';

test('small items run many at once, and never let more large ones run', async () => {
  const items = Array.from({ length: 400 }, (_, index) => (index % 2 ? 'small' : 'large'));
  const running = { small: 0, large: 0 };
  const most = { ...running };
  const work = async (kind: 'small' | 'large', index: number): Promise<number> => {
    most[kind] = Math.max(most[kind], ++running[kind]);
    await nextTurn();
    running[kind]--;
    return index;
  };

  const results = await mapConcurrently(items, work, (kind) => (kind === 'small' ? 1e3 : 8e6));

  expect(results).toEqual([...items.keys()]);
  expect(most).toEqual({ small: 64, large: 16 });
});

test('a failure among large items settles only when no small one is running', async () => {
  let running = 0;
  const work = async (bytes: number): Promise<void> => {
    if (bytes > 0) throw new Error('failed');
    running++;
    await nextTurn();
    running--;
  };

  await expect(mapConcurrently([0, 0, 8e6], work, (bytes) => bytes)).rejects.toThrow('failed');

  expect(running).toBe(0);
});

test('of two failures, the first work gives the error even if it fails later', async () => {
  const later = nextTurn().then(() => Promise.reject(new Error('first')));

  await expect(both(later, Promise.reject(new Error('second')))).rejects.toThrow('first');
});
