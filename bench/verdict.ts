import type { Sample } from './engine.js';
import { describeScenario, type Setting, type Trial } from './lab.js';

/** The medians of one step of a trial. */
export interface Side extends Sample {
  readonly name: string;
  readonly scenario?: Setting;
}

export interface Target {
  readonly relation: '≥' | '≤' | '<';
  readonly bound: number;
  readonly unit: string;
}

/** One line of the table. */
export interface Verdict {
  readonly measure: string;
  readonly workload: string;
  readonly value: number;
  readonly target: Target;
  readonly met: boolean;
  readonly ours: Side;
  readonly peer?: Side;
}

export const atLeast = (bound: number, unit = '×'): Target => ({ relation: '≥', bound, unit });
export const atMost = (bound: number, unit = '×'): Target => ({ relation: '≤', bound, unit });
export const under = (bound: number, unit: string): Target => ({ relation: '<', bound, unit });

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}

export function medians(samples: readonly Sample[]): Sample {
  const figures = Object.keys(samples[0]!) as (keyof Sample)[];
  return { ...samples[0]!, ...Object.fromEntries(figures.map((key) => [key, median(samples.map((it) => it[key]!))])) };
}

/** A step's medians in the contender's best trial, unless it has none that passed. */
export function sideOf(trials: readonly Trial[], contender: string, step: string): Side | undefined {
  return trials
    .filter((trial) => trial.contender.split(' ')[0] === contender && !trial.failure)
    .flatMap(({ contender: name, scenario, runs }) => {
      const samples = runs.flatMap((steps) => steps[step] ?? []);
      return samples.length > 0 ? { ...medians(samples), name, scenario } : [];
    })
    .sort((a, b) => (a.p99Seconds ?? a.seconds) - (b.p99Seconds ?? b.seconds))[0];
}

/** As `sideOf`, for a peer that ran as a step of a trial, and is named after it. */
export function guestOf(trials: readonly Trial[], step: string): Side | undefined {
  const side = sideOf(trials, 'lakejoin', step);
  return side && { ...side, name: step };
}

/** A verdict on one of our own figures, or none if we have none. */
export function judge(
  measure: string,
  ours: Side | undefined,
  figure: (ours: Side) => number,
  target: Target,
): Verdict[] {
  if (!ours) return [];
  const value = figure(ours);
  const met = { '≥': value >= target.bound, '≤': value <= target.bound, '<': value < target.bound }[target.relation];
  return [{ measure, workload: ours.scenario ? describeScenario(ours.scenario) : '', value, target, met, ours }];
}

/** A verdict on a ratio of two sides, or none if either is missing. */
export function compare(
  measure: string,
  ours: Side | undefined,
  peer: Side | undefined,
  ratio: (ours: Side, peer: Side) => number,
  target: Target,
): Verdict[] {
  return peer ? judge(measure, ours, (side) => ratio(side, peer), target).map((it) => ({ ...it, peer })) : [];
}

export const rateRatio = (ours: Side, peer: Side): number => peer.seconds / ours.seconds;
export const timeRatio = (ours: Side, peer: Side): number => ours.seconds / peer.seconds;

/** Within `memory`, and a third of Flink's. */
export function judgeMemory(step: string, ours: Side | undefined, flink?: Side): Verdict[] {
  const measure = `${step}: peak memory`;
  return [
    ...judge(measure, ours, ({ peakBytes }) => peakBytes / 1e6, atMost(ours?.scenario?.memoryMb ?? 0, ' MB')),
    ...compare(measure, ours, flink, (a, b) => a.peakBytes / b.peakBytes, atMost(1 / 3)),
  ];
}
