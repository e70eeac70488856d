/** What a run replaces, and what it must leave alone. hudi-rs reads the tables. */
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { headKey } from '../../src/commit/head.js';
import { isDone, outputHeadName, type Span, withDone } from '../../src/jobs/output/ledger.js';
import { cleanTables } from '../../src/jobs/output/upkeep.js';
import { readWithHudiRs } from '../support/hudi-rs.js';
import { queryLake } from '../support/pipeline.js';
import { DAILY, OutputRig, refused } from './output-rig.js';

const [MAY_28, MAY_29, MAY_30] = ['2026-05-28', '2026-05-29', '2026-05-30'];
const daily = (query: string, more: object = {}) => ({ t: { ...DAILY, query, ...more } });
const countries = (...names: (string | null)[]) =>
  daily(`select unnest(${JSON.stringify(names).replaceAll('"', "'")}::varchar[]) as country`, {
    partition_by: ['year', 'month', 'day', 'country'],
  });

describe('a run', () => {
  test('replaces its partition with one file, and keeps equal rows', async () => {
    const rig = await OutputRig.create(daily('select 1 as n from range(3)'));
    await rig.run(MAY_28);
    const first = await rig.run(MAY_29);
    await rig.configure(daily('select 2 as n from range(2)'));
    expect(await rig.run(MAY_28)).toMatchObject({ table: 't', rows: 2 });

    const rows = ['2026 5 28 2', '2026 5 28 2', '2026 5 29 1', '2026 5 29 1', '2026 5 29 1'];
    expect(await rig.read('t', 'year', 'month', 'day', 'n')).toEqual(rows);
    expect(await queryLake(rig.config, 'select sum(n)::integer as sum from t')).toEqual([{ sum: 7 }]);
    expect(await readWithHudiRs(rig.url('t'), { asOf: first!.instant })).toHaveLength(6);
    const table = await rig.table('t');
    const partitions = table.slices().map(({ partition }) => partition);
    expect(partitions.sort()).toEqual(['year=2026/month=5/day=28', 'year=2026/month=5/day=29']);
    expect(await table.readCommit(table.timeline.at(-1)!)).toMatchObject({ operationType: 'INSERT_OVERWRITE' });
    expect(await rig.done()).toEqual([`${MAY_28}..${MAY_30}`]);
  });

  test('removes the rows that its result no longer has, and cleaning never brings them back', async () => {
    const rig = await OutputRig.create(countries());
    expect(await rig.run(MAY_30)).toMatchObject({ rows: 0 });
    expect(await rig.read('t')).toEqual([]);
    await rig.configure(countries('DE', 'a/b', null, ''));
    await rig.run(MAY_28);
    await rig.run(MAY_29);
    await rig.configure(countries('DE'));
    await rig.run(MAY_28);
    const left = ['29 ', '29 DE', '29 a/b', '29 null'];
    expect(await rig.read('t', 'day', 'country')).toEqual(['28 DE', ...left]);
    await rig.configure(countries());
    await rig.run(MAY_28);
    expect(await rig.read('t', 'day', 'country')).toEqual(left);

    expect(await cleanTables(rig.host, rig.store, ['t'], true)).toMatchObject([{ deletedFiles: 4 }]);
    expect((await rig.table('t')).timeline).toHaveLength(1);
    expect(await rig.read('t', 'day', 'country')).toEqual(left);
    // The files are still known to be the interval's, though their commit has left the timeline.
    await rig.run(MAY_29);
    expect(await rig.read('t')).toEqual([]);
  });

  test('stores nested values and sums beyond 64 bits', async () => {
    const query = `select sum(n) as total, {'tags': ['a', null], 'sums': [sum(n)]} as s, map {'k': 1.5::double} as m
                   from (values (9223372036854775807), (9223372036854775807)) v(n)`;
    const rig = await OutputRig.create(daily(query));
    await rig.run(MAY_28);
    const total = '18446744073709551614';
    expect(await readWithHudiRs(rig.url('t'))).toEqual([
      { total, s: { tags: ['a', null], sums: [total] }, m: { k: 1.5 }, year: 2026, month: 5, day: 28 },
    ]);
  });

  test('stays within its memory with a result that is larger', async () => {
    const query = `select range % 6 as part, repeat(md5(range::varchar), 32) as text from range(200000)`;
    const rig = await OutputRig.create(daily(query, { partition_by: ['year', 'month', 'day', 'part'] }));
    expect(await rig.run(MAY_28, { memoryBytes: 256e6 })).toMatchObject({ rows: 200_000 });
    expect(await rig.files('t')).toHaveLength(6);
    const counts =
      'select count(distinct left(text, 32)) as texts, count(distinct _hoodie_record_key) as keys from t where ends_with(_hoodie_partition_path, part::varchar)';
    expect(await queryLake(rig.config, counts)).toEqual([{ texts: 200_000, keys: 200_000 }]);
  });
});

