import type { Appends } from './rig.js';

/** The part of a run that counts as steady. Before it a JVM still compiles, and after it partitions run dry. */
const STEADY = { from: 0.5, to: 0.95 };

export type Point = readonly [timeMs: number, value: number];

/** The steady part of a run, and its share of the output per second. */
export function steadyPart(appends: Appends): { fromMs: number; toMs: number; sharePerSecond: number } {
  const total = appends.reduce((sum, [, messages]) => sum + messages, 0);
  let sum = 0;
  const points = appends
    .map(([timeMs, messages]): Point => [timeMs, (sum += messages) / total])
    .filter(([, share]) => share >= STEADY.from && share <= STEADY.to);
  if (points.length < 2) throw new Error('The run was too short to have a steady rate. Raise --events.');
  return { fromMs: points[0]![0], toMs: points.at(-1)![0], sharePerSecond: slopePerSecond(points) };
}

/** By least squares, since output comes in bursts, and two points could flatter it by one of them. */
export function slopePerSecond(points: readonly Point[]): number {
  const mean = (of: (point: Point) => number): number => points.reduce((sum, it) => sum + of(it), 0) / points.length;
  const [time, value] = [mean(([x]) => x), mean(([, y]) => y)];
  return (1000 * mean(([x, y]) => (x - time) * (y - value))) / mean(([x]) => (x - time) ** 2);
}
