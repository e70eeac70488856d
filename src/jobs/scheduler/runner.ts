/** The program of an attempt's process. It reads an order, and stops when its channel closes. */
import { setMaxListeners } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants, setPriority } from 'node:os';
import { storageOf } from '../../config/tables.js';
import { asLakejoinError, LakejoinError } from '../../errors.js';
import { onLines } from '../../functions/lines.js';
import { RUNNER_FD } from '../../functions/protocol.js';
import type { Log } from '../../log.js';
import { problemOf } from '../../status/problem.js';
import { openStore } from '../../storage/open.js';
import { runInterval } from '../run.js';
import type { Order, Report } from './child.js';
import type { Outcome } from './records.js';

const NICENESS = constants.priority.PRIORITY_BELOW_NORMAL;

const stopping = new AbortController();
const channel = new Socket({ fd: RUNNER_FD, allowHalfOpen: true });
const stop = (): void => stopping.abort(new LakejoinError('fatal', 'It was interrupted.', 'It is run again.'));
const lineOf = (report: Report): string =>
  `${JSON.stringify(report, (_, value: unknown) => (typeof value === 'bigint' ? Number(value) : value))}\n`;
const at = (level: keyof Log) => (fields: object, message: string) =>
  void channel.write(lineOf({ level, fields, message }));
const log: Log = { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };

setMaxListeners(0, stopping.signal);
channel.on('end', stop).on('error', stop);
onLines(channel, Infinity, (line) => {
  void attempt(JSON.parse(line.toString()) as Order).then((outcome) =>
    channel.end(lineOf(outcome), () => process.exit()),
  );
});

async function attempt({ config, job, interval, memoryBytes }: Order): Promise<Outcome> {
  try {
    const store = await openStore(storageOf(config));
    giveWay();
    const host = { config, log, stop: stopping.signal };
    const result = await runInterval(host, store, { job, interval, memoryBytes, unlessDone: true });
    return { outcome: 'done', rows: result?.rows ?? null, instant: result?.instant ?? null };
  } catch (error) {
    if (stopping.signal.aborted) return { outcome: 'interrupted' };
    const { message, remedy } = asLakejoinError(error);
    log.warn({ remedy }, message);
    const problem = problemOf(error, null);
    return { outcome: 'failed', problem: { summary: problem.summary, remedy: problem.remedy } };
  }
}

/** Lets the service have the CPU first, and has the kernel kill this process first when memory runs out. */
function giveWay(): void {
  ifAllowed(() => setPriority(NICENESS));
  // On Linux a priority is a thread's, and counts only within its session's group.
  ifAllowed(() => readdirSync('/proc/self/task').forEach((id) => ifAllowed(() => setPriority(Number(id), NICENESS))));
  ifAllowed(() => writeFileSync('/proc/self/autogroup', String(NICENESS)));
  ifAllowed(() => writeFileSync('/proc/self/oom_score_adj', '1000'));
}

function ifAllowed(change: () => void): void {
  try {
    change();
  } catch {
    // The system lacks it, or the priority is lower already. The attempt is no less right.
  }
}
