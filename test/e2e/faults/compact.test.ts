import { expect, test } from 'vitest';
import { SHOP_TABLE } from '../../../src/demo/shop.js';
import { MAX_LOGS } from '../../../src/hudi/compaction.js';
import { expectSameRows } from '../../support/pipeline.js';
import { eventually, logged, occurrences, RAISE_PRICES, Rig, SMALL_SHOP, SNAPSHOT } from './rig.js';

const LISTING = `select * exclude (operation_ts) from ${SHOP_TABLE}`;

test('compact merges the logs into base files, whether or not the service runs', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  const expectInBaseFiles = async () =>
    expectSameRows(await pipeline.query(LISTING, '--read-optimized'), await rig.postgresRows());
  await pipeline.sync();
  const loaded = { instant: (await pipeline.instants())[0]!, rows: await rig.postgresRows() };
  await pipeline.sync(`${RAISE_PRICES}; delete from orders where order_id = 2`);

  const everything = await rig.objects();
  expect((await pipeline.run('compact', '--dry-run')).stdout).toContain('would merge 3 logs in 3 file groups');
  expect((await pipeline.run('compact', '--dry-run', '--purge')).stdout).toContain('would delete 6 old files');
  expect(await rig.objects()).toEqual(everything);

  const withoutPostgres = await rig.elsewhere({ source: { postgres: '${NOT_SET_ANYWHERE}' } });
  expect((await withoutPostgres.pipeline.run('compact')).stdout).toMatch(/merged 3 logs in 3 .*deleted 0 old files/);
  await expectInBaseFiles();
  expectSameRows(await pipeline.query(LISTING, '--as-of', loaded.instant), loaded.rows);

  const service = await rig.serve();
  await pipeline.sql(RAISE_PRICES);
  await pipeline.caughtUp(service);
  expect((await pipeline.run('compact', SHOP_TABLE)).stdout).toContain('merged 2 logs in 2 file groups');
  expect(service.output).toContain('"Compacted"');
  await expectInBaseFiles();
  await pipeline.sql(RAISE_PRICES);
  await rig.expectCaughtUp(service);
  expect(service.output).not.toContain(SNAPSHOT);
});

test('the service compacts a file group that has many logs, and keeps its history', async () => {
  const rig = await Rig.create({ sql: SMALL_SHOP });
  const service = await rig.serve();
  for (let logs = 1; logs <= MAX_LOGS; logs++) {
    expect(service.output).not.toContain('"Compacted"');
    await rig.pipeline.sql(RAISE_PRICES);
    await logged(service, '"Checkpoint"', logs);
  }
  await logged(service, '"Compacted"');
  expectSameRows(await rig.pipeline.query(LISTING, '--read-optimized'), await rig.postgresRows());
  expect(await rig.pipeline.instants()).toHaveLength(MAX_LOGS + 2);
});

test('the service cleans and archives what is older than `retain`, while readers see whole commits', async () => {
  const rig = await Rig.create({ sql: SMALL_SHOP, config: { retain: '2s' } });
  const { pipeline } = rig;
  const service = await rig.serve();
  const [loaded] = await pipeline.instants();
  const answers = [await rig.postgresRows()];
  while (occurrences(service, '"Compacted"') < 3) {
    await pipeline.sql(RAISE_PRICES);
    answers.push(await rig.postgresRows());
    expect(answers).toContainEqual(await rig.lakeRows());
    await pipeline.caughtUp(service);
  }

  // The properties, the partition's marker, one instant and one base file.
  await eventually(async () => expect(await pipeline.files()).toHaveLength(4));
  await rig.expectEqual();
  const { code, stderr } = await pipeline.attempt('query', '--as-of', loaded!, LISTING);
  expect({ failed: code > 0, stderr }).toEqual({ failed: true, stderr: expect.stringContaining('retain') });
});
