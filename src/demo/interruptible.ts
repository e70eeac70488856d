import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Registers a step of cleaning up. Steps run last first. */
export type Defer = (cleanUp: () => Promise<unknown>) => void;

/**
 * Runs work that owns servers and folders, and cleans up after it however it ends. A signal or a closed stdout aborts
 * `interrupted`, which the work must heed, and sets the exit code as a shell would.
 */
export async function interruptible(work: (defer: Defer, interrupted: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  const cleanUps: Parameters<Defer>[0][] = [];
  const interrupt = (signal: NodeJS.Signals): void => {
    process.exitCode = 128 + constants.signals[signal];
    controller.abort();
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  process.stdout.on('error', () => interrupt('SIGPIPE'));

  const [outcome] = await Promise.allSettled([work((cleanUp) => cleanUps.unshift(cleanUp), controller.signal)]);
  for (const cleanUp of cleanUps) await cleanUp();
  for (const signal of SIGNALS) process.off(signal, interrupt);
  // Ctrl-C reaches the servers too, so what fails after it is no news.
  if (outcome.status === 'rejected' && !controller.signal.aborted) throw outcome.reason;
}
