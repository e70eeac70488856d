import { expect, test } from 'vitest';
import { parseLsn } from '../../../src/postgres/lsn.js';
import { setTrap } from './crashes.js';
import { eventually, logged, RAISE_PRICES, Rig, SMALL_SHOP, SNAPSHOT, withHttp } from './rig.js';

const STANDBY = 'waiting as a standby';
/** With one partition, the writes of a checkpoint are two uploads and then the head. */
const DECISION = 2;

test('a standby finishes what a dead writer had decided, and carries on', async () => {
  const first = await Rig.create({ sql: SMALL_SHOP });
  const second = await first.elsewhere();
  const ask = await withHttp(second);
  const writer = await first.serve();
  const standby = second.pipeline.start();
  await logged(standby, STANDBY);
  expect(await ask('/readyz')).toBe('200 standby');

  const trap = setTrap(first, DECISION, 'after');
  await first.pipeline.sql(RAISE_PRICES);
  expect(await trap.spring(writer)).toBe('swap head');
  await logged(standby, '"Streaming"');
  // The decided commit is the second, and the standby's snapshot finds nothing to add.
  expect(await first.pipeline.instants()).toHaveLength(2);
  expect(standby.output).toMatch(/"tables":\{\}.*"Loaded"/);

  await first.pipeline.sql(RAISE_PRICES);
  await first.expectCaughtUp(standby);
  expect(await ask('/readyz')).toBe('200 streaming');
});

test('a writer that is stopped hands its lease and its state to a standby on the same machine', async () => {
  const rig = await Rig.create();
  let writer = await rig.serve();
  for (const [signal, code] of [
    ['SIGTERM', 0],
    ['SIGINT', 0],
    ['SIGKILL', null],
  ] as const) {
    const standby = rig.pipeline.start();
    await logged(standby, STANDBY);
    await rig.pipeline.sql(RAISE_PRICES);
    expect(await writer.stop(signal)).toBe(code);
    await logged(standby, '"Streaming"');
    await rig.expectCaughtUp(standby);
    expect(standby.output, signal).not.toContain(SNAPSHOT);
    writer = standby;
  }
});

test('the watermark and the slot advance while the tables are idle, without commits', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  await rig.serve();
  await pipeline.sql('create table unrelated as select generate_series(1, 1000)');
  const [now] = await pipeline.sql(
    'select pg_current_wal_flush_lsn() as position, (extract(epoch from now()) * 1e6)::float8 as time',
  );
  await eventually(async () => {
    const [slot] = await pipeline.sql('select * from pg_replication_slots where slot_name = $1', [pipeline.slot]);
    expect(parseLsn(slot.confirmed_flush_lsn)).toBeGreaterThanOrEqual(parseLsn(now.position));
    expect((await pipeline.progress())!.watermark).toBeGreaterThan(now.time);
  });
  expect(await pipeline.instants()).toHaveLength(1);
});
