/** What goes on while a job runs or rests: its SLA, backfills, and the upkeep of the tables. */
import { asLakejoinError } from '../../errors.js';
import { tendTables } from '../output/upkeep.js';
import { nameOf } from '../schedule.js';
import { judge, judgementAt } from './alerting.js';
import { attemptMemory } from './child.js';
import { pollMs } from './decide.js';
import type { Desk, Seat } from './desk.js';

const SETTLED_READ_MS = 600_000;
const UPKEEP_MS = 60_000;

export async function watchForEver(desk: Desk, seat: Seat): Promise<void> {
  const isIdle = (): boolean => desk.seats.every((it) => it.isIdle);
  const isToBeJudged = (now: number): boolean => now >= judgementAt(seat.job, seat.record, isIdle());
  for (;;) {
    await desk.until((now) => isToBeJudged(now) || now >= nextReadAt(seat));
    const mustJudge = isToBeJudged(Date.now());
    await desk.readLedger(seat);
    if (mustJudge) judgeSla(desk, seat);
  }
}

/** The ledger is asked often only while a backfill could change what the job does next. */
function nextReadAt({ record, unreadable, readAt, changedAt }: Seat): number {
  const isUnsettled = unreadable ?? record.waiting ?? record.retries.length + record.givenUp.length > 0;
  return readAt + (isUnsettled ? pollMs(readAt - changedAt) : SETTLED_READ_MS);
}

export function judgeSla(desk: Desk, seat: Seat): void {
  const [record, alert] = judge(seat.job, seat.record, Date.now());
  desk.update(seat, record);
  if (!alert) return;
  const fields = { job: seat.job.name, interval: nameOf(alert.first), intervals: alert.count, remedy: alert.remedy };
  desk.context.log.error(fields, `A job has missed its SLA. ${alert.summary}`);
}

export async function tendForEver(desk: Desk): Promise<void> {
  for (;;) {
    await tend(desk);
    const next = Date.now() + UPKEEP_MS;
    await desk.until((now) => now >= next);
  }
}

export async function tend({ context: { config, log, store }, closed }: Desk): Promise<void> {
  await tendTables({ config, log, stop: closed }, store, attemptMemory(config)).catch((error: unknown) => {
    closed.throwIfAborted();
    const { message, remedy } = asLakejoinError(error);
    log.warn({ remedy }, message);
  });
}