describe("another interval's rows", () => {
  test.each([
    ['an hourly job by day', daily('select 1 as n', { schedule: '@hourly' }), /finest partition is the day/],
    ['a day without its month', daily('select 1 as n', { partition_by: ['day'] }), /recur/],
    ['a day outside the interval', daily('select 27 as day, 1 as n'), /day=27, which lies outside/],
    ['a null day', daily('select null::integer as day, 1 as n'), /lies outside/],
    ['a date outside it', daily(`select date '2026-06-28' as day`, { partition_by: ['day'] }), /lies outside/],
    ['an unknown partition', daily('select 1 as n', { partition_by: ['country'] }), /no column country/],
    ['a partition for each row', daily('select range as n from range(10001)', { partition_by: ['n'] }), /more than/],
  ])('%s is refused before anything is written', async (_, jobs, message) => {
    const rig = await OutputRig.create(jobs);
    await expect(rig.run(MAY_28)).rejects.toMatchObject(refused(message));
    expect(await rig.store.list('t/')).toEqual([]);
  });

  test.each([
    ['a date', '$interval_start::date'],
    ['a text', `strftime($interval_start, '%Y%m%d')`],
  ])('are safe if %s is the partition', async (_, value) => {
    const byDate = (query: string) => daily(query, { partition_by: ['dt'] });
    const rig = await OutputRig.create(byDate(`select ${value} as dt, $day as n`));
    await rig.run(MAY_28);
    await rig.run(MAY_29);
    const ofMay28 = value.replace('$interval_start', `timestamp '${MAY_28}'`);
    await rig.configure(byDate(`select ${ofMay28} as dt, 0 as n`));
    await expect(rig.run(MAY_29)).rejects.toMatchObject(refused(/rows that its interval 2026-05-28 wrote to t\/dt=/));
    await rig.configure(byDate(`select ${value} as dt, 0 as n where false`));
    await rig.run(MAY_29);
    expect(await rig.read('t', 'n')).toEqual(['28']);
  });

  test('are safe across a change of schedule', async () => {
    const byHour = { partition_by: ['year', 'month', 'day', 'hour'] };
    const rig = await OutputRig.create(daily(`select 'hourly' as by`, { ...byHour, schedule: '@hourly' }));
    await rig.run(`${MAY_28}T05:00Z`);
    await rig.run(`${MAY_29}T00:00Z`);
    await rig.configure(daily(`select 'daily' as by, unnest([1, 2]) as hour`, byHour));
    await rig.run(MAY_28);
    expect(await rig.read('t', 'day', 'hour', 'by')).toEqual(['28 1 daily', '28 2 daily', '29 0 hourly']);
    await rig.configure(daily(`select 'hourly' as by`, { ...byHour, schedule: '@hourly' }));
    await expect(rig.run(`${MAY_28}T05:00Z`)).rejects.toMatchObject(refused(/covers only a part/));
  });

  test('are safe in a table without partitions, where an older interval wins only by force', async () => {
    const rig = await OutputRig.create(daily('select $day as n', { partition_by: [] }));
    await rig.run(MAY_28);
    await rig.run(MAY_30);
    await expect(rig.run(MAY_29)).rejects.toMatchObject(refused(/holds the interval 2026-05-30/, /--force/));
    expect(await rig.run(MAY_29, { unlessDone: true })).toBeUndefined();
    expect([await rig.read('t', 'n'), await rig.done()]).toEqual([['30'], [`${MAY_28}..2026-05-31`]]);
    await rig.run(MAY_29, { force: true });
    expect(await rig.read('t', 'n')).toEqual(['29']);
  });

  test("are safe from another job's trial, and go to a job that was renamed", async () => {
    const job = (name: string, source: string) => ({
      ...DAILY,
      ...{ query: `select '${name}' as name, $source as source`, params: { into: name, source }, into: '$into' },
      partition_by: ['year', 'month', 'day', 'source'],
    });
    const rig = await OutputRig.create({ a: job('a', 'x'), b: job('b', 'y') });
    const trial = (name: string, more = {}) => rig.run(MAY_28, { overrides: { into: 'shared', ...more } }, name);
    await Promise.all([trial('a'), trial('b')]);
    await trial('a');
    await expect(trial('b', { source: 'x' })).rejects.toMatchObject(refused(/rows that the job a wrote/));
    await rig.configure({ renamed: job('renamed', 'x'), b: job('b', 'y') });
    await trial('renamed');
    expect(await rig.read('shared', 'source', 'name')).toEqual(['x renamed', 'y b']);
  });
});

