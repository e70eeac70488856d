import { expect, test } from 'vitest';
import { MOMENTS, type Moment, setTrap } from './crashes.js';
import { RAISE_PRICES, Rig, SMALL_SHOP, SNAPSHOT, SWEEP } from './rig.js';

const TABLES = {
  prices: { query: 'select order_id, order_value from orders', key: ['order_id'] },
  totals: { query: 'select customer_id, max(order_value) as top from orders group by 1', key: ['customer_id'] },
};
const STEPS = [
  ...Array(4).fill('put staging'),
  'swap head',
  ...Array(2).fill('copy log'),
  ...Array(2).fill('copy instant'),
  'delete staging',
];

test('a kill at any step of a checkpoint loses and repeats nothing, and needs no snapshot', SWEEP, async () => {
  await Promise.all(MOMENTS.map(killAtEachStep));
});

async function killAtEachStep(moment: Moment): Promise<void> {
  const rig = await Rig.create({ sql: SMALL_SHOP, tables: TABLES });
  const { pipeline } = rig;
  const names = Object.keys(TABLES);
  const answers = () => Promise.all(names.map((name) => rig.postgresRows(name)));
  await pipeline.sync();
  let service = await rig.serve();

  for (const [step, name] of STEPS.entries()) {
    const trap = setTrap(rig, step, moment);
    const before = await answers();
    await pipeline.sql(`${RAISE_PRICES}; insert into orders values (${10 + step}, 1, 1)`);
    const after = await answers();
    expect(await trap.spring(service)).toBe(name);
    for (const [index, table] of names.entries()) {
      expect([before[index], after[index]], `${moment} ${name}`).toContainEqual(await rig.lakeRows(table));
    }

    service = await rig.serve();
    await trap.landLate();
    await rig.expectEqual();
    expect(service.output, `${moment} ${name}`).not.toContain(SNAPSHOT);
    for (const table of names) expect(await pipeline.instants(table)).toHaveLength(step + 2);
  }

  expect(await service.stop()).toBe(0);
  await pipeline.run('verify');
  expect(await rig.stagedFiles()).toEqual([]);
}
