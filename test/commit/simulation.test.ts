import { setImmediate } from 'node:timers/promises';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Random } from '../../scripts/random.js';
import { type Fault, FAULTS, Simulation } from './simulation.js';

const STEPS = 300;
const { LAKEJOIN_SEED, LAKEJOIN_SCHEDULES = '2000' } = process.env;
const SEEDS = LAKEJOIN_SEED
  ? [Number(LAKEJOIN_SEED)]
  : Array.from({ length: Number(LAKEJOIN_SCHEDULES) }, (_, index) => index + 1);

beforeEach(() => void vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] }));
afterEach(() => void vi.useRealTimers());

/** Each schedule leaves some faults out, since a frequent one would keep the others from going deep. */
async function simulate(seed: number): Promise<Simulation> {
  const random = new Random(seed).fork();
  const faults = FAULTS.filter(() => random.chance(0.6));
  const simulation = new Simulation(seed);
  await setImmediate();
  vi.clearAllTimers();
  await simulation.run(STEPS, random.between(2, 3), faults, random.pick([0.015, 0.03, 0.08]));
  if (simulation.invariants.violations.length === 0) await simulation.recover();
  return simulation;
}

function traceOf({ trace }: Simulation): string {
  return trace.join('\n').replace(/(staging\/\d+)-[\w-]+/g, '$1');
}

test('in every schedule of faults, each instant reads right and nothing that was decided is lost', async () => {
  for (const seed of SEEDS) {
    const simulation = await simulate(seed);
    if (LAKEJOIN_SEED) console.log(traceOf(simulation));
    expect(simulation.invariants.violations, `Replay it with LAKEJOIN_SEED=${seed}`).toEqual([]);
  }
});

test('a seed repeats its schedule, and schedules reach every fault, takeovers and cleaning', async () => {
  const struck = new Set<Fault>();
  let deepRuns = 0;
  for (let seed = 1; seed <= 30; seed++) {
    const simulation = await simulate(seed);
    const trace = traceOf(simulation);
    expect(traceOf(await simulate(seed))).toBe(trace);
    for (const fault of simulation.struck) struck.add(fault);
    const cleaners = new Set(trace.match(/^\w+(?= delete \w\/\.hoodie)/gm));
    if (cleaners.size > 1) deepRuns++;
  }
  expect(struck).toEqual(new Set(FAULTS));
  expect(deepRuns).toBeGreaterThan(5);
});
