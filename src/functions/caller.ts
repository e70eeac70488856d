import type { FunctionConfig } from '../config/kafka-config.js';
import { LakejoinError } from '../errors.js';
import type { Log } from '../log.js';
import { type Ending, Instance } from './instance.js';
import { createCensor } from './secrets.js';
import { Transcript } from './transcript.js';
import type { CallTotals, Outcome, UserFunction } from './user-function.js';

const FAILURE_CHARACTERS = 1000;
const LONGEST_BACKOFF_MS = 60_000;
const SHORTEST_PROBE_MS = 250;

interface Call {
  readonly args: string;
  readonly signal: AbortSignal;
  readonly resolve: (outcome: Outcome) => void;
  readonly reject: (error: unknown) => void;
  failures: number;
  /** It was there when a process crashed or hung. It runs alone from then on, so that it fails only for its own fault. */
  isSuspect: boolean;
  isSettled: boolean;
  sentAt: number;
  backoff?: NodeJS.Timeout;
}

/** Queues the calls of one function, retries them, and keeps a process for them. */
export class Caller implements UserFunction {
  readonly totals: CallTotals = { calls: 0, retries: 0, failures: 0, seconds: 0, running: 0 };
  readonly #log: Log;
  readonly #censor = createCensor(process.env);
  /** One listener serves all the calls of a signal, since adding each takes longer than the last. */
  readonly #bySignal = new Map<AbortSignal, { readonly calls: Set<Call>; readonly onAbort: () => void }>();
  #fresh: Call[] = [];
  /** These go first, as their batch has waited longest. */
  #again: Call[] = [];
  #instance: Instance<Call> | undefined;
  #isSuspectRunning = false;
  #isProbing = false;
  #hasWorked = false;
  #closed: LakejoinError | undefined;

  constructor(
    readonly config: FunctionConfig,
    log: Log,
  ) {
    this.#log = log;
  }

