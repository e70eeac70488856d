import { InvalidArgumentError, program } from 'commander';
import { CHANGES_PER_TRANSACTION } from './shop-workload.js';

export interface Options {
  readonly orders: number;
  readonly changes: number;
  readonly runs: number;
  readonly seed: number;
  readonly keep: boolean;
}

export function parseOptions(): Options {
  const given = program
    .name('npm run bench --')
    .description("Times the Shop workload's first load and catch-up beside Postgres's own clients.")
    .option('--orders <count>', 'orders at the start, such as 500k or 10m (default: 1m)', count(100, Infinity))
    .option(
      '--changes <count>',
      'waiting changes (default: twice the orders)',
      count(CHANGES_PER_TRANSACTION, Infinity),
    )
    // Each run takes two of the server's 50 slots.
    .option('--runs <count>', 'runs to take the median of (default: 3)', count(1, 20))
    .option('--seed <number>', "the workload's seed", count(0, 2 ** 32 - 1), 1)
    .option('--quick', 'one run on 100k orders')
    .option('--keep', 'leave the changes waiting and the servers up, and print commands to profile', false)
    .parse()
    .opts<Partial<Options> & Pick<Options, 'seed' | 'keep'> & { quick?: true }>();
  const orders = given.orders ?? (given.quick ? 100_000 : 1_000_000);
  return { ...given, orders, changes: given.changes ?? 2 * orders, runs: given.runs ?? (given.quick ? 1 : 3) };
}

function count(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = Number(text.replace(/k$/i, 'e3').replace(/m$/i, 'e6'));
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Give a whole number from ${least}${most < Infinity ? ` to ${most}` : ' up'}.`);
  };
}
