import { HudiTable } from '../../src/hudi/table.js';
import { FolderStore } from '../../src/storage/folder-store.js';
import type { Store } from '../../src/storage/store.js';
import { TABLE_NAMES } from '../small-shop.js';

export type Sample = Awaited<ReturnType<typeof takeSample>>;

export interface Trend {
  readonly gauge: string;
  /** The highest value in each quarter of the run. */
  readonly peaks: readonly number[];
  readonly isLevel: boolean;
}

const QUARTERS = [0, 1, 2, 3];
const ALLOWED_GROWTH = 1.15;

/** Everything that would grow without end if something leaked. */
export async function takeSample(lake: Store, stateFolder: string) {
  const tables = await Promise.all(TABLE_NAMES.map(async (name) => (await HudiTable.open(lake, name))!));
  const [stored, state] = await Promise.all([lake.list(''), new FolderStore(stateFolder).list('')]);
  const kilobytes = (files: readonly { size: number }[]): number =>
    files.reduce((sum, { size }) => sum + size, 0) / 1e3;
  gc!();
  const { rss, heapUsed } = process.memoryUsage();
  return {
    'Resident memory, MB': rss / 1e6,
    'JavaScript heap, MB': heapUsed / 1e6,
    'State folder, kB': kilobytes(state),
    'Logs in one file slice': Math.max(...tables.flatMap((table) => table.slices().map(({ logs }) => logs.length))),
    'Instants on one timeline': Math.max(...tables.map(({ timeline }) => timeline.length)),
    'Stored objects': stored.length,
    'Stored kB': kilobytes(stored),
  };
}

/** The first quarter is warm-up. A gauge is level if no later quarter's peak is much above the second's. */
export function trendsOf(samples: readonly Readonly<Record<string, number>>[]): Trend[] {
  const edge = (quarter: number): number => Math.round((quarter * samples.length) / QUARTERS.length);
  return Object.keys(samples[0]!).map((gauge) => {
    const peaks = QUARTERS.map((quarter) =>
      Math.max(...samples.slice(edge(quarter), edge(quarter + 1)).map((sample) => sample[gauge]!)),
    );
    return { gauge, peaks, isLevel: Math.max(...peaks.slice(2)) <= peaks[1]! * ALLOWED_GROWTH };
  });
}
