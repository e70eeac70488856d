import { appendFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { Child } from '../../src/demo/child.js';
import { Cli } from '../../src/demo/cli.js';

export const PIPELINE = 'chaos';

/** A folder with a config and a state of its own, and the lakejoin process that runs there. */
export class Machine {
  readonly stateFolder: string;
  #process: Child | undefined;

  private constructor(readonly folder: string) {
    this.stateFolder = join(folder, '.lakejoin', PIPELINE);
  }

  static async create(folder: string, config: object): Promise<Machine> {
    await mkdir(folder);
    await writeFile(join(folder, 'lakejoin.yaml'), stringify({ name: PIPELINE, ...config }));
    return new Machine(folder);
  }

  get isStarted(): boolean {
    return this.#process !== undefined;
  }

  /** Whether its process has ended without being told to. */
  get hasExited(): boolean {
    return this.#process?.running === false;
  }

  get output(): string {
    return this.#process?.output ?? '';
  }

  /** What a lease that is held from here names. */
  home(): Promise<string | undefined> {
    return readFile(join(this.stateFolder, 'id'), 'utf8').catch(() => undefined);
  }

  start(command: readonly string[] = ['run']): void {
    this.#process = new Cli(this.folder, process.env).start(...command);
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    void this.#process?.stop(signal);
  }

  /** Gives the exit code, and keeps the output in the folder's log. */
  async stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    const child = this.#process;
    this.#process = undefined;
    if (!child) return null;
    const code = await child.stop(signal);
    const ending = `${new Date().toISOString()} ended with ${code ?? signal}`;
    await appendFile(join(this.folder, 'log'), `${child.output}${ending}\n`);
    return code;
  }
}