describe('a changed query', () => {
  test('adds and widens columns, and every interval stays replaceable', async () => {
    const rig = await OutputRig.create(daily('select 1 as n'));
    await rig.run(MAY_28);
    await rig.configure(daily(`select 'new' as note, 2 as n`));
    await rig.run(MAY_29);
    expect(await rig.read('t', 'day', 'n', 'note')).toEqual(['28 1 null', '29 2 new']);
    await rig.configure(daily(`select 'wide' as note, 5000000000 as n`));
    await rig.run(MAY_30);
    expect(await rig.read('t', 'day', 'n', 'note')).toEqual(['28 1 null', '29 2 new', '30 5000000000 wide']);
    await rig.run(MAY_28);
    expect(await rig.read('t', 'day', 'note')).toEqual(['28 wide', '29 new', '30 wide']);
  });

  test('that Hudi cannot evolve is refused, and both remedies work', async () => {
    const rig = await OutputRig.create(daily(`select 1 as n, 'a' as note`));
    await rig.run(MAY_28);
    await rig.configure(daily('select 2 as n'));
    await expect(rig.run(MAY_29)).rejects.toMatchObject(refused(/note is dropped/, /typed null.*--rebuild/));
    await rig.configure(daily('select 2 as n, null::varchar as note'));
    await rig.run(MAY_29);

    await rig.configure(daily('select $interval_start::date as dt', { partition_by: ['dt'] }));
    await expect(rig.run(MAY_30)).rejects.toMatchObject(refused(/partition_by changes/));
    await rig.run(MAY_30, { rebuild: true });
    expect(await readWithHudiRs(rig.url('t'))).toEqual([{ dt: MAY_30 }]);
    expect([await rig.files('t'), await rig.done()]).toEqual([[`dt=${MAY_30}`], [`${MAY_30}..2026-05-31`]]);
  });
});

