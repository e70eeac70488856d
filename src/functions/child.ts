import { type ChildProcess, spawn } from 'node:child_process';
import type { Duplex, Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { FunctionConfig } from '../config/kafka-config.js';
import { codeOf } from '../errors.js';
import { guardGroup, signalGroup } from '../process-group.js';
import { onLines } from './lines.js';
import { LONGEST_LINE_MIB, RUNNER_FD } from './protocol.js';

/** By way of the package's root, so that it is also found from the sources. */
const RUNNER = fileURLToPath(new URL('../../dist/functions/module-runner.js', import.meta.url));
const PRINTED_LINE_BYTES = 16_000;
const FAREWELL_MS = 1000;
const START_FAILURES: Readonly<Record<string, string>> = { ENOENT: 'was not found', EACCES: 'may not be executed' };

export interface Listener {
  readonly reply: (line: Buffer) => void;
  readonly print: (line: Buffer) => void;
}

export interface Launch {
  readonly command: readonly string[];
  readonly folder?: string | undefined;
  readonly env: NodeJS.ProcessEnv;
  /** It talks over `RUNNER_FD`, and not over its standard input and output. */
  readonly hasChannel: boolean;
}

export function launchOf(config: FunctionConfig): Launch {
  const { program } = config;
  const env = environmentOf(config);
  if ('module' in program) return { command: [process.execPath, RUNNER, program.module], env, hasChannel: true };
  return { ...program, env, hasChannel: false };
}

/** The process of a function or a job, with all that it starts. It has a group of its own, so Ctrl-C lets its calls finish. */
export class Child {
  /** Says how it ended, once all that it wrote has been read. */
  readonly ended: Promise<string>;
  readonly #process: ChildProcess | undefined;
  readonly #input: Writable | undefined;
  #hasExited = false;
  #reason: string | undefined;

  constructor({ command, folder, env, hasChannel }: Launch, listener: Listener) {
    // The arguments may hold secrets, so no message has them.
    const [file, ...args] = command;
    const unstarted = (error: unknown): string => {
      const code = codeOf(error) ?? 'unknown';
      return `${file} ${START_FAILURES[code] ?? `could not be started (${code})`}`;
    };
    let child: ChildProcess;
    try {
      child = spawn(file!, args, {
        cwd: folder,
        env,
        stdio: hasChannel ? ['ignore', 'pipe', 'pipe', 'pipe'] : 'pipe',
        detached: true,
      });
    } catch (error) {
      this.ended = Promise.resolve(unstarted(error));
      return;
    }
    if (child.pid === undefined) {
      this.ended = new Promise((resolve) => child.once('error', (error) => resolve(unstarted(error))));
      return;
    }
    this.#process = child;
    const channel = hasChannel ? (child.stdio[RUNNER_FD] as Duplex) : undefined;
    this.#input = channel ?? child.stdin!;
    // A broken pipe is told by the exit, or by the timeout.
    for (const stream of child.stdio) stream?.on('error', () => undefined);
    onLines(channel ?? child.stdout!, LONGEST_LINE_MIB * 2 ** 20, (line, isWhole) =>
      isWhole ? listener.reply(line) : this.kill(`it wrote a line of more than ${LONGEST_LINE_MIB} MiB`),
    );
    onLines(child.stderr!, PRINTED_LINE_BYTES, listener.print);
    if (hasChannel) onLines(child.stdout!, PRINTED_LINE_BYTES, listener.print);
    this.ended = this.#watch(child);
  }

  get hasStarted(): boolean {
    return this.#process !== undefined;
  }

  /** Whether it has ended, or is about to. */
  get isEnding(): boolean {
    return this.#hasExited || this.#reason !== undefined;
  }

  /** The lines of one turn go in one write. */
  send(line: string): void {
    const input = this.#input;
    if (!input) return;
    if (!input.writableCorked) {
      input.cork();
      process.nextTick(() => input.uncork());
    }
    input.write(line);
  }

  kill(reason: string): void {
    if (this.isEnding) return;
    this.#reason = reason;
    this.#killGroup();
  }

  /** Closes its input, and gives it a moment to end by itself. */
  async close(farewellMs = FAREWELL_MS): Promise<void> {
    this.#input?.end();
    const timer = setTimeout(() => this.kill('it was stopped'), farewellMs);
    await this.ended;
    clearTimeout(timer);
  }

  async #watch(child: ChildProcess): Promise<string> {
    const guard = guardGroup(child.pid!);
    let timer: NodeJS.Timeout | undefined;
    child.once('exit', () => {
      this.#hasExited = true;
      this.#killGroup();
      guard.kill('SIGKILL');
      // A descendant that has left the group may hold the pipes open.
      timer = setTimeout(() => child.stdio.forEach((stream) => stream?.destroy()), FAREWELL_MS);
    });
    await new Promise((resolve) => child.once('close', resolve));
    clearTimeout(timer);
    const how = child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`;
    return this.#reason ?? `its process ${how}`;
  }

  #killGroup(): void {
    if (this.#process) signalGroup(this.#process, 'SIGKILL');
  }
}

function environmentOf({ concurrency, timeoutMs }: FunctionConfig): NodeJS.ProcessEnv {
  return {
    // Python would keep its answers in a buffer.
    PYTHONUNBUFFERED: '1',
    PYTHONIOENCODING: 'utf-8',
    ...process.env,
    LAKEJOIN_CONCURRENCY: String(concurrency),
    LAKEJOIN_TIMEOUT_MS: String(timeoutMs),
  };
}
