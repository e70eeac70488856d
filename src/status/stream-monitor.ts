import type { Duties } from '../duties.js';
import type { StreamActivity } from '../streams/activity.js';
import { type Problem, problemOf } from './problem.js';

/** A stream as this process runs it. The other processes of its group have the other partitions. */
export interface LiveStream extends Omit<StreamActivity, 'error'> {
  readonly name: string;
  readonly into: string;
  readonly problem: Problem | null;
  /** Messages read a second, of late. */
  readonly rate: number;
}

const RATE_TICKS = 10;

export class StreamMonitor {
  readonly #samples: { readonly at: number; readonly read: number }[] = [];
  #problem: Problem | null = null;

  constructor(readonly stream: Duties['streams'][number]) {
    this.tick();
  }

  get status(): LiveStream {
    const { error, ...activity } = this.stream.activity;
    const { name, into } = this.stream.config;
    const { at, read } = this.#samples[0]!;
    const rate = (1000 * (activity.read - read)) / Math.max(performance.now() - at, 1000);
    return { ...activity, name, into, rate, problem: error ? problemOf(error, this.#problem) : null };
  }

  /** Call it about once a second. */
  tick(): void {
    const { error, read } = this.stream.activity;
    this.#problem = error ? problemOf(error, this.#problem) : null;
    if (this.#samples.push({ at: performance.now(), read }) > RATE_TICKS) this.#samples.shift();
  }
}
