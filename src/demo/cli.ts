import { fileURLToPath } from 'node:url';
import { Child } from './child.js';
import { execute } from './programs.js';

/** The built command. The path holds from `src/demo` and from `dist/demo`. */
export const CLI_FILE = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Runs lakejoin as a user would, in a folder that holds `lakejoin.yaml`. */
export class Cli {
  constructor(
    readonly cwd: string,
    readonly env: NodeJS.ProcessEnv,
  ) {}

  /** Runs a command to its end, and gives its stdout. */
  async run(...args: string[]): Promise<string> {
    const options = { cwd: this.cwd, env: this.env, maxBuffer: Infinity };
    return (await execute(process.execPath, [CLI_FILE, ...args], options)).stdout;
  }

  start(...args: string[]): Child {
    return new Child(process.execPath, [CLI_FILE, ...args], { cwd: this.cwd, env: this.env }, 'lakejoin');
  }
}
