/** For a child that was started `detached`, and so leads a group with all that it starts. */
import { type ChildProcess, spawn } from 'node:child_process';

/** Ends the group when our end of a pipe closes, which even `kill -9` brings about. A stuck program would not notice. */
export function guardGroup(group: number): ChildProcess {
  return spawn('/bin/sh', ['-c', 'read _; kill -s KILL -- "-$1"', 'lakejoin-guard', String(group)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    env: {},
    detached: true,
  }).on('error', () => undefined);
}

export function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    process.kill(-child.pid!, signal);
  } catch {
    child.kill(signal);
  }
}
