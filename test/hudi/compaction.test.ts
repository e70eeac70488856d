import { link } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from '../../src/duckdb/database.js';
import { CommitDraft } from '../../src/hudi/commit-draft.js';
import { writeCompacted } from '../../src/hudi/compaction.js';
import { newFileId } from '../../src/hudi/file-names.js';
import { nextInstant } from '../../src/hudi/instant.js';
import { HudiTable } from '../../src/hudi/table.js';
import { createLake } from '../query/lake.js';
import { temporaryFolder } from '../support/folder.js';

test('compaction keeps the rows of large and small groups, each in its own file, and drops emptied groups', async () => {
  const { writer, rows } = await createLake();
  const part = `case when id < 60000 then 'large' || id % 3 else 'small' || id % 3 end`;
  const text = `sha256(id::varchar) || sha256((-id)::varchar)`;
  await writer.create('t', ['part'], `select id, ${part} as part, ${text} as text from range(60030) r(id)`);
  await writer.commit(
    't',
    `select id, part, if(id % 10 = 0, 'new', text) as text from t where id % 3 > 0 and id % 7 > 0`,
  );
  await writer.compact('t');
  await writer.clean('t');

  const summary =
    'select part, count(*)::int as n, bit_xor(hash(id, text))::varchar as sum from t group by all order by all';
  expect(await rows(summary, { readOptimized: true })).toEqual(await writer.db.rows(summary));
  const named = await rows('select distinct _hoodie_file_name as name from t');
  expect(named).toHaveLength(4);
  expect(named.map(({ name }) => name).sort()).toEqual(
    writer
      .files('t')
      .map((key) => basename(key))
      .sort(),
  );
});

test('compaction fits in memory when small files hold many copies of a long value', async () => {
  const { writer, path } = await createLake();
  await writer.create('t', [], `select id, repeat('ab', 50000) as text from range(100) r(id)`);
  await writer.commit('t', `select id, if(id = 0, 'new', text) as text from t`);
  const { fileId } = (await HudiTable.open(writer.store, 't'))!.groups[0]!;
  for (const copy of Array.from({ length: 19 }, newFileId)) {
    for (const key of writer.files('t')) await link(join(path, key), join(path, key.replace(fileId, copy)));
  }
  const table = (await HudiTable.open(writer.store, 't'))!;
  const db = await Database.open({ scratch: await temporaryFolder(), memoryBytes: 256e6 });
  onTestFinished(() => db.close());

  const draft = new CommitDraft(table, nextInstant(table.lastInstant, 0), table.columns, db.scratch);
  expect(await writeCompacted(db, draft, table.slices())).toEqual([]);
  const { stats } = await draft.finish('commit', [], {});
  expect(stats.map(({ updates }) => updates)).toEqual(Array(20).fill(100));
});
