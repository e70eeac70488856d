import { expect, test } from 'vitest';
import { parseLsn } from '../../../src/postgres/lsn.js';
import type { FaultyS3, Match, Rule } from '../../support/faulty-s3.js';
import {
  eventually,
  exitCodeOf,
  expectRefusal,
  localFiles,
  logged,
  occurrences,
  RAISE_PRICES,
  Rig,
  SMALL_SHOP,
  SNAPSHOT,
  withHttp,
  writes,
} from './rig.js';

/** The writes of a checkpoint. */
const OPERATIONS = ['put', 'swap', 'copy', 'delete'] as const;
const RETRY = 'retryInMs';

const GLITCHES: Record<string, (s3: FaultyS3, match: Match) => Rule> = {
  'fails with 500': (s3, match) => s3.fail(match, 500),
  'returns 409': (s3, match) => s3.fail(match, 409, 'ConditionalRequestConflict'),
  'lands with its reply lost': (s3, match) => s3.dropReply(match),
};

test('a write that fails, returns 409 or loses its reply is settled within the checkpoint', async () => {
  const rig = await Rig.create({ sql: SMALL_SHOP });
  const service = await rig.serve();
  let commits = 1;
  for (const [glitch, inject] of Object.entries(GLITCHES)) {
    const rules = OPERATIONS.map((operation) => inject(rig.s3, { ...writes(), operation, times: 1 }));
    await rig.pipeline.sql(RAISE_PRICES);
    await Promise.all(rules.map(({ reached }) => reached));
    await rig.expectCaughtUp(service);
    expect(await rig.pipeline.instants(), glitch).toHaveLength(++commits);
  }
  expect(service.output).not.toContain(RETRY);
  await eventually(async () => expect(await rig.stagedFiles()).toEqual([]));
});

test('a write that keeps failing is reported, and commits once when it works again', async () => {
  const rig = await Rig.create({ sql: SMALL_SHOP });
  const service = await rig.serve();
  for (const [index, operation] of OPERATIONS.entries()) {
    const retries = occurrences(service, RETRY);
    const rule = rig.s3.fail({ operation }, 503, 'SlowDown');
    await rig.pipeline.sql(RAISE_PRICES);
    await logged(service, RETRY, retries + 1);
    rule.release();
    await logged(service, '"Streaming"', index + 2);
    await rig.expectCaughtUp(service);
    expect(await rig.pipeline.instants(), operation).toHaveLength(index + 2);
  }
  expect(service.output).toContain('the store answered 503 SlowDown');
  expect(occurrences(service, SNAPSHOT)).toBe(1);
});

test('a write that hangs is given up, and does no harm when it lands much later', async () => {
  const hang = async (operation: (typeof OPERATIONS)[number]) => {
    const rig = await Rig.create({ sql: SMALL_SHOP, config: { retain: '1s' } });
    const service = await rig.serve();
    const rule = rig.s3.hold({ ...writes(), operation, key: /^(?!.*commit$)/, times: 1 });
    await rig.pipeline.sql(RAISE_PRICES);
    const request = await rule.reached;
    await rig.pipeline.sql(RAISE_PRICES);
    await rig.expectCaughtUp(service);
    await eventually(async () => expect((await rig.pipeline.files()).join()).not.toContain('.log.'));

    rule.release();
    await eventually(() => expect(request.status).toBeDefined());
    expect((await rig.pipeline.files()).join()).not.toContain('.log.');
    await eventually(async () => expect(await rig.stagedFiles()).toEqual([]));
    await rig.expectEqual();
    expect(occurrences(service, SNAPSHOT)).toBe(1);
  };
  await Promise.all(OPERATIONS.map(hang));
});

test('in an outage the service backs off, keeps the backlog in Postgres, and then resumes by itself', async () => {
  const rig = await Rig.create({ sql: SMALL_SHOP });
  const { pipeline, s3 } = rig;
  const ask = await withHttp(rig);
  const service = await rig.serve();
  const stateBytes = async () =>
    [...(await localFiles(pipeline.stateFolder)).values()].reduce((sum, { length }) => sum + length, 0);
  expect(await ask('/readyz')).toBe('200 streaming');

  await s3.goDown();
  await pipeline.sql(RAISE_PRICES);
  await logged(service, RETRY);
  const bytes = await stateBytes();
  await pipeline.sql('insert into orders select n, n, 1 from generate_series(10, 20000) n');
  await logged(service, RETRY, 4);
  const waits = Array.from(service.output.matchAll(/"retryInMs":(\d+)/g), ([, ms]) => Number(ms));
  expect(waits.slice(0, 4)).toEqual([250, 500, 1000, 2000]);
  expect(service.output).toContain('the store cannot be reached');
  expect([await ask('/healthz'), await ask('/readyz')]).toEqual(['200 retrying', '503 retrying']);
  expect(await stateBytes()).toBeLessThanOrEqual(bytes);
  const [slot] = await pipeline.sql('select * from pg_replication_slots where slot_name = $1', [pipeline.slot]);
  expect(parseLsn(slot.confirmed_flush_lsn)).toBeLessThanOrEqual(parseLsn((await pipeline.progress())!.position));

  await s3.comeBack();
  await rig.expectCaughtUp(service);
  await eventually(async () => expect(await ask('/readyz')).toBe('200 streaming'));
  expect(occurrences(service, SNAPSHOT)).toBe(1);
});

test('a store that denies access stops the service, and one that is down at the start is not waited for', async () => {
  const rig = await Rig.create();
  const service = await rig.serve();
  rig.s3.fail({}, 403, 'AccessDenied');
  expect(await exitCodeOf(service)).toBe(1);
  expect(service.output).toMatch(/access is denied.*\nAllow these credentials/);

  await rig.s3.goDown();
  await expectRefusal(rig, ['run'], /the store cannot be reached/, /storage\.endpoint/);
});

test('a store that ignores conditional writes is refused, by a standby too', async () => {
  const rig = await Rig.create();
  const noCreates = rig.s3.stripConditions(['if-none-match']);
  await expectRefusal(rig, ['run'], /ignores If-None-Match on writes/, /Use a store with conditional writes/);
  expect(await rig.pipeline.files()).toEqual([]);
  expect(await rig.pipeline.sql('select from pg_publication')).toEqual([]);
  noCreates.release();

  await rig.serve();
  const standby = await rig.elsewhere();
  standby.s3.stripConditions(['if-match']);
  await expectRefusal(standby, ['run'], /ignores If-Match on writes/, /Use a store with conditional writes/);
});
