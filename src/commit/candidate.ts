import { randomUUID } from 'node:crypto';
import type { Store } from '../storage/store.js';
import { type Head, HEAD_FORMAT, LeaseLost, readHead } from './head.js';
import { writeHead, Writer } from './writer.js';

/** A lease has run out when the head stays the same for this long, by our own clock. */
export const LEASE_MS = 7000;

/** A process that wants to be the writer. */
export class Candidate<Progress> {
  readonly #holder = randomUUID();
  #seen: { readonly version: string; readonly at: number } | undefined;
  #hasHeld = false;
  #latest: { readonly stored: Head<Progress> } | undefined;

  constructor(
    readonly store: Store,
    readonly name: string,
  ) {}

  /** The newest head that this process has read or written. It costs no request. */
  get head(): Head<Progress> | undefined {
    return this.#latest?.stored;
  }

  /** Reads the head, without a bid for the lease. */
  async look(): Promise<void> {
    const stored = await readHead<Progress>(this.store, this.name);
    this.#latest = stored && { stored: stored.head };
  }

  /**
   * Takes the lease if it is free, our own, or has run out; call it about once a second to notice that. `home` names
   * the state folder whose lock the caller holds: an earlier holder from there must be dead, so we need not wait.
   */
  async tryAcquire(home: string): Promise<Writer<Progress> | undefined> {
    const stored = await readHead<Progress>(this.store, this.name);
    this.#latest = stored && { stored: stored.head };
    if (stored?.head.lease) {
      const { lease } = stored.head;
      if (this.#seen?.version !== stored.version) this.#seen = { version: stored.version, at: performance.now() };
      // Only once, or two copies of one state folder would take the lease from each other for ever.
      const isOurs = lease.holder === this.#holder || (lease.home === home && !this.#hasHeld);
      if (!isOurs && performance.now() - this.#seen.at < LEASE_MS) return undefined;
    }
    const previous = stored?.head ?? firstHead<Progress>();
    const head = { ...previous, epoch: previous.epoch + 1, lease: { holder: this.#holder, home } };
    try {
      const writer = new Writer(this.store, this.name, await writeHead(this.store, this.name, head, stored?.version));
      this.#hasHeld = true;
      this.#latest = writer;
      return writer;
    } catch (error) {
      if (error instanceof LeaseLost) return undefined;
      throw error;
    }
  }
}

function firstHead<Progress>(): Head<Progress> {
  return {
    format: HEAD_FORMAT,
    write: '',
    pipeline: randomUUID(),
    epoch: 0,
    lease: null,
    pending: null,
    progress: null,
  };
}
