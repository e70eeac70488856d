import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { QueryOptions } from '../../src/query/run.js';
import { parsePeriod } from '../../src/query/times.js';
import { createLake } from './lake.js';

test.each([
  ['20240501120000', '20240501120000'],
  ['20240501120000123', '20240501120000123'],
  ['2024-02-29', '20240229000000'],
  ['2024-05-01T12:30', '20240501123000'],
  ['2024-05-01 12:30:45+00', '20240501123045'],
  ['2024-05-01T12:30:45.000Z', '20240501123045'],
  ['2024-05-01T12:30:45.1', '20240501123045100'],
  ['2024-05-01T01:00:00+05:30', '20240430193000'],
  ['2024-12-31T23:00:00-0800', '20250101070000'],
])('%s is the instant %s', (text, instant) => {
  expect(parsePeriod(text, text)).toEqual({ asOf: instant, since: instant });
});

test.each([
  '',
  'yesterday',
  '1714564800',
  '202405011200',
  '2023-02-29',
  '20241301000000',
  '2024-05-01T24:00',
  '2024-05-01T12:00+25',
  '9999-12-31T23:00-05',
])('"%s" is refused', (text) => {
  expect(() => parsePeriod(text, undefined)).toThrow(`--as-of "${text}" is not a time.`);
  expect(() => parsePeriod(undefined, text)).toThrow(`--since "${text}" is not a time.`);
});

test('a period that ends before it starts is refused', () => {
  expect(() => parsePeriod('2024-01-01', '2024-01-02')).toThrow('--since 2024-01-02 is later than --as-of 2024-01-01.');
});

/** Commits at 12:00:00, :01 and :02, a compaction at :03, and a commit at :04. */
async function createHistory(properties = {}) {
  const lake = await createLake();
  const rows = (values: string) => `from (values ${values}) v(id, p, name)`;
  await lake.writer.create('t', ['p'], rows(`(1, 'x', 'a'), (2, 'x', 'b'), (3, 'y', 'c')`), properties);
  await lake.writer.commit('t', rows(`(1, 'x', 'A'), (3, 'y', 'c'), (4, 'z', 'd')`));
  await lake.writer.commit('t', rows(`(1, 'y', 'A'), (2, 'x', 'B'), (3, 'y', 'c'), (4, 'z', 'd')`));
  await lake.writer.compact('t');
  await lake.writer.commit('t', rows(`(1, 'y', 'A'), (2, 'x', 'B'), (3, 'y', 'C')`));
  const read = async (options: Partial<QueryOptions>) =>
    (await lake.rows('from t order by id', options)).map(({ id, p, name }) => id + p + name).join(' ');
  return { ...lake, read };
}

test('--as-of gives the table after the last commit up to that time', async () => {
  const { read } = await createHistory();
  expect(await read({ asOf: '20240501120000' })).toBe('1xa 2xb 3yc');
  expect(await read({ asOf: '2024-05-01T14:00:01.999+02:00' })).toBe('1xA 3yc 4zd');
  expect(await read({ asOf: '20240501120002' })).toBe('1yA 2xB 3yc 4zd');
  expect(await read({ asOf: '20240501120003' })).toBe('1yA 2xB 3yc 4zd');
  expect(await read({ asOf: '2024-05-02' })).toBe('1yA 2xB 3yC');
  await expect(read({ asOf: '2024-05-01' })).rejects.toMatchObject({
    kind: 'config',
    message: '--as-of 20240501000000 is before the first commit of t.',
    remedy: 'Give 20240501120000 (2024-05-01T12:00:00Z) or later.',
  });
});

test('--since gives the rows changed after that time, and a compaction changes none', async () => {
  const { read } = await createHistory();
  expect(await read({ since: '2024-01-01' })).toBe('1yA 2xB 3yC');
  expect(await read({ since: '20240501120002' })).toBe('3yC');
  expect(await read({ since: '20240501120004' })).toBe('');
  expect(await read({ since: '20240501120000', asOf: '20240501120001' })).toBe('1xA 4zd');
});

test('--read-optimized gives the base files alone', async () => {
  const { read } = await createHistory();
  expect(await read({ readOptimized: true })).toBe('1yA 2xB 3yc 4zd');
  expect(await read({ readOptimized: true, asOf: '20240501120000' })).toBe('1xa 2xb 3yc');
});

test('a time that cleaning has passed is refused, with the oldest that is kept', async () => {
  const { read, writer } = await createHistory();
  await writer.clean('t');
  for (const [flag, option] of [
    ['--as-of', 'asOf'],
    ['--since', 'since'],
  ]) {
    await expect(read({ [option!]: '20240501120003' })).rejects.toMatchObject({
      kind: 'config',
      message: `${flag} 20240501120003 is no longer kept for t.`,
      remedy: expect.stringMatching(/^Give 20240501120004 .* `retain`/),
    });
  }
  expect(await read({ asOf: '20240501120004' })).toBe('1yA 2xB 3yC');
});

test("so is one whose files another writer's cleaner deleted, leaving its commits", async () => {
  const { read, writer, path } = await createHistory({ 'lakejoin.owner': undefined });
  expect(await read({ asOf: '20240501120000' })).toBe('1xa 2xb 3yc');
  for (const key of writer.files('t')) if (key.includes('_20240501120000')) await rm(join(path, key));
  await expect(read({ asOf: '20240501120001' })).rejects.toThrow('is no longer kept: the writer of t has cleaned');
  expect(await read({ asOf: '20240501120003' })).toBe('1yA 2xB 3yc 4zd');
});
