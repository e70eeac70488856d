import { existsSync } from 'node:fs';
import { cp, open, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readHead } from '../../src/commit/head.js';
import { codeOf } from '../../src/errors.js';
import type { Match, Rule } from '../../test/support/faulty-s3.js';
import type { Random } from '../random.js';
import { type Machine, PIPELINE } from './machine.js';
import { COMMIT_KEY, type Rig } from './rig.js';
import { FILL_SQL } from '../small-shop.js';

export interface Fault {
  readonly name: string;
  readonly weight: number;
  /** False if it found nothing to strike, and so does not count. It does not wait for lakejoin to recover. */
  strike(rig: Rig, random: Random): Promise<boolean>;
}

const SLOT = `lakejoin_${PIPELINE}`;
const FROM_SLOT = `from pg_replication_slots where slot_name = '${SLOT}'`;
const END_WALSENDER = `select pg_terminate_backend(active_pid) ${FROM_SLOT} and active`;
const AIM_MS = 4000;
const OBJECT_IN_USE = '55006';

/** The steps of a checkpoint, a compaction and a cleaning, as the store sees them. */
const STEPS: readonly Match[] = [
  { operation: 'list', key: /\.hoodie\// },
  { operation: 'put', key: /staging/ },
  { operation: 'swap' },
  { operation: 'swap' },
  { operation: 'copy', key: /\.log\.|\.parquet$/ },
  { operation: 'copy', key: COMMIT_KEY },
  { operation: 'delete', key: /staging/ },
  { operation: 'delete', key: COMMIT_KEY },
  { operation: 'delete', key: /\.log\.|\.parquet$/ },
  { operation: 'get', key: /\.log\.|\.parquet$/ },
];

export const FAULTS: readonly Fault[] = [
  atStep('S3 error', 6, ({ s3 }, step, random) =>
    s3.fail({ ...step, times: random.pick([1, 2, 5]) }, random.pick([500, 503])),
  ),
  atStep('S3 hang', 1, ({ s3 }, step) => s3.hang(step)),
  atStep('S3 lost reply', 8, ({ s3 }, step) => s3.dropReply(step)),
  atStep('S3 409', 4, ({ s3 }) => s3.fail({ operation: 'swap', times: 1 }, 409, 'ConditionalRequestConflict')),
  fault('S3 outage', 3, async ({ s3 }, random) => {
    await s3.goDown();
    await sleep(random.between(300, 3000));
    await s3.comeBack();
  }),

  fault('kill -9', 3, async (rig, random) => restart(rig, random.pick(rig.services), 'SIGKILL')),
  fault('SIGTERM', 2, async (rig) => restart(rig, await target(rig), 'SIGTERM')),
  holding('kill -9 at a step, whose request lands late', 5, async (rig, writer, random) => {
    await restart(rig, writer, 'SIGKILL');
    await sleep(random.between(0, 2500));
  }),
  holding('kill -9 at a step, until the standby takes over', 1, async (rig, writer) => {
    await rig.stop(writer, 'SIGKILL');
    await takeover(rig).finally(() => writer.start());
  }),
  holding('SIGSTOP at a step, until after a takeover', 2, async (rig, writer, random) => {
    writer.signal('SIGSTOP');
    await takeover(rig);
    await sleep(random.between(0, 8000));
    writer.signal('SIGCONT');
  }),

  withStateOfStopped('state deleted', 2, (folder) => rm(folder, { recursive: true, force: true })),
  withStateOfStopped('state corrupted', 2, corrupt),
  withStateOfStopped('state stale', 2, swapWithBackup),

  restartPostgres('fast'),
  restartPostgres('immediate'),
  fault('walsender killed', 5, async ({ pool }) => (await pool.query(END_WALSENDER)).rowCount === 1),
  onSlot('slot dropped', 2, 'pg_drop_replication_slot(slot_name)'),
  onSlot('slot advanced', 2, 'pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn())'),
  inTransactions('publication edited', 3, (random) =>
    random.pick([
      [`alter publication ${SLOT} set (publish = 'insert')`],
      [`alter publication ${SLOT} set table customers`],
      [
        `alter publication ${SLOT} set table customers`,
        'update orders set order_value = order_value + 1',
        `alter publication ${SLOT} set table customers, orders`,
      ],
    ]),
  ),
  inTransactions('TRUNCATE', 4, (random) => {
    const truncate = `truncate ${random.pick(['orders', 'customers', 'orders, customers'])}`;
    return random.chance(0.5) ? [truncate, FILL_SQL] : [`${truncate}; ${FILL_SQL}`];
  }),
  inTransactions('table rewritten', 3, (random) => [
    random.pick([
      'alter table orders alter order_value type double precision using order_value + 1',
      'cluster orders using orders_pkey',
    ]),
  ]),

  command(2, 'compact'),
  command(1, 'compact', '--purge'),
  command(3, 'verify'),
  command(2, 'resync'),
];

/** A command may fail among faults, but not by a defect, and `verify` must never find a difference. */
export async function finishCommand(rig: Rig): Promise<number | null> {
  const { laptop } = rig;
  if (!laptop.isStarted) return null;
  await rig.until('the command ended', () => laptop.hasExited);
  const { output } = laptop;
  const foundDifference = output.includes('verify --repair') && !output.includes('may only be behind');
  if (foundDifference || output.includes('This is a defect')) rig.report(`A command said:\n${output.slice(-1500)}`);
  return laptop.stop();
}

function fault(name: string, weight: number, strike: (rig: Rig, random: Random) => Promise<boolean | void>): Fault {
  return { name, weight, strike: async (rig, random) => (await strike(rig, random)) ?? true };
}

function aimAt(random: Random): Match {
  return { ...random.pick(STEPS), times: 1 };
}

function isReached(rule: Rule): Promise<boolean> {
  return Promise.race([rule.reached.then(() => true), sleep(AIM_MS, false, { ref: false })]);
}

function atStep(name: string, weight: number, add: (rig: Rig, step: Match, random: Random) => Rule): Fault {
  return fault(name, weight, async (rig, random) => {
    const rule = add(rig, aimAt(random), random);
    const wasReached = await isReached(rule);
    setTimeout(() => rule.release(), wasReached ? AIM_MS : 0).unref();
    return wasReached;
  });
}

/** Strikes the writer while one of its requests is held. The request goes on to the store afterwards. */
function holding(
  name: string,
  weight: number,
  strike: (rig: Rig, writer: Machine, random: Random) => Promise<void>,
): Fault {
  return fault(name, weight, async (rig, random) => {
    const rule = rig.s3.hold(aimAt(random));
    const writer = (await isReached(rule)) ? await rig.writer() : undefined;
    if (writer) await strike(rig, writer, random);
    rule.release();
    return writer !== undefined;
  });
}

async function target(rig: Rig): Promise<Machine> {
  return (await rig.writer()) ?? rig.services[0]!;
}

async function restart(rig: Rig, service: Machine, signal: NodeJS.Signals): Promise<void> {
  await rig.stop(service, signal);
  service.start();
}

async function takeover(rig: Rig): Promise<void> {
  const home = async (): Promise<string | undefined> => (await readHead(rig.store, PIPELINE))?.head.lease?.home;
  const before = await home();
  await rig.until('another process took over', async () => !before || (await home()) !== before);
}

function withStateOfStopped(
  name: string,
  weight: number,
  harm: (folder: string, random: Random) => Promise<boolean | void>,
): Fault {
  return fault(name, weight, async (rig, random) => {
    const service = await target(rig);
    await rig.stop(service, 'SIGKILL');
    const wasHarmed = existsSync(service.stateFolder) && (await harm(service.stateFolder, random));
    service.start();
    return wasHarmed;
  });
}

/** Cuts short or overwrites part of each database file. */
async function corrupt(folder: string, random: Random): Promise<boolean> {
  const names = (await readdir(folder)).filter((name) => name.includes('.duckdb'));
  for (const name of names) {
    const file = await open(join(folder, name), 'r+');
    const offset = random.between(0, (await file.stat()).size);
    await (random.chance(0.3) ? file.truncate(offset) : file.write(Buffer.alloc(4096, 0xa5), 0, 4096, offset));
    await file.close();
  }
  return names.length > 0;
}

/** Puts back the state as it was when this fault last struck, and keeps the present one for the next time. */
async function swapWithBackup(folder: string): Promise<boolean> {
  const [backup, present] = [`${folder}-backup`, `${folder}-present`];
  if (!existsSync(backup)) return cp(folder, backup, { recursive: true }).then(() => false);
  await rename(folder, present);
  await rename(backup, folder);
  await rename(present, backup);
  return true;
}

function restartPostgres(mode: 'fast' | 'immediate'): Fault {
  return fault(`Postgres ${mode} stop`, 2, async ({ postgres, recent }) => {
    recent.add('restart');
    await postgres.stop(mode);
    await postgres.start();
  });
}

/** The walsender is ended first, and may be back before the call. */
function onSlot(name: string, weight: number, call: string): Fault {
  return fault(name, weight, async ({ pool, recent }) => {
    recent.add('spoiled slot');
    for (let attempts = 20; attempts > 0; attempts--) {
      try {
        await pool.query(END_WALSENDER);
        return (await pool.query(`select ${call} ${FROM_SLOT}`)).rowCount === 1;
      } catch (error) {
        if (codeOf(error) !== OBJECT_IN_USE) return false;
        await sleep(20);
      }
    }
    return false;
  });
}

function inTransactions(name: string, weight: number, choose: (random: Random) => readonly string[]): Fault {
  return fault(name, weight, async ({ journal }, random) => {
    for (const statements of choose(random)) await journal.transact(statements);
  });
}

/** It runs on while the next faults strike. */
function command(weight: number, ...args: string[]): Fault {
  return fault(args.join(' '), weight, async (rig) => {
    await finishCommand(rig);
    rig.laptop.start(args);
  });
}
