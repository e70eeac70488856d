import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_MS } from '../commit/candidate.js';
import { controlPrefix, type Head, headKey, readHead } from '../commit/head.js';
import type { Store } from '../storage/store.js';

/** `expired`: its holder has died or hangs. */
export type Lease = 'held' | 'expired' | 'free';

const WATCH_MS = 500;
/** S3 refuses a client whose clock is further from its own. */
const MAX_SKEW_MS = 900_000;

/** A head that looks old may only be on a store with another clock, so it is then watched as a standby would. */
export async function watchHead<Progress>(
  store: Store,
  name: string,
  stop: AbortSignal,
): Promise<{ head?: Head<Progress>; lease: Lease }> {
  const first = await readHead<Progress>(store, name);
  if (!first?.head.lease) return { head: first?.head, lease: 'free' };
  const listed = await store.list(controlPrefix(name), { shallow: true });
  const ageMs = Math.abs(Date.now() - (listed.find(({ key }) => key === headKey(name))?.modified ?? 0));
  if (ageMs < LEASE_MS) return { head: first.head, lease: 'held' };
  const deadline = performance.now() + (ageMs < MAX_SKEW_MS ? LEASE_MS : 0);
  while (performance.now() < deadline && !stop.aborted) {
    await sleep(WATCH_MS);
    const next = await readHead<Progress>(store, name);
    if (next?.version !== first.version) return { head: next?.head, lease: next?.head.lease ? 'held' : 'free' };
  }
  return { head: first.head, lease: 'expired' };
}