  call(args: string, signal: AbortSignal): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (this.#closed) throw this.#closed;
      const call = { args, signal, resolve, reject, failures: 0, isSuspect: false, isSettled: false, sentAt: 0 };
      this.#callsOf(signal).add(call);
      this.#fresh.push(call);
      this.#dispatch();
    });
  }

  /** Starts the program without calling it, and throws unless it stays up for so long. */
  async probe(ms: number): Promise<void> {
    const instance = (this.#instance ??= this.#start());
    const ending = await instance.endsWithin(ms);
    if (ending) throw this.#unusable(instance, ending);
  }

  async close(): Promise<void> {
    const message = `The function ${this.config.name} was stopped.`;
    this.#closed ??= new LakejoinError('fatal', message, 'Run it again: nothing is lost.');
    this.#rejectAll(this.#closed);
    await this.#instance?.close();
  }

  #dispatch(): void {
    while (!this.#isProbing && !this.#isSuspectRunning) {
      const queue = this.#again.length > 0 ? this.#again : this.#fresh;
      const call = queue[0];
      if (!call) return;
      const instance = (this.#instance ??= this.#start());
      if (!instance.hasRoom || (call.isSuspect && instance.awaited > 0)) return;
      queue.shift();
      this.#isSuspectRunning = call.isSuspect;
      instance.send(call);
    }
  }

  #start(): Instance<Call> {
    const instance = new Instance<Call>(this.config, new Transcript(this.config.name, this.#log, this.#censor), {
      started: (call) => {
        call.sentAt = performance.now();
        this.totals.running++;
      },
      outcome: (call, outcome) => {
        this.#takeBack(call);
        this.#conclude(call, outcome);
      },
      room: () => this.#dispatch(),
    });
    void instance.ended.then((ending) => this.#recover(instance, ending));
    return instance;
  }

  #takeBack(call: Call): void {
    this.#isSuspectRunning = false;
    this.totals.running--;
    this.totals.seconds += (performance.now() - call.sentAt) / 1000;
  }

  #conclude(call: Call, outcome: Outcome): void {
    if (call.isSettled) return;
    const { retries, backoffMs } = this.config;
    if ('failure' in outcome && call.failures < retries) {
      const retry = (): void => {
        this.totals.retries++;
        this.#again.push(call);
        this.#dispatch();
      };
      const waitMs = Math.min(backoffMs * 2 ** Math.min(call.failures++, 32), Math.max(backoffMs, LONGEST_BACKOFF_MS));
      call.backoff = setTimeout(retry, waitMs);
      return;
    }
    this.#settle(call);
    this.totals.calls++;
    if ('json' in outcome) return call.resolve(outcome);
    this.totals.failures++;
    call.resolve({ failure: this.#censor(outcome.failure, FAILURE_CHARACTERS) });
  }

  async #recover(instance: Instance<Call>, ending: Ending<Call>): Promise<void> {
    const { reason, blame } = ending;
    this.#instance = undefined;
    this.#isSuspectRunning = false;
    this.#again = [...ending.unstarted.filter((call) => !call.isSettled), ...this.#again];
    this.#hasWorked ||= instance.hasAnswered;
    for (const call of ending.unanswered) this.#takeBack(call);
    if (this.#closed || this.#isProbing) return;
    if (blame === 'program') return this.#rejectAll(this.#unusable(instance, ending));
    const { name } = this.config;
    this.#log.warn({ function: name, unanswered: ending.unanswered.length }, `The function ${name} ended: ${reason}.`);
    const calls = ending.unanswered.filter((call) => !call.isSettled);
    for (const call of calls) call.isSuspect ||= blame !== 'none';
    if (blame === 'none' || blame === 'unknown') this.#again = [...calls, ...this.#again];
    else if (calls[0]) {
      if (blame === 'call or program') await this.#ruleOutProgram(performance.now() - instance.startedAt);
      this.#conclude(calls[0], { failure: reason });
    }
    this.#dispatch();
  }

  /** A program that also ends without any call is broken, and must not send a whole topic to the dead letters. */
  async #ruleOutProgram(livedMs: number): Promise<void> {
    this.#isProbing = true;
    await this.probe(SHORTEST_PROBE_MS + 2 * livedMs).catch((error: unknown) => this.#rejectAll(error));
    this.#isProbing = false;
  }

  #unusable({ transcript: { lastWords } }: Instance<Call>, { reason }: Ending<Call>): LakejoinError {
    const { name, program } = this.config;
    const summary = `The function ${name} cannot be run`;
    return new LakejoinError(
      this.#hasWorked ? 'unavailable' : 'config',
      `${summary}: ${reason}.${lastWords && ` It printed:\n${lastWords}`}`,
      'module' in program
        ? `Correct functions.${name}.module, or the module: it must load, and export a function as its default.`
        : `Correct functions.${name}.command, or the program: it must keep reading lines until its input ends.`,
      { summary: `${summary}.` },
    );
  }

  #callsOf(signal: AbortSignal): Set<Call> {
    const known = this.#bySignal.get(signal);
    if (known) return known.calls;
    const calls = new Set<Call>();
    const onAbort = (): void => {
      this.#reject(calls, signal.reason);
      this.#dispatch();
    };
    signal.addEventListener('abort', onAbort);
    this.#bySignal.set(signal, { calls, onAbort });
    return calls;
  }

  #rejectAll(error: unknown): void {
    for (const { calls } of this.#bySignal.values()) this.#reject(calls, error);
  }

  #reject(calls: ReadonlySet<Call>, error: unknown): void {
    for (const call of calls) {
      this.#settle(call);
      call.reject(error);
    }
    this.#fresh = this.#fresh.filter((call) => !call.isSettled);
    this.#again = this.#again.filter((call) => !call.isSettled);
    this.#instance?.cancel((call) => call.isSettled);
  }

  #settle(call: Call): void {
    call.isSettled = true;
    clearTimeout(call.backoff);
    const { calls, onAbort } = this.#bySignal.get(call.signal)!;
    calls.delete(call);
    if (calls.size > 0) return;
    call.signal.removeEventListener('abort', onAbort);
    this.#bySignal.delete(call.signal);
  }
}
