import { setMaxListeners } from 'node:events';
import PQueue from 'p-queue';
import { channelsOf } from '../../alerts/alert.js';
import type { Writer } from '../../commit/writer.js';
import { mapLightly } from '../../concurrency.js';
import type { JobConfig } from '../../config/jobs-config.js';
import { asLakejoinError } from '../../errors.js';
import { Bell } from '../../bell.js';
import { problemOf } from '../../status/problem.js';
import { upstreamOf } from '../dependencies.js';
import { readDone } from '../output/ledger.js';
import { withSla } from './alerting.js';
import type { JobsContext } from './context.js';
import { afterNews, type Lookout, newLookout, type Situation } from './decide.js';
import { afterDeath, recordOf, withDone } from './history.js';
import { type JobRecord, type Records, RECORDS_FORMAT, recordsIn } from './records.js';
import { firstGain } from './spans.js';

/** How often those who wait look at the clock. Long timers would miss its steps. */
const TICK_MS = 500;

/** One job's place at the desk. Only `Desk.update` changes its record. */
export interface Seat {
  readonly job: JobConfig;
  record: JobRecord;
  lookout: Lookout;
  /** It has nothing to run, and waits for no table that may be about to catch up. */
  isIdle: boolean;
  /** Why its ledger could not be read when that was last tried. */
  unreadable: string | undefined;
  /** When the ledger was last asked, and when it or an attempt last brought news. */
  readAt: number;
  changedAt: number;
  readonly reads: PQueue;
}

/** What the loops of a scheduler share while it holds the lease. */
export class Desk {
  readonly seats: readonly Seat[];
  /** An engine runs one attempt at a time, and the jobs take turns. */
  readonly lanes = { duckdb: new PQueue({ concurrency: 1 }), spark: new PQueue({ concurrency: 1 }) };
  readonly #bell = new Bell();
  readonly #closing = new AbortController();
  readonly #timer: NodeJS.Timeout;
  readonly #onStop = (): void => this.close(this.context.stop.reason);

  constructor(
    readonly context: JobsContext,
    readonly writer: Writer<Records>,
    /** A local folder for the attempts' files. */
    readonly scratch: string,
  ) {
    const { config, stop } = context;
    const [stored, channels, now] = [recordsIn(writer), channelsOf(config.alerts), Date.now()];
    this.seats = config.jobs.map((job) => {
      const record = withSla(job, recordOf(job, stored), now);
      const outbox = record.outbox.filter(({ channel }) => channels.includes(channel));
      return {
        job,
        record: { ...record, outbox: outbox.map((letter) => ({ ...letter, at: now })) },
        ...{ lookout: newLookout(now), isIdle: false, unreadable: undefined, readAt: 0, changedAt: now },
        reads: new PQueue({ concurrency: 1 }),
      };
    });
    this.#timer = setInterval(() => this.#bell.ring(), TICK_MS);
    stop.addEventListener('abort', this.#onStop);
    writer.failed.addEventListener('abort', () => this.close(writer.failed.reason));
    setMaxListeners(0, this.closed);
    if (stop.aborted) this.#onStop();
  }

  /** Aborts when the process must stop, the lease is lost, or a loop has failed. */
  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Reads the ledgers, and settles what an earlier scheduler left under way. */
  async open(): Promise<void> {
    await mapLightly(this.seats, (seat) => this.readLedger(seat));
    for (const seat of this.seats) this.update(seat, afterDeath(seat.job, seat.record, Date.now()));
    await this.writer.save();
  }

  /** The lease's next renewal stores it, or `writer.save`. */
  update(seat: Seat, record: JobRecord): void {
    const from = firstGain(record.done, seat.record.done);
    seat.record = record;
    if (from !== undefined) {
      seat.changedAt = Date.now();
      for (const other of this.seats.filter((it) => this.upstreamOf(it).includes(seat))) {
        Object.assign(other, { lookout: afterNews(other.lookout, from), isIdle: false });
      }
    }
    const jobs = this.seats.map((it) => it.record);
    this.context.activity.records = jobs;
    this.writer.advance({ format: RECORDS_FORMAT, jobs });
    this.#bell.ring();
  }

  /** A ledger that cannot be read holds up its own job, and no other. */
  readLedger(seat: Seat): Promise<void> {
    const { store, config, log } = this.context;
    return seat.reads.add(async () => {
      try {
        const done = await readDone(store, config, seat.job);
        seat.unreadable = undefined;
        this.update(seat, withDone(seat.job, seat.record, done));
      } catch (error) {
        const { message, remedy } = asLakejoinError(error);
        if (!seat.unreadable) log.warn({ job: seat.job.name, remedy }, message);
        seat.unreadable = `Its table's ledger cannot be read. ${problemOf(error, null).summary}`;
      }
      seat.readAt = Date.now();
    });
  }

  upstreamOf({ job }: Seat): Seat[] {
    const jobs = upstreamOf(this.context.config.jobs, job);
    return this.seats.filter((seat) => jobs.includes(seat.job));
  }

  situationOf(seat: Seat, horizon: number): Situation {
    const upstream = this.upstreamOf(seat).map(({ record }) => record.done);
    return { job: seat.job, record: seat.record, upstream, horizon };
  }

  /** Tests the condition at each change and as time passes. Rejects when the desk closes. */
  until(condition: (now: number) => unknown): Promise<void> {
    return this.#bell.until(() => condition(Date.now()), this.closed);
  }

  close(reason: unknown): void {
    clearInterval(this.#timer);
    this.context.stop.removeEventListener('abort', this.#onStop);
    this.#closing.abort(reason);
  }
}
