import { expect, test } from 'vitest';
import { SHOP_TABLE } from '../../../src/demo/shop.js';
import type { Child } from '../../../src/demo/child.js';
import type { Match } from '../../support/faulty-s3.js';
import { startCommand } from './crashes.js';
import {
  eventually,
  landed,
  logged,
  occurrences,
  RAISE_PRICES,
  Rig,
  SMALL_SHOP,
  SNAPSHOT,
  write,
  SWEEP,
} from './rig.js';

const STANDBY = 'waiting as a standby';

interface Machine {
  readonly rig: Rig;
  readonly service: Child;
}

/** Each list runs on a pair of services, which take turns at being paused. */
const STEPS: Record<string, () => Match>[] = [
  {
    'evaluating a checkpoint': () => ({ operation: 'list', key: /\.hoodie\/$/ }),
    'staging a checkpoint': () => write('put staging'),
    'deciding a checkpoint': () => write('swap head'),
    'placing a log': () => write('copy log'),
  },
  {
    'completing a checkpoint': () => write('copy instant'),
    'unstaging a checkpoint': () => write('delete staging'),
    'reading for a compaction': () => ({ operation: 'get', key: /\.parquet$/ }),
  },
  {
    'staging a compaction': () => write('put staging', 2),
    'deciding a compaction': () => write('swap head', 1),
    'placing a base file': () => write('copy base'),
    'completing a compaction': () => write('copy instant', 1),
  },
  {
    archiving: () => write('delete instant'),
    'cleaning logs': () => write('delete log'),
    'cleaning a base file': () => write('delete base'),
  },
];

test('a writer that resumes after takeover, cleaning and archival changes nothing', SWEEP, async () => {
  const takeTurns = async (steps: Record<string, () => Match>) => {
    const first = await Rig.create({ sql: SMALL_SHOP, config: { retain: '0s' } });
    const second = await first.elsewhere();
    let writer = { rig: first, service: await first.serve() };
    let standby = { rig: second, service: second.pipeline.start() };
    await logged(standby.service, STANDBY);
    for (const [name, match] of Object.entries(steps)) {
      await pauseAndResume(writer, standby, match(), () => first.pipeline.sql(RAISE_PRICES), name);
      [writer, standby] = [standby, writer];
    }
  };
  await Promise.all(STEPS.map(takeTurns));
});

test("a writer that resumes in a load leaves its successor's slot alone", SWEEP, async () => {
  const inLoad = async (name: string, match: Match, isFirst: boolean) => {
    const successor = await Rig.create({ sql: SMALL_SHOP, config: { retain: '0s' } });
    const rig = await successor.elsewhere();
    if (!isFirst) await successor.pipeline.sync();
    const rule = rig.s3.holdReply({ ...match, times: 1 });
    const old = { rig, service: startCommand(rig, 'run') };
    await rule.reached;
    void old.service.stop('SIGSTOP');
    await resumeAfterTakeover(
      old,
      { rig: successor, service: successor.pipeline.start() },
      async () => rule.release(),
      name,
    );
  };
  await Promise.all([
    inLoad('before it connects', { operation: 'list', key: new RegExp(`${SHOP_TABLE}/$`) }, true),
    inLoad('staging the first load', write('put staging'), true),
    inLoad('about to replace the slot', { operation: 'get', key: /\.parquet$/ }, false),
  ]);
});

async function pauseAndResume(
  old: Machine,
  successor: Machine,
  match: Match,
  provoke: () => Promise<unknown>,
  name: string,
): Promise<void> {
  const rule = old.rig.s3.hold({ ...match, times: 1 });
  await provoke();
  const request = await rule.reached;
  void old.service.stop('SIGSTOP');
  await resumeAfterTakeover(old, successor, () => (rule.release(), landed(request)), name);
}

async function resumeAfterTakeover(
  old: Machine,
  { rig, service }: Machine,
  releaseRequest: () => Promise<void>,
  name: string,
): Promise<void> {
  const { pipeline } = rig;
  const slot = () =>
    pipeline.sql(
      `select active_pid, (select oid from pg_publication) as publication from pg_replication_slots where slot_name = $1`,
      [pipeline.slot],
    );
  await logged(service, '"Streaming"', occurrences(service, '"Streaming"') + 1);
  const [checkpoints, compactions] = [occurrences(service, '"Checkpoint"'), occurrences(service, '"Compacted"')];
  await pipeline.sql(RAISE_PRICES);
  await logged(service, '"Checkpoint"', checkpoints + 1);
  await logged(service, '"Compacted"', compactions + 1);
  // The properties, the partition's marker, one instant and one base file.
  await eventually(async () => expect(await pipeline.files()).toHaveLength(4));
  await rig.expectEqual();
  const before = {
    table: await rig.objects(`${SHOP_TABLE}/`),
    slot: await slot(),
    loads: occurrences(service, SNAPSHOT),
  };

  const waits = occurrences(old.service, STANDBY);
  await releaseRequest();
  void old.service.stop('SIGCONT');
  await logged(old.service, STANDBY, waits + 1);
  await eventually(async () => expect(await rig.stagedFiles()).toEqual([]));
  const after = {
    table: await rig.objects(`${SHOP_TABLE}/`),
    slot: await slot(),
    loads: occurrences(service, SNAPSHOT),
  };
  expect(after, name).toEqual(before);
  expect(after.slot).toEqual([{ active_pid: expect.any(Number), publication: expect.any(Number) }]);
}
