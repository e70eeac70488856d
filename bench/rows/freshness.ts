import { setTimeout as sleep } from 'node:timers/promises';
import type { Database } from '../../src/duckdb/database.js';
import type { Engine } from '../engine.js';
import type { Contender, Lab, Steps, Trial } from '../lab.js';
import { Lakejoin } from '../lakejoin.js';
import type { Rig } from '../rig.js';
import { atLeast, atMost, compare, judge, judgeMemory, sideOf, under, type Verdict } from '../verdict.js';
import { INSERTS_PER_TRANSACTION } from '../workloads/live-keys.js';
import { type Changes, CHANGES_PER_TRANSACTION, commitTransactions } from '../workloads/workload.js';

/** A writer that falls further behind its rate has made the test easier. */
const LEAST_SHARE_OF_RATE = 0.95;

export async function freshness(lab: Lab): Promise<Verdict[]> {
  const { orders, largeOrders, rate, flinkRate, flinkCheckpoints, runs, seconds } = lab.options;
  const race = async (size: number, changesPerSecond: number, intervals: readonly number[]): Promise<Trial[]> => {
    const transactions = Math.ceil((seconds * changesPerSecond) / CHANGES_PER_TRANSACTION);
    const [scenario] = lab.scenarios(['shop'], { orders: size, transactions, checkpoint: '1s' });
    const run = (engine: Engine, rig: Rig): Promise<Steps> => follow(engine, rig, seconds);
    const ours: Contender = { name: 'lakejoin', runs, run: (rig) => run(new Lakejoin(rig), rig) };
    return scenario ? lab.race('Freshness', scenario, [ours, ...lab.flinks('flink', intervals, run)]) : [];
  };
  const alone = sideOf(await race(largeOrders, rate, []), 'lakejoin', 'follow');
  const trials = lab.has('flink') ? await race(orders, flinkRate, [1, Math.min(...flinkCheckpoints)]) : [];
  const [ours, flink] = [sideOf(trials, 'lakejoin', 'follow'), sideOf(trials, 'flink', 'follow')];
  const offered = (side: typeof ours, wanted: number): Verdict[] =>
    judge('Freshness: load offered', side, (it) => it.changesPerSecond!, atLeast(LEAST_SHARE_OF_RATE * wanted, '/s'));
  return [
    ...judge('Freshness: p99', alone, (it) => it.p99Seconds!, under(3, ' s')),
    ...offered(alone, rate),
    ...judgeMemory('Freshness', alone),
    ...compare('Freshness: p99', ours, flink, (a, b) => a.p99Seconds! / b.p99Seconds!, atMost(1 / 3)),
    ...offered(ours, flinkRate),
    ...judgeMemory('Freshness', ours, flink),
  ];
}

async function follow(engine: Engine, rig: Rig, seconds: number): Promise<Steps> {
  await engine.load();
  const committedAt: number[] = [];
  let changesPerSecond = 0;
  const sample = await engine.follow(async () => {
    const start = Date.now();
    const changes = await writeSteadily(rig, seconds, committedAt);
    changesPerSecond = changes.rows / Math.max(seconds, (Date.now() - start) / 1000);
    return changes;
  });
  const instants = await engine.check((lake) => firstInstants(lake, rig.scenario.orders));
  const publishedAt = await rig.bucket.commitTimes(engine.path);
  const delays = committedAt.map((time, index) => (publishedAt.get(instants[index]!)! - time) / 1000);
  if (delays.some(Number.isNaN)) throw new Error('A transaction has no completed instant on the timeline.');
  return { follow: { ...sample, changesPerSecond, p99Seconds: percentile(delays, 99) } };
}

async function writeSteadily(rig: Rig, seconds: number, committedAt: number[]): Promise<Changes> {
  const { transactions } = rig.scenario;
  const total = { rows: 0, updates: 0 };
  const start = performance.now();
  for (let index = 0; index < transactions; index++) {
    const wait = start + (index * seconds * 1000) / transactions - performance.now();
    if (wait > 0) await sleep(wait, undefined, { signal: rig.interrupted });
    const { rows, updates } = await commitTransactions(rig.client, rig.workload, 1);
    committedAt.push(Date.now());
    total.rows += rows;
    total.updates += updates;
  }
  return total;
}

/** The instant that first held each transaction. Those of its new orders that nothing touched later still name it. */
async function firstInstants(lake: Database, orders: number): Promise<string[]> {
  const rows = await lake.rows<{ instant: string }>(`
    select (order_id - ${orders} - 1) // ${INSERTS_PER_TRANSACTION} as number, min(_hoodie_commit_time) as instant
    from lake where order_id > ${orders} group by number order by number`);
  return rows.map(({ instant }) => instant);
}

/** By the nearest rank. */
export function percentile(values: readonly number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1]!;
}
