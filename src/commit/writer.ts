import { randomUUID } from 'node:crypto';
import PQueue from 'p-queue';
import { LakejoinError } from '../errors.js';
import type { Store } from '../storage/store.js';
import { type Head, headKey, LeaseLost, readHead, type StoredHead } from './head.js';
import { type CommitFiles, publish, StagedFileLost, Staging, sweepStaging } from './staging.js';

export const RENEW_MS = 3000;
/** Renewals may fail for this long, so that a short outage does not throw away a long load. */
export const OUTAGE_MS = 30_000;
const WRITE_ATTEMPTS = 3;

/** As a method, it lets any writer pass for one with a less specific progress. */
interface Watcher<Progress> {
  onStored(progress: Progress): void;
}

/**
 * The holder of a pipeline's lease. The lease only keeps writers from wasting each other's work: what keeps tables
 * right is that every decision is a conditional write of the head, which fails once another writer has written it.
 */
export class Writer<Progress> {
  /** Called whenever progress has become durable. */
  onStored: Watcher<Progress>['onStored'] = () => undefined;
  /** Gives the head's `report` for each write. */
  report: () => unknown = () => this.stored.report;
  readonly #store: Store;
  readonly #name: string;
  readonly #writes = new PQueue({ concurrency: 1 });
  readonly #failure = new AbortController();
  readonly #renewal: NodeJS.Timeout;
  #stored: StoredHead<Progress>;
  #storedAt = performance.now();
  /** What the next write will store. */
  #next: Head<Progress>;

  /** Takes over a head that already names the caller as the lease's holder. */
  constructor(store: Store, name: string, stored: StoredHead<Progress>) {
    this.#store = store;
    this.#name = name;
    this.#stored = stored;
    this.#next = stored.head;
    this.#renewal = setInterval(() => {
      if (this.#writes.pending === 0) this.#write(OUTAGE_MS).catch(() => undefined);
    }, RENEW_MS);
  }

  get pipeline(): string {
    return this.#next.pipeline;
  }

  get epoch(): number {
    return this.#next.epoch;
  }

  get progress(): Progress | null {
    return this.#next.progress;
  }

  /** The head as it was last written. */
  get stored(): Head<Progress> {
    return this.#stored.head;
  }

  /** Aborts when the lease is lost or the head cannot be written. This writer is then finished: take the lease anew. */
  get failed(): AbortSignal {
    return this.#failure.signal;
  }

  /**
   * Finishes what an earlier writer decided, and drops what it did not. Call it before anything else, and then check
   * the tables against the progress: if someone has deleted decided files, a table may be absent or short of it.
   */
  async recover(): Promise<void> {
    await this.#publish().catch((error: unknown) => {
      if (!(error instanceof StagedFileLost)) throw error;
      this.#next = { ...this.#next, pending: null };
    });
    await sweepStaging(this.#store, this.#name, this.#next.epoch);
  }

  /** Lends the work a staging area for one commit. No upload outlives the work. */
  async withStaging<Result>(work: (staging: Staging) => Promise<Result>): Promise<Result> {
    const staging = this.#newStaging();
    return work(staging).finally(() => staging.stop());
  }

  /** Stages the files, decides them together with the progress, and puts them in place. */
  async commit(files: CommitFiles, progress: Progress, staging = this.#newStaging()): Promise<void> {
    const pending = await staging.complete(files);
    this.#next = { ...this.#next, pending, progress };
    await this.#write();
    await this.#publish();
  }

  /** Records progress that changes no file. The next renewal stores it. */
  advance(progress: Progress): void {
    this.#next = { ...this.#next, progress };
  }

  /** Stores the progress now. It also proves that we held the lease, and that no one will publish old files again. */
  async save(): Promise<void> {
    await this.#write();
  }

  /** Frees the lease, so that a successor need not wait for it to run out. */
  async release(): Promise<void> {
    clearInterval(this.#renewal);
    this.#next = { ...this.#next, lease: null };
    await this.#write();
  }

  #newStaging(): Staging {
    return new Staging(this.#store, this.#name, this.#next.epoch);
  }

  async #publish(): Promise<void> {
    if (!this.#next.pending) return;
    await publish(this.#store, this.#next.pending);
    this.#next = { ...this.#next, pending: null };
  }

  /** A failure finishes this writer, unless it is an outage that began less than `graceMs` ago. */
  #write(graceMs = 0): Promise<void> {
    return this.#writes.add(async () => {
      this.failed.throwIfAborted();
      const isOurs = ({ pipeline, epoch }: Head<Progress>): boolean =>
        pipeline === this.pipeline && epoch === this.epoch;
      try {
        const next = { ...this.#next, report: this.report() };
        this.#stored = await writeHead(this.#store, this.#name, next, this.#stored.version, isOurs);
        this.#storedAt = performance.now();
      } catch (error) {
        if (isOutage(error) && performance.now() - this.#storedAt < graceMs) return;
        clearInterval(this.#renewal);
        this.#failure.abort(error);
        throw error;
      }
      if (this.#stored.head.progress) this.onStored(this.#stored.head.progress);
    });
  }
}

function isOutage(error: unknown): boolean {
  return error instanceof LakejoinError && error.kind === 'unavailable' && !(error instanceof LeaseLost);
}

/**
 * Replaces version `expected` of the head, or a later one that `isOurs`. A failed request may have landed, so only
 * reading it back is a verdict.
 */
export async function writeHead<Progress>(
  store: Store,
  name: string,
  next: Head<Progress>,
  expected: string | undefined,
  isOurs: (found: Head<Progress>) => boolean = () => false,
): Promise<StoredHead<Progress>> {
  const head = { ...next, write: randomUUID() };
  const body = Buffer.from(JSON.stringify(head));
  let failure: unknown = new LakejoinError('unavailable', `${store.url} keeps refusing the head.`, 'Check the store.');
  for (let attempt = 0; attempt < WRITE_ATTEMPTS; attempt++) {
    const noteFailure = (error: unknown): undefined => void (failure = error);
    const version = await store.swap(headKey(name), body, expected).catch(noteFailure);
    if (version) return { head, version };
    const found = await readHead<Progress>(store, name).then((stored) => ({ stored }), noteFailure);
    if (found?.stored?.head.write === head.write) return found.stored;
    if (found?.stored && isOurs(found.stored.head)) expected = found.stored.version;
    if (found && found.stored?.version !== expected) throw new LeaseLost();
  }
  throw failure;
}