describe('the record of what is done', () => {
  const withParams = daily('select $n as n', { params: { n: '1', into: 't' }, into: '$into' });

  test('lets only one of several racing schedulers publish', async () => {
    const rig = await OutputRig.create(withParams);
    const runs = await Promise.all([1, 2, 3].map(() => rig.run(MAY_28, { unlessDone: true })));
    expect(runs.filter(Boolean)).toHaveLength(1);
    expect((await rig.table('t')).timeline).toHaveLength(1);
  });

  test('knows nothing of a trial, which reaches the real table only by force', async () => {
    const rig = await OutputRig.create(withParams);
    await rig.run(MAY_28, { overrides: { n: '2', into: 'scratch' } });
    await expect(rig.run(MAY_28, { overrides: { n: '2' } })).rejects.toMatchObject(refused(/trial/, /--set into=/));
    expect(await rig.store.list('t/')).toEqual([]);
    await rig.run(MAY_28, { overrides: { n: '2' }, force: true });
    expect([await rig.read('scratch', 'n'), await rig.read('t', 'n'), await rig.done()]).toEqual([['2'], ['2'], []]);
    await rig.run(MAY_28, { unlessDone: true });
    expect([await rig.read('t', 'n'), await rig.done()]).toEqual([['1'], [`${MAY_28}..${MAY_29}`]]);
  });

  test('starts anew if the table or the head is deleted, and no row is doubled', async () => {
    const rig = await OutputRig.create(daily('select 1 as n'));
    await rig.run(MAY_28);
    await rig.run(MAY_29);
    await rm(rig.url('t'), { recursive: true });
    expect(await rig.done()).toEqual([]);
    await rig.run(MAY_29, { unlessDone: true });
    expect(await rig.done()).toEqual([`${MAY_29}..${MAY_30}`]);

    const head = headKey(outputHeadName(rig.config, 't'));
    const stored = JSON.parse((await rig.store.get(head))!.body.toString());
    await rig.store.put(head, Buffer.from(JSON.stringify({ ...stored, progress: { ...stored.progress, format: 2 } })));
    await expect(rig.run(MAY_28)).rejects.toThrow('A newer lakejoin');
    await rig.store.delete([head]);
    await rig.run(MAY_28, { unlessDone: true });
    await rig.run(MAY_29, { unlessDone: true });
    expect(await rig.read('t', 'day')).toEqual(['28', '29']);
  });

  test('has exactly the intervals that were added, in one span for each unbroken run of them', () => {
    const added = fc.array(fc.tuple(fc.constantFrom('a', 'b'), fc.nat(20)), { maxLength: 60 });
    const property = fc.property(added, (runs) => {
      const done = runs.reduce<Span[]>((all, [job, start]) => withDone(all, { job, start, end: start + 1 }), []);
      const starts = new Set(runs.filter(([job]) => job === 'a').map(([, start]) => start));
      const spans = done.filter(({ job }) => job === 'a');
      for (let start = 0; start <= 21; start++)
        expect(isDone(spans, { start, end: start + 1 })).toBe(starts.has(start));
      expect(spans).toHaveLength([...starts].filter((start) => !starts.has(start - 1)).length);
    });
    fc.assert(property, { seed: 9 });
  });
});

test("a destination that is not the job's is refused", async () => {
  const jobs = daily('select 1 as n', { params: { into: 't' }, into: '$into' });
  const rig = await OutputRig.create(jobs, {
    source: { postgres: 'postgres://127.0.0.1/unused' },
    tables: { orders: {} },
    datasets: { requests: { url: './raw', partitioning: '@daily' } },
  });
  const into = (table: string) => rig.run(MAY_28, { overrides: { into: table }, force: true, rebuild: true });
  await expect(into('Orders')).rejects.toMatchObject(refused(/kept equal to Postgres/));
  await expect(into('requests')).rejects.toMatchObject(refused(/is a dataset/));
  await expect(into('T')).rejects.toMatchObject(refused(/cannot tell from t/));
  await expect(into('../up')).rejects.toMatchObject(refused(/not a name/));
  await mkdir(rig.url('notes'), { recursive: true });
  await writeFile(join(rig.url('notes'), 'todo.txt'), '');
  await expect(into('notes')).rejects.toThrow('is not a Hudi table');
  await into('theirs');
  await rig.configure(jobs, { name: 'other' });
  await expect(into('theirs')).rejects.toThrow('belongs to the pipeline lake');
});
