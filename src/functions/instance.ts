import { setTimeout as sleep } from 'node:timers/promises';
import type { FunctionConfig } from '../config/kafka-config.js';
import { Child, launchOf } from './child.js';
import { callLine, cancelLine, readReply } from './protocol.js';
import type { Transcript } from './transcript.js';
import type { Outcome } from './user-function.js';

const LOAD_MS = 60_000;
/** For a module to confirm a cancellation, and the least that a program gets to start. */
const GRACE_MS = 1000;
/** How long a few calls that have timed out may keep their places. */
const LINGER_MS = 30_000;
/** A module has calls in reserve, so that its places stay filled while our thread works on a batch. */
const RESERVE = { perPlace: 16, characters: 4e6 };
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** How a process ended, and what that says about the calls that it had not answered. */
export interface Ending<Call> {
  readonly reason: string;
  readonly unanswered: readonly Call[];
  readonly unstarted: readonly Call[];
  /**
   * - `program`: it never got as far as a call.
   * - `call`: the one call that it had.
   * - `call or program`: it failed on its only call, but might have failed without it.
   * - `unknown`: any of its calls, even one that it had answered.
   * - `none`: it was ended to be rid of calls that had timed out.
   */
  readonly blame: 'program' | 'call' | 'call or program' | 'unknown' | 'none';
}

export interface Observer<Call> {
  readonly started: (call: Call) => void;
  readonly outcome: (call: Call, outcome: Outcome) => void;
  readonly room: () => void;
}

/** One process of a function, and the clocks of the calls that it has been sent. */
export class Instance<Call extends { readonly args: string }> {
  readonly ended: Promise<Ending<Call>>;
  readonly startedAt = performance.now();
  readonly #child: Child;
  readonly #isModule: boolean;
  readonly #loaded: Promise<void>;
  /** By id, oldest first. */
  readonly #live = new Map<number, { readonly call: Call; readonly sentAt: number }>();
  /** Sent, but not started. The runner fills its places from these in the same order as `#fillPlaces`. */
  readonly #reserve: { readonly id: number; readonly call: Call }[] = [];
  /** Calls that were given up, but may still run and hold memory. */
  readonly #abandoned = new Map<number, NodeJS.Timeout>();
  readonly #cancelling = new Map<number, NodeJS.Timeout>();
  #onLoaded: (() => void) | undefined;
  #sent = 0;
  #reserveCharacters = 0;
  #hasAnswered = false;
  /** No call's time runs from before this: it may have been waiting behind an older one, or for the start. */
  #clockFrom: number;
  #overtakenAt = -Infinity;
  #clock: NodeJS.Timeout | undefined;
  #blame: 'call' | 'unknown' | 'none' | undefined;

