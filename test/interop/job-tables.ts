/** The tables of jobs, which have no key, and no commit but insert overwrites. */
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cleanTables } from '../../src/jobs/output/upkeep.js';
import { DAILY, OutputRig } from '../jobs/output-rig.js';
import { expectSameRows, type Reader } from './reader.js';
import { lastingFolder, once } from './recording.js';

const jobs = (query: string) => ({
  by_day: { ...DAILY, query, partition_by: ['year', 'month', 'day', 'country'] },
  whole: { ...DAILY, query, partition_by: [] },
});
const selecting = (countries: string, more = '') =>
  jobs(`select unnest(${countries}) as country, sum(1) as total, {'tags': ['a']} as details ${more}`);

export const overwrites = once(async () => {
  const rig = await OutputRig.create(selecting(`['DE', 'DE', 'FR']`), {}, await lastingFolder());
  const run = (day: string) => Promise.all(['by_day', 'whole'].map((job) => rig.run(day, {}, job)));
  await rig.run('2026-05-28', {}, 'by_day');
  const [first] = await run('2026-05-29');
  await rig.configure(selecting(`['DE', 'DE']`, `, 'new' as note`));
  await run('2026-05-29');
  const kept = join(rig.folder, 'kept');
  await cp(rig.url(''), kept, { recursive: true, preserveTimestamps: true });
  await cleanTables(rig.host, rig.store, ['by_day', 'whole'], true);
  return { kept, cleaned: rig.url(''), first: first!.instant };
});

export function jobTableTests(reader: Reader): void {
  const row = (country: string, note: string | null) => ({ country, total: '1', details: { tags: ['a'] }, note });
  const on = (day: number) => (it: object) => ({ ...it, year: 2026, month: 5, day });
  const [before, after] = [['DE', 'DE', 'FR'].map((it) => row(it, null)), ['DE', 'DE'].map((it) => row(it, 'new'))];

  test("a job's table has equal rows and no replaced ones, before and after cleaning", async () => {
    const { kept, cleaned, first } = await overwrites();
    for (const lake of [kept, cleaned]) {
      expectSameRows(await reader.read(join(lake, 'by_day')), [...before.map(on(28)), ...after.map(on(29))]);
    }
    expectSameRows(await reader.read(join(kept, 'whole')), after);
    expectSameRows(await reader.read(join(kept, 'by_day'), { since: first }), after.map(on(29)));
    expect(await reader.read(join(kept, 'by_day'), { asOf: first })).toHaveLength(6);
  });
}
