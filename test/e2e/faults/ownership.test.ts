import { expect, test } from 'vitest';
import { headKey } from '../../../src/commit/head.js';
import { SHOP_TABLE, shopSql } from '../../../src/demo/shop.js';
import { instantAt } from '../../../src/hudi/instant.js';
import { createDatabase } from '../../support/postgres.js';
import { crashBeforeDeciding } from './crashes.js';
import { exitCodeOf, expectRefusal, RAISE_PRICES, Rig, SNAPSHOT } from './rig.js';

const ONCE = ['run', '--once'];
const TABLE = `${SHOP_TABLE}/`;
const TIMELINE = `${TABLE}.hoodie/`;
const MOVE_IT = /Move or delete that folder/;

test('a table of another pipeline or engine, or a folder of other files, is refused and left as it is', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  await pipeline.sync();
  const ours = await rig.objects(TABLE);
  const rival = await rig.elsewhere({ name: 'rival' });
  await expectRefusal(rival, ONCE, new RegExp(`belongs to the pipeline ${pipeline.config.name}`), MOVE_IT);
  await expectRefusal(rival, ['resync', '--new-source'], /belongs to the pipeline/, MOVE_IT);
  expect(await rig.objects(TABLE)).toEqual(ours);

  const key = `${TIMELINE}hoodie.properties`;
  const unowned = String(ours.get(key)).replace(/lakejoin\.owner=.*\n/, '');
  await pipeline.store.put(key, Buffer.from(unowned));
  await expectRefusal(rival, ONCE, /belongs to another engine/, MOVE_IT);

  const notes = new Map([[`${TABLE}notes.txt`, Buffer.from('mine')]]);
  await rig.restore(notes, TABLE);
  await expectRefusal(rig, ONCE, /is not a Hudi table.*notes\.txt/, MOVE_IT);
  expect(await rig.objects(TABLE)).toEqual(notes);
});

test('a table that someone else has written to gets nothing more, from the service or from an outbox', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  const intrude = async (action: string) => {
    const key = `${TIMELINE}${instantAt(Date.now() + 60_000)}123.${action}`;
    await pipeline.store.put(key, Buffer.from('{}'));
    return { key, table: await rig.objects(TABLE) };
  };
  const service = await rig.serve();
  const begun = await intrude('deltacommit.requested');
  await pipeline.sql(RAISE_PRICES);
  expect(await exitCodeOf(service)).toBe(1);
  expect(service.output).toMatch(/was written by someone else.*\n.*Move or delete/);
  expect(await rig.objects(TABLE)).toEqual(begun.table);

  await pipeline.store.delete([begun.key]);
  await crashBeforeDeciding(rig);
  const completed = await intrude('deltacommit');
  await expectRefusal(rig, ONCE, /ends at instant \d{17}, where lakejoin left it at/, MOVE_IT);
  expect(await rig.objects(TABLE)).toEqual(completed.table);

  await pipeline.store.delete([completed.key]);
  expect(await pipeline.sync()).not.toContain(SNAPSHOT);
  await rig.expectEqual();
});

test('a lost or damaged head stops the pipeline, and the remedy that it names works', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  const head = headKey(pipeline.config.name);
  const service = await rig.serve();
  const table = await rig.objects(TABLE);
  await pipeline.store.delete([head]);
  expect(await exitCodeOf(service)).toBe(1);
  expect(service.output).toMatch(/no record of the database.*\n.*teardown.*resync --new-source/);

  await pipeline.store.put(head, Buffer.from('{"format":1,"wri'));
  await expectRefusal(rig, ONCE, /head\.json is damaged/, /Delete it, run `lakejoin teardown`.*resync --new-source/);
  expect(await rig.objects(TABLE)).toEqual(table);

  await pipeline.sql(`${RAISE_PRICES} where order_id = 1`);
  await pipeline.store.delete([head]);
  await pipeline.run('teardown');
  expect((await pipeline.run('resync', '--new-source')).stdout).toContain('0 inserts, 1 update, 0 deletes');
  expect(await pipeline.sync(RAISE_PRICES)).not.toContain(SNAPSHOT);
  await rig.expectEqual();
});

test('a deleted table folder stops a running service, and the next run loads it again', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  const service = await rig.serve();
  await rig.restore(new Map(), TABLE);
  await pipeline.sql(RAISE_PRICES);
  expect(await exitCodeOf(service)).toBe(1);
  expect(service.output).toContain('was deleted or rolled back by someone else');
  expect(await pipeline.files()).toEqual([]);
  expect(await pipeline.sync()).toContain(`the table ${SHOP_TABLE} is not in storage`);
  await rig.expectEqual();

  // An outbox for the table that is gone must not become the start of the new one.
  await pipeline.sql(RAISE_PRICES);
  await crashBeforeDeciding(rig);
  await rig.restore(new Map(), TABLE);
  await pipeline.sync();
  await rig.expectEqual();

  await pipeline.store.put(await rig.newest(/commit$/), Buffer.from('{"partitionTo'));
  await expectRefusal(rig, ONCE, /deltacommit is not JSON/, /delete the folder .* and run again/);
});

test('an empty database cannot empty the lake, unless it is accepted on purpose', async () => {
  const rig = await Rig.create();
  await rig.pipeline.sync();
  await rig.pipeline.run('teardown');
  const empty = await createDatabase();
  await empty.query(shopSql('schema'));
  const laptop = await rig.elsewhere({ source: { postgres: empty.url } });
  await expectRefusal(laptop, ONCE, /may not be the database that the lake was made from/, /--new-source/);
  await expectRefusal(laptop, ['resync'], /may not be the database that the lake was made from/, /--new-source/);
  await rig.expectEqual();

  await laptop.pipeline.run('resync', '--new-source');
  expect(await rig.lakeRows()).toEqual([]);
});
