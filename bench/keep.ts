import { once } from 'node:events';
import type { Defer } from '../src/demo/interruptible.js';
import { describeScenario, type Lab } from './lab.js';
import { Lakejoin } from './lakejoin.js';
import { Rig } from './rig.js';

/** Leaves each workload's changes waiting for one pipeline a run, and prints commands that profile them. */
export async function offerProfiling(lab: Lab, defer: Defer): Promise<void> {
  const { options, interrupted } = lab;
  for (const scenario of lab.scenarios(options.workloads)) {
    console.error(`Preparing ${describeScenario(scenario)}…`);
    const rig = await Rig.start(scenario, defer, interrupted);
    const pipelines = (prefix: string): Lakejoin[] =>
      Array.from({ length: options.runs }, (_, index) => new Lakejoin(rig, `${prefix}${index + 1}`));
    const loaded = pipelines('behind');
    for (const pipeline of loaded) await pipeline.load();
    await rig.writeChanges();
    console.log(`\n${describeScenario(scenario)}: Postgres is at ${rig.postgres.url()}`);
    console.log(`Each of these catches up, once:\n${loaded.map(profilingCommand).join('\n')}`);
    console.log(`Each of these makes a first load, once:\n${pipelines('fresh').map(profilingCommand).join('\n')}`);
  }
  console.log('\nCtrl-C stops the servers, and deletes their folders and the profiles.');
  if (!interrupted.aborted) await once(interrupted, 'abort');
}

function profilingCommand(pipeline: Lakejoin): string {
  const { program, args, env } = pipeline.command('run', '--once');
  const variables = Object.entries(env ?? {}).map(([name, value]) => `${name}=${value}`);
  const words = ['env', ...variables, program, '--cpu-prof', `--cpu-prof-dir=${pipeline.rig.folder}`, ...args];
  return `  ${words.map(shellWord).join(' ')}`;
}

function shellWord(word: string): string {
  return /^[\w./=-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
