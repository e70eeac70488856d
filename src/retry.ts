import { setTimeout as sleep } from 'node:timers/promises';
import { LakejoinError } from './errors.js';
import type { Host, Standing } from './host.js';

export interface Retries {
  /** An attempt that makes progress clears its `error`, which resets the backoff. */
  readonly standing: Standing;
  readonly isPassing: (error: LakejoinError) => boolean;
  readonly onFailure: (error: LakejoinError) => void;
}

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 30_000;

/** Repeats an attempt, with backoff, until it ends by itself, fails for good, or the process must stop. */
export async function keepTrying({ log, stop }: Host, retries: Retries, attempt: () => Promise<void>): Promise<void> {
  const { standing } = retries;
  for (let failures = 0; !stop.aborted;) {
    try {
      return await attempt();
    } catch (error) {
      if (error === stop.reason) return;
      if (!(error instanceof LakejoinError) || !retries.isPassing(error)) throw error;
      failures = standing.error ? failures + 1 : 0;
      const waitMs = Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS);
      Object.assign(standing, { phase: error.kind === 'blocked' ? 'blocked' : 'retrying', error });
      retries.onFailure(error);
      log[error.kind === 'blocked' ? 'error' : 'warn']({ remedy: error.remedy, retryInMs: waitMs }, error.message);
      await sleep(waitMs, undefined, { signal: stop }).catch(() => undefined);
    }
  }
}

/** At the start, an unreachable server is more likely a mistake than an outage. */
export function mayPass({ kind }: LakejoinError, hasStarted: boolean): boolean {
  return kind === 'blocked' || (kind === 'unavailable' && hasStarted);
}
