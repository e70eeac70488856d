/** Runs a script of Spark SQL through `spark-submit`. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { onLines } from '../../functions/lines.js';
import { createCensor } from '../../functions/secrets.js';
import type { Host } from '../../host.js';
import { guardGroup, signalGroup } from '../../process-group.js';
import { onDisk } from '../../storage/disk.js';
import { submissionOf } from './command.js';
import { Evidence, unstarted } from './failures.js';

const LINE_BYTES = 16_000;
const READ_CHARACTERS = 2000;
/** For the driver to give its executors back. */
const FAREWELL_MS = 3000;
/** The JVM repeats this variable, which may hold secrets. */
const ECHO = /^Picked up JAVA_TOOL_OPTIONS/;
const STARTED = /^Spark master: .*, Application Id: (\S+)/;

/** Nothing that it started is left when it settles. `folder` is local, and the caller removes it. */
export async function submit(host: Host, title: string, folder: string, statements: readonly string[]): Promise<void> {
  const { config, log, stop } = host;
  const script = join(folder, 'script.sql');
  const { args, env, secrets } = submissionOf(config, title, folder, script);
  // Each statement begins on the last line of the one before, so that Spark's errors give its own line numbers.
  await onDisk(`write ${script}`, () => writeFile(script, statements.join(';'), { mode: 0o600 }));
  stop.throwIfAborted();
  const child = spawn(config.spark.submit, args, { env, stdio: ['ignore', 'pipe', 'pipe'], detached: true });
  if (child.pid === undefined) throw unstarted(config.spark.submit, (await once(child, 'error'))[0]);

  const censor = createCensor({ ...process.env, ...Object.fromEntries(secrets.map((it, at) => [`secret ${at}`, it])) });
  const evidence = new Evidence();
  const take = (bytes: Buffer): void => {
    const line = censor(bytes.toString(), READ_CHARACTERS);
    if (ECHO.test(line)) return;
    evidence.add(line);
    const application = STARTED.exec(line)?.[1];
    if (application) log.info({ application }, 'Spark has started');
  };
  for (const stream of [child.stdout, child.stderr]) onLines(stream, LINE_BYTES, take);
  await supervise(child, stop);
  stop.throwIfAborted();
  if (child.exitCode === 0) return;
  for (const line of evidence.lastLines) log.warn({ line }, 'Spark printed');
  throw evidence.failure(child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`);
}

async function supervise(child: ChildProcess, stop: AbortSignal): Promise<void> {
  const guard = guardGroup(child.pid!);
  const [exited, closed] = [once(child, 'exit'), once(child, 'close')];
  let timer: NodeJS.Timeout | undefined;
  const end = (): void => {
    signalGroup(child, 'SIGTERM');
    timer = setTimeout(() => signalGroup(child, 'SIGKILL'), FAREWELL_MS);
  };
  stop.addEventListener('abort', end);
  await exited;
  stop.removeEventListener('abort', end);
  clearTimeout(timer);
  signalGroup(child, 'SIGKILL');
  guard.kill('SIGKILL');
  // A descendant that has left the group may hold the pipes open.
  await Promise.race([closed, sleep(FAREWELL_MS, undefined, { ref: false })]);
  child.stdio.forEach((stream) => stream?.destroy());
}