  constructor(
    readonly config: FunctionConfig,
    readonly transcript: Transcript,
    readonly observer: Observer<Call>,
  ) {
    this.#isModule = 'module' in config.program;
    this.#clockFrom = this.startedAt + Math.max(config.timeoutMs, GRACE_MS);
    this.#child = new Child(launchOf(config), {
      reply: (line) => this.#read(line),
      print: (line) => transcript.print(line),
    });
    this.#loaded = this.#isModule ? new Promise((resolve) => (this.#onLoaded = resolve)) : Promise.resolve();
    if (this.#isModule) {
      this.#clock = setTimeout(() => this.#child.kill(`it did not load within ${LOAD_MS / 1000} s`), LOAD_MS);
    }
    this.ended = this.#child.ended.then((reason) => this.#conclude(reason));
  }

  get hasAnswered(): boolean {
    return this.#hasAnswered;
  }

  get awaited(): number {
    return this.#live.size + this.#reserve.length;
  }

  get hasRoom(): boolean {
    const reserve = this.#isModule ? RESERVE.perPlace * this.config.concurrency : 0;
    const mayReserve = this.#reserve.length < reserve && this.#reserveCharacters < RESERVE.characters;
    return !this.#child.isEnding && (this.#hasPlace || mayReserve);
  }

  /** Abandoned calls count, so that an API never sees more than `concurrency`. */
  get #hasPlace(): boolean {
    return this.#live.size + this.#abandoned.size < this.config.concurrency;
  }

  send(call: Call): void {
    this.#reserve.push({ id: ++this.#sent, call });
    this.#reserveCharacters += call.args.length;
    this.#child.send(callLine(this.#sent, call.args));
    this.#fillPlaces();
  }

  /** Tells a module that nobody waits for these calls. A program just finishes them. */
  cancel(isUnwanted: (call: Call) => boolean): void {
    if (!this.#isModule || this.#onLoaded) return;
    for (const { id, call } of this.#reserve) if (isUnwanted(call)) this.#cancel(id);
    for (const [id, { call }] of this.#live) if (isUnwanted(call)) this.#cancel(id);
  }

  /** Gives the ending, unless it loads and then stays up for so long. */
  endsWithin(ms: number): Promise<Ending<Call> | undefined> {
    return Promise.race([this.ended, this.#loaded.then(() => sleep(ms, undefined, { ref: false }))]);
  }

  close(): Promise<void> {
    return this.#child.close();
  }

  #fillPlaces(): void {
    while (this.#reserve.length > 0 && this.#hasPlace) {
      const { id, call } = this.#reserve.shift()!;
      this.#reserveCharacters -= call.args.length;
      this.#live.set(id, { call, sentAt: performance.now() });
      this.observer.started(call);
    }
    if (!this.#clock) this.#checkClocks();
  }

  #read(line: Buffer): void {
    const reply = readReply(line);
    if (reply.kind === 'answer' && reply.id <= this.#sent) this.#answer(reply.id, reply.outcome);
    else if (reply.kind === 'cancelled' && this.#isModule) this.#confirm(reply.id);
    else if (reply.kind === 'ready' && this.#onLoaded) this.#start(this.#onLoaded);
    else this.transcript.stray(line);
  }

  #start(onLoaded: () => void): void {
    this.#onLoaded = undefined;
    this.#clockFrom = performance.now();
    this.#checkClocks();
    onLoaded();
  }

  #answer(id: number, outcome: Outcome): void {
    const sent = this.#live.get(id);
    const isFirst = !this.#hasAnswered;
    this.#hasAnswered = true;
    if (sent) {
      const isOldest = id === this.#live.keys().next().value;
      if (isOldest || isFirst) this.#clockFrom = performance.now();
      if (!isOldest) this.#overtakenAt = performance.now();
      this.#live.delete(id);
      if (isFirst) this.#checkClocks();
      this.observer.outcome(sent.call, outcome);
    }
    forget(this.#abandoned, id);
    this.#fillPlaces();
    this.observer.room();
  }

  #checkClocks(): void {
    clearTimeout(this.#clock);
    this.#clock = undefined;
    for (const [id, { sentAt }] of this.#live) {
      if (this.#child.isEnding) return;
      const leftMs = Math.max(sentAt, this.#clockFrom) + this.config.timeoutMs - performance.now();
      if (leftMs > 0) {
        // Answers that came while this thread was busy are read before the immediate.
        this.#clock = setTimeout(() => setImmediate(() => this.#checkClocks()), Math.min(leftMs, LONGEST_TIMER_MS));
        return;
      }
      this.#timeOut(id);
    }
  }

  /** A call has timed out only if the process is known to work. Otherwise another call may be holding it up. */
  #timeOut(id: number): void {
    if (this.#isModule) return this.#cancel(id);
    if (performance.now() - this.#overtakenAt < this.config.timeoutMs / 2) return this.#abandon(id);
    this.#blame = this.#live.size + this.#abandoned.size === 1 ? 'call' : 'unknown';
    this.#child.kill(this.#late);
  }

  #cancel(id: number): void {
    if (this.#cancelling.has(id)) return;
    this.#child.send(cancelLine(id));
    const giveUp = (): void => {
      if (this.#cancelling.has(id)) this.#child.kill(`${this.#late}, and blocked its thread`);
    };
    this.#cancelling.set(
      id,
      setTimeout(() => setImmediate(giveUp), GRACE_MS),
    );
  }

  #confirm(id: number): void {
    forget(this.#cancelling, id);
    this.#abandon(id);
  }

  #abandon(id: number): void {
    const sent = this.#live.get(id);
    if (!sent) return;
    const { concurrency, timeoutMs } = this.config;
    const restart = (): void => {
      if (!this.#child.isEnding) this.#blame = 'none';
      this.#child.kill('calls that had timed out were still running');
    };
    const review = (): void => {
      if (this.#abandoned.size * 2 >= concurrency) restart();
      else this.#abandoned.set(id, setTimeout(restart, LINGER_MS));
    };
    this.#live.delete(id);
    this.#abandoned.set(id, setTimeout(review, Math.min(timeoutMs, GRACE_MS)));
    this.observer.outcome(sent.call, { failure: this.#late });
    queueMicrotask(this.observer.room);
  }

  get #late(): string {
    return `it timed out after ${this.config.timeoutMs} ms`;
  }

  #conclude(reason: string): Ending<Call> {
    for (const timer of [this.#clock, ...this.#abandoned.values(), ...this.#cancelling.values()]) clearTimeout(timer);
    const unanswered = [...this.#live.values()].map(({ call }) => call);
    this.#live.clear();
    const ending = { reason, unanswered, unstarted: this.#reserve.splice(0).map(({ call }) => call) };
    if (!this.#child.hasStarted || this.#onLoaded) return { ...ending, blame: 'program' };
    const alone = this.#cancelling.size > 0 ? 'call' : 'call or program';
    return { ...ending, blame: this.#blame ?? (this.#sent === 1 ? alone : 'unknown') };
  }
}

function forget(timers: Map<number, NodeJS.Timeout>, id: number): void {
  clearTimeout(timers.get(id));
  timers.delete(id);
}
