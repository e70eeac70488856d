import { tool } from '../scripts/tools.js';
import { execute } from '../src/demo/programs.js';

export interface Usage {
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly peakBytes: number;
}

export interface Command {
  readonly program: string;
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

/** Runs a program under GNU time, from its start to its exit. The servers' CPU and memory are not counted. */
export async function measure({ program, args, env }: Command): Promise<Usage> {
  const time = await tool('time');
  const start = performance.now();
  const { stderr } = await execute(time, ['--format=\n%U %S %M', program, ...args], {
    env: { PATH: process.env.PATH, ...env },
    maxBuffer: Infinity,
  });
  const seconds = (performance.now() - start) / 1000;
  const [user, system, kibibytes] = stderr.trim().split('\n').at(-1)!.split(' ').map(Number);
  return { seconds, cpuSeconds: user! + system!, peakBytes: kibibytes! * 1024 };
}
