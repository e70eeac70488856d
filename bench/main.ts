import { once } from 'node:events';
import { availableParallelism, cpus } from 'node:os';
import { interruptible } from '../src/demo/interruptible.js';
import { checkTable } from './check.js';
import { type Command, measure } from './measure.js';
import { parseOptions } from './options.js';
import { formatResult, grouped, type Pair, type Result } from './report.js';
import { Rig } from './rig.js';
import { CHANGES_PER_TRANSACTION, ShopWorkload } from './shop-workload.js';

const options = parseOptions();
// Each run has a pipeline of its own, so all runs catch up on the same changes from the same start.
const pipelines = Array.from({ length: options.runs }, (_, index) => `run${index + 1}`);

await interruptible(async (defer, interrupted) => {
  const rig = await Rig.start(defer);
  const workload = new ShopWorkload(options.orders, options.seed);
  console.log(await describeMachine(rig));

  progress(`Loading ${grouped(options.orders)} orders into Postgres`);
  await workload.load(rig.client);
  const loads = await race(rig, interrupted, 'First load', async () => rig.copyResult('--output=/dev/null'));
  print({ title: 'First load', limitName: 'psql', count: options.orders, unit: 'rows', pairs: loads });

  progress(`Writing ${grouped(options.changes)} changes`);
  const changes = await workload.change(rig.client, Math.ceil(options.changes / CHANGES_PER_TRANSACTION));
  await rig.client.query('checkpoint');
  if (options.keep) return offerProfiling(rig, interrupted);
  const catchUps = await race(rig, interrupted, 'Catch-up', (pipeline) => rig.prepareDrain(pipeline));
  print({ title: 'Catch-up', limitName: 'pg_recvlogical', count: changes, unit: 'changes', pairs: catchUps });

  console.log("\nAfter every run, the table equalled Postgres's answer.");
});

/** Times the limit and `run --once` by turns, so that a slow spell of the machine hits both. */
async function race(
  rig: Rig,
  interrupted: AbortSignal,
  title: string,
  prepareLimit: (pipeline: string) => Promise<Command>,
): Promise<Pair[]> {
  const pairs: Pair[] = [];
  for (const pipeline of pipelines) {
    interrupted.throwIfAborted();
    progress(`${title}, run ${pairs.length + 1} of ${pipelines.length}`);
    const limit = await measure(await prepareLimit(pipeline));
    pairs.push({ limit, lakejoin: await measure(rig.lakejoin(pipeline, 'run', '--once')) });
    await checkTable(rig, pipeline);
  }
  return pairs;
}

async function offerProfiling(rig: Rig, interrupted: AbortSignal): Promise<void> {
  const profile = (pipeline: string): string => {
    const { program, args, env } = rig.lakejoin(pipeline, 'run', '--once');
    const variables = Object.entries(env ?? {}).map(([name, value]) => `${name}=${value}`);
    const words = ['env', ...variables, program, '--cpu-prof', `--cpu-prof-dir=${rig.folder}`, ...args];
    return `  ${words.map(shellWord).join(' ')}`;
  };
  console.log(`\nEach of these catches up, once:\n${pipelines.map(profile).join('\n')}`);
  console.log(`\nAny new PIPELINE makes a first load:\n${profile('fresh1')}`);
  console.log(`\nPostgres is at ${rig.postgres.url()}\nCtrl-C stops the servers, and deletes ${rig.folder}.`);
  if (!interrupted.aborted) await once(interrupted, 'abort');
}

function shellWord(word: string): string {
  return /^[\w./=-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

async function describeMachine(rig: Rig): Promise<string> {
  const postgres = (await rig.postgres.run('postgres', ['--version'])).match(/\d\S*/)?.[0];
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}`;
  return `Shop, seed ${options.seed}, on ${machine}; Node.js ${process.versions.node}, Postgres ${postgres}, MinIO`;
}

function print(result: Result): void {
  console.log(`\n${formatResult(result)}`);
}

function progress(text: string): void {
  console.error(`${text}…`);
}
