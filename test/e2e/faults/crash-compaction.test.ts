import { expect, test } from 'vitest';
import { MOMENTS, type Moment, setTrap, startCommand } from './crashes.js';
import { RAISE_PRICES, Rig, SNAPSHOT, SWEEP } from './rig.js';

test(
  'a kill at any step of a compaction or a clean changes no row, and the next run finishes the job',
  SWEEP,
  async () => {
    await Promise.all(MOMENTS.map(killAtEachStep));
  },
);

async function killAtEachStep(moment: Moment): Promise<void> {
  const rig = await Rig.create();
  const { pipeline } = rig;
  await pipeline.sync();
  // One file group gets a new base file, one is retired because it is empty, and one stays as it is.
  await pipeline.sync(`${RAISE_PRICES} where order_id = 1; delete from orders where order_id = 2`);
  const withLogs = await rig.objects();
  // Without a state, a purge leaves Postgres alone, so that each round can start from the same lake.
  const operator = await rig.elsewhere();

  const steps: string[] = [];
  for (;;) {
    await rig.restore(withLogs);
    const trap = setTrap(operator, steps.length, moment);
    const step = await trap.spring(startCommand(operator, 'compact', '--purge'));
    if (!step) break;
    steps.push(step);
    await rig.expectEqual();

    await operator.pipeline.run('compact', '--purge');
    expect(await rig.stagedFiles()).toEqual([]);
    await trap.landLate();
    await rig.expectEqual();
    const dataFiles = (await pipeline.files()).filter((path) => /\.parquet$|\.log\./.test(path));
    const partitions = dataFiles.map((path) => /=(..)\/[^.]+\.parquet$/.exec(path)?.[1]);
    expect(partitions, `${moment} ${step}`).toEqual(['CA', 'WA']);
    expect(await pipeline.instants()).toHaveLength(1);
  }

  const publishing = ['put staging', 'swap head', 'copy base', 'copy instant', 'delete staging'];
  expect(new Set(steps)).toEqual(new Set([...publishing, 'delete instant', 'delete log', 'delete base']));
  expect(await pipeline.sync(RAISE_PRICES)).not.toContain(SNAPSHOT);
  await rig.expectEqual();
}
