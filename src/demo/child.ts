import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LakejoinError } from '../errors.js';

const KEPT_OUTPUT_CHARACTERS = 1_000_000;
const REPORTED_OUTPUT_CHARACTERS = 4_000;
const POLL_MS = 50;

/** A server that runs as a child process. It shares our process group, so Ctrl-C ends it too. */
export class Child {
  readonly #name: string;
  readonly #process: ChildProcess;
  readonly #closed: Promise<number | null>;
  #output = '';

  constructor(program: string, args: readonly string[], options: SpawnOptions = {}, name = basename(program)) {
    this.#name = name;
    this.#process = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    this.#closed = new Promise((resolve) => this.#process.once('close', resolve));
    this.#process.on('error', (error) => this.#keep(error.message));
    for (const stream of [this.#process.stdout, this.#process.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => this.#keep(text));
    }
  }

  get running(): boolean {
    return this.#process.exitCode === null && this.#process.signalCode === null;
  }

  /** The latest of what it wrote to stdout and stderr. */
  get output(): string {
    return this.#output;
  }

  /** Polls until the condition holds. Fails with the child's output if the child ends or time runs out first. */
  async waitFor(what: string, condition: () => Promise<boolean>, timeoutMs = 120_000): Promise<void> {
    const deadline = Date.now() + timeoutMs;
    while (!(await condition())) {
      if (!this.running) {
        await this.#closed;
        throw this.#failure(`${this.#name} ended before ${what}`);
      }
      if (Date.now() > deadline) throw this.#failure(`${timeoutMs / 1000} s passed before ${what}`);
      await sleep(POLL_MS);
    }
  }

  /** Gives the exit code, or null if a signal ended it. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.#process.kill(signal);
    return this.#closed;
  }

  #keep(text: string): void {
    this.#output += text;
    if (this.#output.length > 2 * KEPT_OUTPUT_CHARACTERS) this.#output = this.#output.slice(-KEPT_OUTPUT_CHARACTERS);
  }

  #failure(summary: string): LakejoinError {
    const message = `${summary}. Its last output:\n${this.#output.slice(-REPORTED_OUTPUT_CHARACTERS)}`;
    return new LakejoinError('fatal', message, 'Correct what the output names, then run again.');
  }
}
