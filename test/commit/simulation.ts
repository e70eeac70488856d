import { vi } from 'vitest';
import { Random } from '../../scripts/random.js';
import { LakejoinError } from '../../src/errors.js';
import { Invariants } from './invariants.js';
import { Bucket, MemoryStore, type Send } from './memory-store.js';
import { TABLES } from './model.js';
import { Process } from './process.js';

export const FAULTS = ['crash', 'pause', 'refusal', 'lost reply', 'slow reply', 'late landing', 'own retry'] as const;
export type Fault = (typeof FAULTS)[number];

/** A process as the scheduler sees it. */
interface Host {
  readonly home: string;
  isDead: boolean;
  /** A step. */
  pausedUntil: number;
}

interface Request {
  readonly host: Host;
  readonly operation: string;
  readonly key: string;
  effect(): unknown;
  resolve(result: unknown): void;
  reject(error: Error): void;
}

const POLL_MS = 1000;
const LONGEST_TAKEOVER_MS = 10_000;
const LONGEST_DELAY_STEPS = 120;
const TIMEOUT = new LakejoinError('unavailable', 'The store did not answer.', 'Try again.');

/** From a promise's continuation, a tick comes only after every other continuation: each process is then waiting. */
function settle(): Promise<void> {
  return new Promise((resolve) => process.nextTick(resolve));
}

/**
 * Processes that share a bucket. Nothing happens unless a step picks it, and the seed makes every pick, so a schedule
 * repeats exactly. It needs fake `setInterval` and `performance`.
 */
export class Simulation {
  readonly trace: string[] = [];
  readonly struck: Fault[] = [];
  readonly #bucket = new Bucket();
  readonly invariants = new Invariants(this.#bucket);
  readonly #random: Random;
  readonly #hosts: Host[] = [];
  readonly #sleepers: (() => void)[] = [];
  #requests: Request[] = [];
  #late: { readonly step: number; readonly request: Request }[] = [];
  #step = 0;
  #homes = 0;

  constructor(seed: number) {
    this.#random = new Random(seed);
  }

  /** Each step strikes with one of the faults at the given rate, or lets a request or some time go by. */
  async run(steps: number, processes: number, faults: readonly Fault[], rate: number): Promise<void> {
    const random = this.#random;
    for (let count = 0; count < processes; count++) this.#start(this.#newHome());
    for (; this.#step < steps && this.invariants.violations.length === 0; this.#step++) {
      await settle();
      this.#landLate(this.#step);
      const ready = this.#requests.filter(({ host }) => !this.#isPaused(host));
      if (ready.length === 0 || random.chance(0.03)) {
        this.#passTime();
        continue;
      }
      const request = random.pick(ready);
      if (faults.length > 0 && random.chance(rate)) this.#strike(random.pick(faults), request);
      else this.#take(request, 'ok').resolve(request.effect());
    }
  }

  /** Kills every process. A new one on a new machine must then take over in time, and leave the lake right and tidy. */
  async recover(): Promise<void> {
    for (const host of [...this.#hosts]) this.#kill(host);
    const { invariants } = this;
    const [bucket, random] = [this.#bucket, this.#random];
    const store = new MemoryStore(bucket, async (_operation, _key, effect) => effect());
    const successor = new Process(store, this.#newHome(), random, invariants);
    const finish = async (): Promise<void> => {
      await successor.checkpoint();
      await successor.rewrite('commit', TABLES);
      await successor.clean(0);
      invariants.checkNothingStaged();
    };
    let waitedMs = 0;
    for (; waitedMs < LONGEST_TAKEOVER_MS && !(await successor.attempt(finish)); waitedMs += POLL_MS) {
      vi.advanceTimersByTime(POLL_MS);
    }
    invariants.require(waitedMs < LONGEST_TAKEOVER_MS, 'the successor did not take over in time');
    this.#landLate(Infinity);
    await successor.attempt(() => successor.clean(0));
    invariants.checkAtRest();
  }

  #strike(fault: Fault, request: Request): void {
    const { host, effect } = request;
    this.struck.push(fault);
    if (fault === 'crash' || fault === 'pause') this.#note(host, fault);
    else this.#take(request, fault);
    switch (fault) {
      case 'crash':
        this.#kill(host);
        return this.#start(this.#random.chance(0.6) ? host.home : this.#newHome());
      case 'pause':
        host.pausedUntil = this.#someStep();
        return;
      case 'refusal':
        return request.reject(TIMEOUT);
      case 'lost reply':
        effect();
        return request.reject(TIMEOUT);
      case 'slow reply': {
        const result = effect();
        host.pausedUntil = this.#someStep();
        return void this.#requests.push({ ...request, operation: 'reply', effect: () => result });
      }
      case 'late landing':
        this.#late.push({ step: this.#someStep(), request });
        return request.reject(TIMEOUT);
      case 'own retry':
        // The client repeats a request whose reply was lost, so a swap reports a failed condition although it landed.
        effect();
        return request.resolve(effect());
    }
  }

  #start(home: string): void {
    const host: Host = { home, isDead: false, pausedUntil: 0 };
    const send: Send = (operation, key, effect) =>
      new Promise((resolve, reject) => {
        if (!host.isDead) this.#requests.push({ host, operation, key, effect, resolve, reject } as Request);
      });
    const program = new Process(new MemoryStore(this.#bucket, send), home, this.#random.fork(), this.invariants);
    const live = async (): Promise<never> => {
      for (;;) {
        await program.attempt(() => program.serve());
        await new Promise<void>((wake) => this.#sleepers.push(wake));
      }
    };
    this.#hosts.push(host);
    void live();
  }

  /** What it had sent may still land. */
  #kill(host: Host): void {
    host.isDead = true;
    this.#hosts.splice(this.#hosts.indexOf(host), 1);
    const sent = this.#requests.filter((request) => request.host === host && this.#random.chance(0.5));
    this.#late.push(...sent.map((request) => ({ step: this.#someStep(), request })));
    this.#requests = this.#requests.filter((request) => request.host !== host);
  }

  #landLate(now: number): void {
    if (this.#late.length === 0) return;
    for (const { request } of this.#late.filter(({ step }) => step <= now)) {
      this.#note(request.host, `${request.operation} ${request.key}: lands now`);
      request.effect();
    }
    this.#late = this.#late.filter(({ step }) => step > now);
  }

  #passTime(): void {
    this.trace.push('a second passes');
    vi.advanceTimersByTime(POLL_MS);
    for (const wake of this.#sleepers.splice(0)) wake();
  }

  #take(request: Request, outcome: string): Request {
    this.#note(request.host, `${request.operation} ${request.key}: ${outcome}`);
    this.#requests.splice(this.#requests.indexOf(request), 1);
    return request;
  }

  #note({ home }: Host, event: string): void {
    this.trace.push(`${home} ${event}`);
  }

  #isPaused({ pausedUntil }: Host): boolean {
    return pausedUntil > this.#step;
  }

  #someStep(): number {
    return this.#step + this.#random.between(1, this.#random.pick([5, LONGEST_DELAY_STEPS]));
  }

  #newHome(): string {
    return `machine${++this.#homes}`;
  }
}
