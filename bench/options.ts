import { InvalidArgumentError, program } from 'commander';
import { type CaseName, CASES } from './workloads/cases.js';
import { type Sizes, WORKLOADS, type WorkloadName } from './workloads/catalog.js';
import { CHANGES_PER_TRANSACTION } from './workloads/workload.js';

const ROWS = [
  'load',
  'catch-up',
  'large-load',
  'freshness',
  'growth',
  'memory',
  'compact',
  'query',
  'idle',
  'help',
  'shapes',
  'commands',
  'stream',
  'stream-calls',
  'stream-stall',
  'job',
] as const;
const PEERS = ['postgres', 'flink', 'flink-to-nowhere', 'flink-kafka', 'spark', 'hudi-rs'] as const;

export type RowName = (typeof ROWS)[number];
export type PeerName = (typeof PEERS)[number];

export interface Options extends Sizes {
  readonly rows: readonly RowName[];
  readonly workloads: readonly WorkloadName[];
  readonly cases: readonly CaseName[];
  readonly peers: readonly PeerName[];
  readonly events: number;
  readonly requests: number;
  readonly runs: number;
  readonly peerRuns: number;
  readonly seconds: number;
  readonly rate: number;
  readonly flinkRate: number;
  readonly flinkHeapMb?: number;
  readonly flinkCheckpoints: readonly number[];
  readonly json: string;
  readonly keep: boolean;
}

const FULL = {
  rows: ROWS,
  workloads: WORKLOADS,
  cases: CASES,
  peers: PEERS,
  orders: 1e6,
  largeOrders: 1e7,
  events: 1e6,
  requests: 5e7,
  runs: 3,
  seed: 1,
  memoryMb: 1000,
  seconds: 60,
  rate: 10_000,
  flinkRate: 2000,
  flinkCheckpoints: [5, 15],
  json: 'dist/bench.json',
  keep: false,
} satisfies Partial<Options>;

const QUICK = {
  rows: ['load', 'catch-up', 'query', 'idle', 'help'],
  workloads: ['shop', 'tenth-changed'],
  orders: 1e5,
  largeOrders: 5e5,
  runs: 1,
  seconds: 10,
  flinkCheckpoints: [5],
} satisfies Partial<Options>;

export function parseOptions(): Options {
  const { quick, ...given } = program
    .name('npm run bench --')
    .description('Measures lakejoin beside its peers, and judges it by its targets. See docs/benchmarks.md.')
    .option('--rows <names>', `of ${ROWS.join(', ')} (default: all)`, list(choice(ROWS)))
    .option('--workloads <names>', `of ${WORKLOADS.join(', ')} (default: all)`, list(choice(WORKLOADS)))
    .option('--cases <names>', `of ${CASES.join(', ')} (default: all)`, list(choice(CASES)))
    .option('--peers <names>', `none, or of ${PEERS.join(', ')} (default: all)`, list(choice(PEERS), 'none'))
    .option('--orders <count>', 'orders where Flink takes part, such as 500k (default: 1m)', count(100))
    .option('--large-orders <count>', 'orders where it does not (default: 10m)', count(100))
    .option('--changes <count>', 'waiting changes (default: twice the orders)', count(CHANGES_PER_TRANSACTION))
    .option('--events <count>', 'the backlog of a stream (default: 1m)', count(1000))
    .option('--requests <count>', "the rows of a job's day (default: 50m)", count(10_000))
    .option('--seed <number>', "the workloads' seed (default: 1)", count(0, 2 ** 32 - 1))
    .option('--runs <count>', 'runs to take the median of (default: 3)', count(1, 20))
    .option('--peer-runs <count>', 'runs of Flink and Spark (default: as --runs)', count(1, 20))
    .option('--memory-mb <count>', "lakejoin's `memory` (default: 1000)", count(256))
    .option('--seconds <count>', 'the length of the freshness and idle runs (default: 60)', count(1))
    .option('--rate <count>', 'changes a second for freshness (default: 10k)', count(CHANGES_PER_TRANSACTION))
    .option('--flink-rate <count>', 'the same, beside Flink (default: 2k)', count(CHANGES_PER_TRANSACTION))
    .option('--flink-heap-mb <count>', "Flink's heap (default: by workload and size)", count(256))
    .option('--flink-checkpoints <seconds>', 'intervals to try; the best counts (default: 5,15)', list(count(1)))
    .option('--json <file>', `where to save every figure (default: ${FULL.json})`)
    .option('--quick', 'one run of the main rows on 100k orders')
    .option('--keep', 'measure nothing: leave changes waiting and the servers up, and print commands to profile')
    .parse()
    .opts<Partial<Options> & { quick?: true }>();
  const chosen = { ...FULL, ...(quick && QUICK), ...(given.keep && { workloads: ['shop' as const] }), ...given };
  return { changes: 2 * chosen.orders, peerRuns: chosen.runs, ...chosen };
}

function count(least: number, most = Infinity): (text: string) => number {
  return (text) => {
    const value = Number(text.replace(/k$/i, 'e3').replace(/m$/i, 'e6'));
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Give a whole number from ${least}${most < Infinity ? ` to ${most}` : ' up'}.`);
  };
}

function choice(names: readonly string[]): (text: string) => string {
  return (text) => {
    if (names.includes(text)) return text;
    throw new InvalidArgumentError(`Choose from ${names.join(', ')}, separated by commas.`);
  };
}

function list<Item>(parse: (text: string) => Item, wordForEmpty?: string): (text: string) => Item[] {
  return (text) => (text === wordForEmpty ? [] : text.split(',').map(parse));
}
