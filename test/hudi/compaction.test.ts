import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { createLake } from '../query/lake.js';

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
