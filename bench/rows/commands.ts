/** `compact`, `query`, an idle `run`, and `--help`. */
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI_FILE } from '../../src/demo/cli.js';
import { checkTable } from '../check.js';
import type { Sample } from '../engine.js';
import type { Contender, Lab, Steps, Trial } from '../lab.js';
import { Lakejoin } from '../lakejoin.js';
import { measure } from '../measure.js';
import { scanWithHudiRs, withSpark } from '../peers/readers.js';
import type { Rig } from '../rig.js';
import {
  atLeast,
  atMost,
  compare,
  guestOf,
  judge,
  medians,
  rateRatio,
  sideOf,
  under,
  type Verdict,
} from '../verdict.js';

const HELP_CALLS_PER_RUN = 7;

export async function compact(lab: Lab): Promise<Verdict[]> {
  const ours = async (rig: Rig): Promise<Steps> => {
    const lakejoin = await tableWithLogs(rig);
    const compact = await lakejoin.time('compact');
    await lakejoin.check(undefined, ['--read-optimized']);
    return { compact };
  };
  const spark = async (rig: Rig): Promise<Steps> => {
    const { path } = await tableWithLogs(rig);
    return withSpark(rig, async (spark) => {
      const compact = await spark.compact(path);
      await checkTable(rig, 'spark', (folder) => spark.save(path, folder, 'read_optimized'));
      return { compact };
    });
  };
  const trials = await raceOnLogs(lab, 'Compact', [
    { name: 'lakejoin', runs: lab.options.runs, run: ours },
    ...(lab.has('spark') ? [{ name: 'spark', runs: lab.options.peerRuns, run: spark }] : []),
  ]);
  const side = (name: string) => sideOf(trials, name, 'compact');
  return compare('compact: rate', side('lakejoin'), side('spark'), rateRatio, atLeast(5));
}

export async function query(lab: Lab): Promise<Verdict[]> {
  const run = async (rig: Rig): Promise<Steps> => {
    const lakejoin = await tableWithLogs(rig);
    const scan = await lakejoin.time('query', '--format=arrow', `from ${rig.workload.table.name}`);
    const peer = lab.has('hudi-rs') && { 'hudi-rs': await scanWithHudiRs(rig, lakejoin.path) };
    await lakejoin.check();
    return { scan, ...peer, partition: await readOnePartition(lakejoin) };
  };
  const trials = await raceOnLogs(lab, 'Query', [{ name: 'lakejoin', runs: lab.options.runs, run }]);
  const side = (step: string) => sideOf(trials, 'lakejoin', step);
  return [
    ...compare('query, full scan: rate', side('scan'), guestOf(trials, 'hudi-rs'), rateRatio, atLeast(2)),
    ...judge(
      'query, one partition: reads per file',
      side('partition'),
      (it) => it.objectReads! / it.partitionFiles!,
      atMost(1),
    ),
  ];
}

export async function idle(lab: Lab): Promise<Verdict[]> {
  const run = async (rig: Rig): Promise<Steps> => {
    const lakejoin = new Lakejoin(rig);
    const commits = async (): Promise<number> => (await rig.bucket.commitTimes(lakejoin.path)).size;
    await lakejoin.load();
    const before = await commits();
    const sample = await lakejoin.serve(() =>
      sleep(lab.options.seconds * 1000, undefined, { signal: lab.interrupted }),
    );
    await lakejoin.check();
    return { idle: { ...sample, commits: (await commits()) - before } };
  };
  const [scenario] = lab.scenarios(['shop'], { transactions: 0 });
  const trials = scenario ? await lab.race('Idle', scenario, [{ name: 'lakejoin', runs: lab.options.runs, run }]) : [];
  const ours = sideOf(trials, 'lakejoin', 'idle');
  return [
    ...judge('Idle: share of a core', ours, (it) => (100 * it.cpuSeconds) / it.seconds, under(1, '%')),
    ...judge('Idle: Hudi commits', ours, (it) => it.commits!, atMost(0, '')),
    ...judge('Idle: storage requests', ours, (it) => it.requests! / it.seconds, atMost(1, '/s')),
  ];
}

export async function help(lab: Lab): Promise<Verdict[]> {
  const samples: Sample[] = [];
  while (samples.length < HELP_CALLS_PER_RUN * lab.options.runs) {
    samples.push(await measure({ program: process.execPath, args: [CLI_FILE, '--help'] }));
  }
  return judge('--help', { ...medians(samples), name: 'lakejoin' }, (it) => it.seconds * 1000, under(150, ' ms'));
}

async function raceOnLogs(lab: Lab, title: string, contenders: readonly Contender[]): Promise<Trial[]> {
  const [scenario] = lab.scenarios(['tenth-changed']);
  return scenario ? lab.race(title, scenario, contenders) : [];
}

async function tableWithLogs(rig: Rig): Promise<Lakejoin> {
  const lakejoin = new Lakejoin(rig);
  await lakejoin.load();
  await lakejoin.catchUp(() => rig.writeChanges());
  const files = await rig.bucket.list(lakejoin.path);
  if (files.some(({ key }) => key.endsWith('.commit'))) throw new Error('The table was compacted before its time.');
  return lakejoin;
}

/** The reads of the timeline, which a filter that matches no partition also makes, are left out. */
async function readOnePartition(lakejoin: Lakejoin): Promise<Sample> {
  const { client, bucket, workload } = lakejoin.rig;
  const { rows } = await client.query<{ state: string }>(
    'select state from orders join customers using (customer_id) limit 1',
  );
  const read = (state: string): Promise<Sample> =>
    lakejoin.time('query', '--format=arrow', `from ${workload.table.name} where customer_state = '${state}'`);
  const [one, none] = [await read(rows[0]!.state), await read('none')];
  const files = await bucket.list(`${lakejoin.path}/customer_state=${rows[0]!.state}`);
  const partitionFiles = files.filter(({ key }) => /\.parquet$|\.log\./.test(key)).length;
  const timeline = await bucket.list(`${lakejoin.path}/.hoodie`);
  // Without pruning both queries would read everything, so no more is left out than the timeline can account for.
  return { ...one, partitionFiles, objectReads: one.objectReads! - Math.min(none.objectReads!, timeline.length) };
}
