/** A table whose schema changes, that is repaired, and that is rebuilt. */
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectSameRows, type Reader } from './reader.js';
import { baseFilesOf, createRecorder, logsOf, once, type RecordedTable } from './recording.js';

const STAGES = [
  'with an added column in logs alone',
  'with an added column in some base files',
  'after a repair that replaced one group and logged to another',
  'with a widened column',
  'rebuilt with another key and partitioning',
] as const;

const evolved = once(async () => {
  const recorder = await createRecorder(
    `create table items (id int primary key, shelf text, stock int);
     insert into items select id, 's' || id % 3, id from generate_series(1, 12) id`,
    { items: { query: 'select * from items', key: ['id'], partition_by: ['shelf'] } },
  );
  const stages: RecordedTable[] = [];
  const record = async () => stages.push((await recorder.record()).items);
  await recorder.load();
  await recorder.change("alter table items add note text; update items set note = 'new' where id in (1, 4)");
  await record();
  await recorder.compact();
  await record();

  await rm(
    join(
      recorder.lake,
      'items',
      baseFilesOf(stages[1]!).find((file) => file.startsWith('shelf=s0'))!,
    ),
  );
  await recorder.change(
    "update items set stock = 0 where id = 2; alter table items alter shelf type text using shelf || ''",
  );
  await record();
  expect(logsOf(stages[2]!)).toHaveLength(2);

  await recorder.change('alter table items alter stock type bigint; update items set stock = 5000000000 where id = 3');
  await recorder.change('update items set stock = 6000000000 where id = 4');
  await record();
  await recorder.rebuild('items', {
    query: "select 'k' || id as code, id % 2 as odd, stock from items",
    key: ['code'],
    partition_by: ['odd'],
  });
  await recorder.change('delete from items where id = 5');
  await record();
  return stages;
});

export function evolutionTests(reader: Reader): void {
  test.each(STAGES)('a table %s', async (stage) => {
    const { url, rows } = (await evolved())[STAGES.indexOf(stage)]!;
    expectSameRows(await reader.read(url), rows);
  });
}
