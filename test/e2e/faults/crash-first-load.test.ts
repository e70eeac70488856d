import { rm } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { SHOP_TABLE } from '../../../src/demo/shop.js';
import { MOMENTS, type Moment, setTrap, startCommand } from './crashes.js';
import { eventually, logged, RAISE_PRICES, Rig, SMALL_SHOP, SWEEP } from './rig.js';

test('a kill at any step of a first load shows all the rows or none, and the next run goes on', SWEEP, async () => {
  await Promise.all(MOMENTS.map(killAtEachStep));
});

async function killAtEachStep(moment: Moment): Promise<void> {
  const rig = await Rig.create({ sql: SMALL_SHOP });
  const { pipeline } = rig;
  const steps: string[] = [];
  for (;;) {
    const trap = setTrap(rig, steps.length, moment);
    const step = await trap.spring(startCommand(rig, 'run', '--once'));
    if (!step) break;
    steps.push(step);
    if ((await pipeline.instants()).length > 0) await rig.expectEqual();
    else await expect(rig.lakeRows()).rejects.toThrow(SHOP_TABLE);

    await pipeline.sync(RAISE_PRICES);
    expect(await rig.stagedFiles()).toEqual([]);
    await trap.landLate();
    await rig.expectEqual();
    // Uploads begin before the state commits, so a kill at one may leave no outbox, and the load is made again.
    const commits = step === 'put staging' ? [1, 2] : [2];
    expect(commits, `${moment} ${step}`).toContain((await pipeline.instants()).length);

    await rig.restore(new Map());
    await rm(pipeline.stateFolder, { recursive: true });
    await eventually(() => pipeline.sql('select pg_drop_replication_slot($1)', [pipeline.slot]));
    await pipeline.sql(`drop publication ${pipeline.slot}`);
  }
  expect(new Set(steps)).toEqual(
    new Set(['put staging', 'swap head', 'copy base', 'copy metadata', 'copy instant', 'delete staging']),
  );
}

test('a kill while the first snapshot is being taken leaves no table, and the next run loads it', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  const blocker = await pipeline.database.connect();
  await blocker.query(`begin; ${RAISE_PRICES}`);
  const service = pipeline.start();
  await logged(service, 'Taking a snapshot');
  await eventually(async () =>
    expect(await pipeline.sql('select from pg_replication_slots where slot_name = $1', [pipeline.slot])).toHaveLength(
      1,
    ),
  );
  await service.stop('SIGKILL');
  await blocker.query('commit');

  expect(await pipeline.files()).toEqual([]);
  await pipeline.sync();
  await rig.expectEqual();
});
