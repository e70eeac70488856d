import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { tool } from '../scripts/tools.js';
import { Child } from '../src/demo/child.js';

const TICKS_PER_SECOND = 100;

/** What one process took. The servers' CPU and memory are not counted. */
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

/** Runs a program under GNU time, from its start to its exit. */
export async function measure({ program, args, env }: Command, stdoutPath = '/dev/null'): Promise<Usage> {
  const time = await tool('time');
  const stdout = await open(stdoutPath, 'w');
  const start = performance.now();
  const child = spawn(time, ['--format=\n%U %S %M', program, ...args], {
    env: { PATH: process.env.PATH, ...env },
    stdio: ['ignore', stdout.fd, 'pipe'],
  });
  const [stderr, [code]] = await Promise.all([text(child.stderr!), once(child, 'close')]);
  const seconds = (performance.now() - start) / 1000;
  await stdout.close();
  if (code !== 0) throw new Error(`${program} failed:\n${stderr.slice(-4000)}`);
  const [user, system, kibibytes] = stderr.trim().split('\n').at(-1)!.split(' ').map(Number);
  return { seconds, cpuSeconds: user! + system!, peakBytes: kibibytes! * 1024 };
}

/** Starts a program that stays up. A shell says its own id, and then becomes the program. */
export async function launch(name: string, { program, args, env }: Command): Promise<{ child: Child; pid: number }> {
  const options = { env: { PATH: process.env.PATH, ...env } };
  const child = new Child('sh', ['-c', 'echo $$; exec "$@"', 'sh', program, ...args], options, name);
  await child.waitFor('it started', async () => /^\d+$/m.test(child.output));
  return { child, pid: Number(/^\d+$/m.exec(child.output)![0]) };
}

export function cpuSecondsOf(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)!.split(' ');
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

/** The most that has been resident since the process started. */
export function peakBytesOf(pid: number): number {
  return statusBytes(pid, 'VmHWM');
}

export function residentBytesOf(pid: number): number {
  return statusBytes(pid, 'VmRSS');
}

function statusBytes(pid: number, name: string): number {
  return 1024 * Number(new RegExp(`${name}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
}

/** A process, and those that its main thread started. */
export function familyOf(pid: number): number[] {
  return [pid, ...(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? []).map(Number)];
}

/** What a running process takes during some work. */
export async function watch(pid: number, work: () => Promise<unknown>): Promise<Usage> {
  const [start, cpu] = [performance.now(), cpuSecondsOf(pid)];
  await work();
  const seconds = (performance.now() - start) / 1000;
  return { seconds, cpuSeconds: cpuSecondsOf(pid) - cpu, peakBytes: peakBytesOf(pid) };
}
