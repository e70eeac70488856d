/** First load and catch-up, and the rows that repeat them at other sizes and on extreme data. */
import type { Engine } from '../engine.js';
import type { Contender, Lab, Steps, Trial } from '../lab.js';
import { Lakejoin } from '../lakejoin.js';
import { measure } from '../measure.js';
import type { Rig } from '../rig.js';
import {
  atLeast,
  atMost,
  compare,
  guestOf,
  judgeMemory,
  rateRatio,
  sideOf,
  timeRatio,
  type Verdict,
} from '../verdict.js';
import type { Scenario } from '../workloads/catalog.js';

const GROWTH_MEMORY_MB = 2000;

export async function firstLoad(lab: Lab): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  for (const scenario of lab.scenarios(['shop'], lab.options.rows.includes('catch-up') ? {} : { transactions: 0 })) {
    const trials = await raceFlinks(lab, scenario);
    const [ours, flink, nowhere] = sides(trials, 'load');
    verdicts.push(
      ...compare('First load: rate', ours, flink, rateRatio, atLeast(20)),
      ...compare('First load: rate', ours, nowhere, rateRatio, atLeast(3)),
      ...judgeMemory('First load', ours, flink),
    );
  }
  return verdicts;
}

export async function catchUp(lab: Lab): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  for (const scenario of lab.scenarios(['shop', 'wide', 'rollup'])) {
    const isShop = scenario.workload === 'shop';
    const trials = await raceFlinks(lab, scenario);
    const [ours, flink, nowhere] = sides(trials, 'catch-up');
    verdicts.push(
      ...compare('Catch-up: rate', ours, flink, rateRatio, atLeast(isShop ? 10 : 5)),
      ...compare('Catch-up: rate', ours, nowhere, rateRatio, atLeast(2)),
      ...compare('Catch-up: rate', ours, guestOf(trials, 'pg_recvlogical'), rateRatio, atLeast(1)),
      ...judgeMemory('Catch-up', ours, isShop ? flink : undefined),
    );
  }
  return verdicts;
}

export async function largeLoad(lab: Lab): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  for (const scenario of lab.scenarios(['shop'], { orders: lab.options.largeOrders, transactions: 0 })) {
    const trials = await lab.race('Large load', scenario, [lakejoin(lab, lab.has('postgres'))]);
    const [ours] = sides(trials, 'load');
    verdicts.push(
      ...compare('First load: time', ours, guestOf(trials, 'psql'), timeRatio, atMost(2)),
      ...judgeMemory('First load', ours),
    );
  }
  return verdicts;
}

export async function growth(lab: Lab): Promise<Verdict[]> {
  const trialsAt = async (orders: number): Promise<Trial[]> => {
    const [scenario] = lab.scenarios(['shop'], { orders, memoryMb: GROWTH_MEMORY_MB });
    return scenario ? lab.race('Growth', scenario, [lakejoin(lab, false)]) : [];
  };
  const [small, large] = [await trialsAt(lab.options.largeOrders), await trialsAt(10 * lab.options.largeOrders)];
  const pair = (step: string) => {
    const base = sideOf(small, 'lakejoin', step);
    return [sideOf(large, 'lakejoin', step), base && { ...base, name: 'a tenth' }] as const;
  };
  return [
    ...compare('Growth: first load time', ...pair('load'), timeRatio, atMost(12)),
    ...compare('Growth: catch-up rate', ...pair('catch-up'), rateRatio, atLeast(0.5)),
    ...memoryOfBothSteps(large),
  ];
}

export async function memory(lab: Lab): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  for (const scenario of lab.scenarios(['huge-transaction', 'hot-customer', 'large-rows'])) {
    verdicts.push(...memoryOfBothSteps(await lab.race('Memory', scenario, [lakejoin(lab, false)])));
  }
  return verdicts;
}

function memoryOfBothSteps(trials: readonly Trial[]): Verdict[] {
  return [
    ...judgeMemory('First load', sideOf(trials, 'lakejoin', 'load')),
    ...judgeMemory('Catch-up', sideOf(trials, 'lakejoin', 'catch-up')),
  ];
}

function sides(trials: readonly Trial[], step: string) {
  return ['lakejoin', 'flink', 'flink-to-nowhere'].map((contender) => sideOf(trials, contender, step));
}

/** Only Shop has targets against the two bounds. */
function raceFlinks(lab: Lab, scenario: Scenario): Promise<Trial[]> {
  const isShop = scenario.workload === 'shop';
  return lab.race('Throughput', scenario, [
    lakejoin(lab, isShop && lab.has('postgres')),
    ...lab.flinks('flink', lab.options.flinkCheckpoints, loadAndCatchUp),
    ...(isShop ? lab.flinks('flink-to-nowhere', [], loadAndCatchUp) : []),
  ]);
}

async function loadAndCatchUp(engine: Engine, rig: Rig): Promise<Steps> {
  const load = await engine.load();
  const later = rig.scenario.transactions > 0 && { 'catch-up': await engine.catchUp(() => rig.writeChanges()) };
  await engine.check();
  return { load, ...later };
}

/** `withLimits` also times Postgres's own clients on the same rows and changes. */
function lakejoin(lab: Lab, withLimits: boolean): Contender {
  const run = async (rig: Rig): Promise<Steps> => {
    const engine = new Lakejoin(rig);
    const steps: Record<string, Steps[string]> = {};
    if (withLimits) steps.psql = await measure(rig.copyResult());
    steps.load = await engine.load();
    await engine.check();
    if (rig.scenario.transactions === 0) return steps;
    steps['catch-up'] = await engine.catchUp(async () => {
      const changes = await rig.writeChanges();
      if (withLimits) steps.pg_recvlogical = await measure(await rig.prepareDrain(engine.slot));
      return changes;
    });
    await engine.check();
    return steps;
  };
  return { name: 'lakejoin', runs: lab.options.runs, run };
}
