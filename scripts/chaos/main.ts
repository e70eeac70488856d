/** Mixes faults on real servers under a live workload, and checks every commit against Postgres. See docs/testing.md. */
import { randomInt } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import pg from 'pg';
import { messageOf } from '../../src/errors.js';
import { wholeNumber } from '../options.js';
import { Random } from '../random.js';
import { FAULTS, finishCommand } from './faults.js';
import { Rig } from './rig.js';
import { randomChanges } from '../small-shop.js';

const TRANSACTION_PAUSE_MS = 100;
const AUDIT_PAUSE_MS = 3000;
/** This many faults at most strike before lakejoin is given time to recover. */
const LONGEST_BURST = 6;

const options = new Command('npm run chaos --')
  .option('--faults <count>', 'how many faults to inject', wholeNumber, 500)
  .option('--seed <number>', 'fixes the order of faults and transactions, though not their timing', wholeNumber)
  .parse()
  .opts<{ faults: number; seed?: number }>();
const seed = options.seed ?? randomInt(2 ** 31);
const violations: string[] = [];
const struck: string[] = [];
const interruption = new AbortController();
const startedAt = performance.now();

function say(text: string): void {
  console.error(`${new Date().toISOString()} ${text}`);
}

function report(violation: string): void {
  violations.push(violation);
  say(`VIOLATION: ${violation}`);
}

/** Whether the connection broke or the server was stopping or starting, as against a statement being refused. */
function isOutage(error: unknown): boolean {
  return !(error instanceof pg.DatabaseError) || error.code!.startsWith('57P');
}

/** Gives the function that ends it. */
function repeat(pauseMs: number, work: () => Promise<void>): () => Promise<void> {
  let isOn = true;
  const loop = async (): Promise<void> => {
    for (; isOn; await sleep(pauseMs)) await work();
  };
  const ended = loop();
  return () => ((isOn = false), ended);
}

async function injectFaults(rig: Rig, random: Random): Promise<void> {
  const lots = FAULTS.flatMap((fault) => Array.from({ length: fault.weight }, () => fault));
  while (struck.length < options.faults && !interruption.signal.aborted) {
    for (let left = random.between(1, LONGEST_BURST); left > 0 && struck.length < options.faults; left--) {
      const fault = random.pick(lots);
      await sleep(random.between(0, 500));
      if (await fault.strike(rig, random.fork())) say(`fault ${struck.push(fault.name)}: ${fault.name}`);
    }
    await rig.caughtUp();
    await rig.auditor.judge();
    rig.notePublished();
  }
}

async function run(rig: Rig): Promise<void> {
  const random = new Random(seed);
  const workload = random.fork();
  const transact = (): Promise<void> =>
    rig.journal.transact(randomChanges(workload)).catch((error: unknown) => {
      if (!isOutage(error)) report(`A write of the application failed: ${messageOf(error)}`);
    });
  const audit = (): Promise<void> => rig.auditor.read().catch((error: unknown) => report(messageOf(error)));
  const loops = [repeat(TRANSACTION_PAUSE_MS, transact), repeat(AUDIT_PAUSE_MS, audit)];
  await injectFaults(rig, random).finally(() => Promise.all(loops.map((end) => end())));

  await finishCommand(rig);
  await rig.caughtUp();
  rig.laptop.start(['verify']);
  if ((await finishCommand(rig)) !== 0) report('The last `verify`, without faults, failed');
  for (const service of rig.services) await rig.stop(service, 'SIGTERM');
  await rig.auditor.read(true);
  await rig.auditor.judge();
  for (const key of rig.unreadCommits()) report(`${key} was published but never read`);
}

const folder = await mkdtemp(join(tmpdir(), 'lakejoin-chaos-'));
const rig = new Rig(folder, report);
// SIGTERM ends the run early, with its last checks and its summary.
process.once('SIGTERM', () => interruption.abort());
say(`seed ${seed}, logs in ${folder}`);
try {
  await rig.open();
  await run(rig);
  const minutes = ((performance.now() - startedAt) / 60_000).toFixed(1);
  for (const { name } of FAULTS) console.log(`${`${struck.filter((it) => it === name).length}`.padStart(5)}  ${name}`);
  console.log(
    `Seed ${seed}: ${struck.length} faults and ${rig.journal.length} transactions in ${minutes} minutes. ` +
      `${rig.auditor.seen.size} commits checked, ${rig.acceptances} stops for a possible restore, ${violations.length} violations.`,
  );
} catch (error) {
  report(error instanceof Error ? error.stack! : messageOf(error));
} finally {
  await rig.close();
}
if (violations.length === 0) await rm(folder, { recursive: true });
else process.exitCode = 1;
