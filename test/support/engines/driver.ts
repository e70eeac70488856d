import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { requireProgram } from './install.js';

/**
 * A row as another engine read it. Decimals and integers beyond 2^53 are text, bytes are hex, dates and times are
 * ISO 8601 in UTC, and a float that JSON lacks is `NaN`, `Infinity` or `-Infinity` as text.
 */
export type Row = Record<string, any>;

/** A snapshot of the latest commit, unless it says otherwise. */
export interface ReadOptions {
  readonly asOf?: string;
  /** An incremental read of what changed after this instant. */
  readonly since?: string;
  readonly readOptimized?: boolean;
  /** Only the rows with these values, by the engine's own filter, which may prune partitions. */
  readonly where?: Readonly<Record<string, string>>;
  /** Keeps the `_hoodie_*` columns. */
  readonly metaColumns?: boolean;
}

const KEPT_LOG_CHARACTERS = 8_000;

/** A Python script of this folder that answers calls until it is closed, or its parent ends. */
export class Driver {
  readonly #process;
  readonly #closed: Promise<unknown>;
  readonly #replies: AsyncIterator<string>;
  #log = '';

  constructor(script: string, packages: string, args: readonly string[] = [], env: NodeJS.ProcessEnv = {}) {
    this.#process = spawn(requireProgram('python3'), [fileURLToPath(new URL(script, import.meta.url)), ...args], {
      env: { ...process.env, ...env, PYTHONPATH: packages, TZ: 'UTC' },
    });
    this.#closed = new Promise((resolve) => this.#process.once('close', resolve));
    this.#replies = createInterface(this.#process.stdout)[Symbol.asyncIterator]();
    this.#process.stderr.on('data', (text) => (this.#log = (this.#log + text).slice(-KEPT_LOG_CHARACTERS)));
    // A driver that has died is reported by `call`, with its log.
    this.#process.stdin.on('error', () => undefined);
  }

  async call<Result>(name: string, args: object): Promise<Result> {
    this.#process.stdin.write(`${JSON.stringify([name, args])}\n`);
    const line = await this.#replies.next();
    if (line.done) {
      await this.#closed;
      throw new Error(`The Python driver ended:\n${this.#log}`);
    }
    const { result, error } = JSON.parse(line.value);
    if (error !== undefined) throw new Error(error);
    return result;
  }

  async close(): Promise<void> {
    this.#process.stdin.end();
    await this.#closed;
  }
}
