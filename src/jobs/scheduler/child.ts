/** An attempt runs in a process of its own, so that neither its CPU, its memory nor its death is the service's. */
import { mkdir, rm } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import type { Config } from '../../config/config.js';
import type { JobConfig } from '../../config/jobs-config.js';
import { messageOf } from '../../errors.js';
import { Child } from '../../functions/child.js';
import { createCensor } from '../../functions/secrets.js';
import { type Host, memoryShare } from '../../host.js';
import type { Log } from '../../log.js';
import type { Interval } from '../attempt.js';
import type { Failure, Outcome } from './records.js';

/** The one line that the child reads. The config's secrets are functions, which JSON leaves behind. */
export interface Order {
  readonly config: Config;
  readonly job: JobConfig;
  readonly interval: Interval;
  readonly memoryBytes: number;
}

/** The lines that it writes. */
export type Report = { readonly level: keyof Log; readonly fields: object; readonly message: string } | Outcome;

/** By way of the package's root, so that it is also found from the sources. */
const RUNNER = fileURLToPath(new URL('../../../dist/jobs/scheduler/runner.js', import.meta.url));
/** For an attempt that is told to stop, to free its table's lease and to call Spark off. */
const FAREWELL_MS = 5000;
const PRINTED_CHARACTERS = 2000;

/** Each engine has a lane of its own, and the lanes divide the jobs' share. */
export function attemptMemory(config: Config): number {
  return memoryShare(config) / new Set(config.jobs.map(({ engine }) => engine)).size;
}

/** It never rejects. `folder` is made for the child's files, and removed with all that a killed child leaves. */
export async function attemptInChild(host: Host, job: JobConfig, interval: Interval, folder: string): Promise<Outcome> {
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    return await supervise(
      host,
      { config: host.config, job, interval, memoryBytes: attemptMemory(host.config) },
      folder,
    );
  } catch (error) {
    const problem = { summary: 'Its scratch folder cannot be made.', remedy: 'Make room on the disk of `state`.' };
    host.log.warn({ error: messageOf(error), remedy: problem.remedy }, problem.summary);
    return { outcome: 'failed', problem };
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => undefined);
  }
}

async function supervise({ log, stop }: Host, order: Order, folder: string): Promise<Outcome> {
  if (stop.aborted) return { outcome: 'interrupted' };
  const censor = createCensor(process.env);
  const seen: { outcome?: Outcome; isOverdue?: boolean } = {};
  const child = new Child(
    { command: [process.execPath, RUNNER], env: { ...process.env, TMPDIR: folder }, hasChannel: true },
    {
      reply(line) {
        const report = parseReport(line);
        if (report && 'outcome' in report) seen.outcome = report;
        else if (report) log[report.level](report.fields, report.message);
      },
      print: (line) => log.warn({}, censor(line.toString(), PRINTED_CHARACTERS)),
    },
  );
  const end = (): void => void child.close(FAREWELL_MS);
  const timer = setTimeout(() => {
    seen.isOverdue = true;
    end();
  }, order.job.timeoutMs);
  stop.addEventListener('abort', end);
  child.send(`${JSON.stringify(order)}\n`);
  const how = await child.ended;
  clearTimeout(timer);
  stop.removeEventListener('abort', end);

  if (seen.outcome?.outcome === 'done') return seen.outcome;
  if (stop.aborted) return { outcome: 'interrupted' };
  if (seen.outcome?.outcome === 'failed') return seen.outcome;
  const problem: Failure = seen.isOverdue
    ? { summary: 'It took longer than its timeout.', remedy: 'Raise `timeout`, or give the query less to do.' }
    : {
        summary: `It gave no result: ${how}.`,
        remedy:
          'SIGKILL is how the system ends a process when memory runs out: lower `memory`, or give the machine more.',
      };
  log.warn({ remedy: problem.remedy }, problem.summary);
  return { outcome: 'failed', problem };
}

/** A child that is killed may leave half a line. */
function parseReport(line: Buffer): Report | undefined {
  try {
    return JSON.parse(line.toString()) as Report;
  } catch {
    return undefined;
  }
}
