import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import type { Shape } from '../types/shape.js';
import { type CheckAll, type Checked, checkerOf } from './checking.js';

/** Values, one after another. */
export interface Parcel {
  readonly space: ArrayBuffer;
  readonly ends: Uint32Array;
}

export interface Reply {
  /** The parcel's, to be filled again. */
  readonly space: ArrayBuffer;
  readonly checked: Checked;
}

/** The same from src/ and from dist/. */
const THREAD = new URL('../../../dist/events/json/checker-thread.js', import.meta.url);
/** A smaller batch is not worth the journey. */
const THREAD_BYTES = 2 ** 19;
const IDLE_MS = 5000;

/** Checks a topic's messages. That is a third of a stream's work, so behind a backlog a second thread does it. */
export class Checker {
  /** How many values of undeclared fields were left out. */
  undeclared = 0;
  readonly #watched: (readonly number[])[] = [];
  readonly #reported = new Set<string>();
  #here: CheckAll | undefined;
  #thread: Thread | undefined;

  constructor(
    private readonly shape: Shape,
    private readonly onUndeclared: (field: string) => void,
  ) {}

  /** Gives the number of the field's span. The path leads through structs. Call it before the first check. */
  watch(path: readonly number[]): number {
    const known = this.#watched.findIndex((other) => other.join() === path.join());
    return known >= 0 ? known : this.#watched.push(path) - 1;
  }

  async check(values: readonly Buffer[]): Promise<Checked> {
    const specification = { shape: this.shape, watched: this.#watched };
    const bytes = values.reduce((sum, { length }) => sum + length, 0);
    let checked: Checked;
    if (bytes < THREAD_BYTES || availableParallelism() < 2) {
      checked = (this.#here ??= checkerOf(specification))(values);
    } else {
      if (!this.#thread?.isOpen)
        this.#thread = new Thread(new Worker(THREAD, { workerData: specification, execArgv: [] }));
      checked = await this.#thread.check(values, bytes);
    }
    this.undeclared += checked.undeclared;
    for (const field of checked.newFields.filter((it) => !this.#reported.has(it))) {
      this.#reported.add(field);
      this.onUndeclared(field);
    }
    return checked;
  }
}

/** It ends by itself once it is idle, and then keeps no process alive. */
class Thread {
  isOpen = true;
  readonly #waiting: { resolve(checked: Checked): void; reject(error: unknown): void }[] = [];
  /** Fresh memory costs more than filling it. */
  readonly #spaces: ArrayBuffer[] = [];
  #idle: NodeJS.Timeout | undefined;

  constructor(private readonly worker: Worker) {
    worker.on('message', (reply: Reply) => this.#receive(reply));
    worker.on('error', (error) => this.#close(error));
  }

  check(values: readonly Buffer[], bytes: number): Promise<Checked> {
    const spare = this.#spaces.pop();
    const space = spare && spare.byteLength >= bytes ? spare : Buffer.allocUnsafeSlow(Math.ceil(bytes * 1.1)).buffer;
    const [content, ends] = [new Uint8Array(space), new Uint32Array(values.length)];
    let end = 0;
    values.forEach((value, index) => {
      content.set(value, end);
      ends[index] = end += value.length;
    });
    clearTimeout(this.#idle);
    this.worker.ref();
    this.worker.postMessage({ space, ends } satisfies Parcel, [space, ends.buffer]);
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  #receive({ space, checked }: Reply): void {
    this.#spaces.push(space);
    this.#waiting.shift()?.resolve(checked);
    if (this.#waiting.length > 0) return;
    this.worker.unref();
    this.#idle = setTimeout(() => this.#close(undefined), IDLE_MS).unref();
  }

  #close(error: unknown): void {
    this.isOpen = false;
    this.#spaces.length = 0;
    for (const waiter of this.#waiting.splice(0)) waiter.reject(error);
    void this.worker.terminate();
  }
}
