/** lakejoin alone, on shapes and commands that the other rows leave out. */
import type { Sample } from '../engine.js';
import type { Lab, Steps } from '../lab.js';
import { Lakejoin } from '../lakejoin.js';
import type { Rig } from '../rig.js';
import { judgeMemory, sideOf, type Verdict } from '../verdict.js';
import { type CaseName, scenarioOfCase } from '../workloads/cases.js';

/** The cases that change what a command costs. */
const COMMAND_CASES: readonly CaseName[] = ['plain', 'partitions', 'tables', 'delay', 'delayed-tables'];

export function shapes(lab: Lab): Promise<Verdict[]> {
  return judgeSteps(lab, lab.options.cases, ['load', 'catch-up']);
}

export function commands(lab: Lab): Promise<Verdict[]> {
  const cases = lab.options.cases.filter((name) => COMMAND_CASES.includes(name));
  return judgeSteps(lab, cases, ['restart', 'verify', 'resync', 'rebuild', 'compact']);
}

async function judgeSteps(lab: Lab, cases: readonly CaseName[], steps: readonly string[]): Promise<Verdict[]> {
  const { options } = lab;
  const verdicts: Verdict[] = [];
  for (const name of cases) {
    const withCommands = options.rows.includes('commands') && COMMAND_CASES.includes(name);
    const contender = { name: 'lakejoin', runs: options.runs, run: (rig: Rig) => play(rig, withCommands) };
    const trials = await lab.race('Shapes', scenarioOfCase(name, options), [contender]);
    verdicts.push(...steps.flatMap((step) => judgeMemory(step, sideOf(trials, 'lakejoin', step))));
  }
  return verdicts;
}

async function play(rig: Rig, withCommands: boolean): Promise<Steps> {
  const lakejoin = new Lakejoin(rig);
  const steps: Record<string, Sample> = {};
  steps.load = await lakejoin.load();
  steps['catch-up'] = await lakejoin.catchUp(() => rig.writeChanges());
  await lakejoin.check();
  if (!withCommands) return steps;
  steps.restart = await lakejoin.time('run', '--once');
  steps.verify = await lakejoin.time('verify');
  steps.resync = await lakejoin.time('resync');
  await lakejoin.loseState();
  steps.rebuild = await lakejoin.time('run', '--once');
  steps.compact = await lakejoin.time('compact');
  await lakejoin.check(undefined, ['--read-optimized']);
  return steps;
}
