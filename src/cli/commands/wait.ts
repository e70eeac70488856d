import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../../config/config.js';
import { loadConfig } from '../../config/load.js';
import { Mistake } from '../../config/mistake.js';
import { storageOf } from '../../config/tables.js';
import { duration, utcTime } from '../../config/values.js';
import { LakejoinError } from '../../errors.js';
import type { Interval } from '../../jobs/attempt.js';
import { resolveInput } from '../../jobs/inputs/input.js';
import { DAY_MS } from '../../jobs/inputs/layout.js';
import { whatIsMissing } from '../../jobs/inputs/ready.js';
import { intervalFrom } from '../../jobs/schedule.js';
import { openStore } from '../../storage/open.js';
import { type GlobalOptions, print } from '../environment.js';

interface WaitOptions extends GlobalOptions {
  readonly until: string;
  readonly from?: string;
  readonly timeout?: string;
}

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 15_000;
const PAUSE_GROWTH = 1.5;

export async function wait(options: WaitOptions, input: string): Promise<void> {
  const config = await loadConfig(options.config);
  const interval = intervalOf(options, config, input);
  const timeoutMs =
    options.timeout === undefined ? Infinity : parse('--timeout', options.timeout, duration('0s', '366d'));
  const store = await openStore(storageOf(config));
  const look = (): Promise<string | undefined> => whatIsMissing({ config }, store, input, interval);
  const missing = await poll(look, timeoutMs).finally(() => store.close());
  const [from, until] = [interval.start, interval.end].map((ms) => new Date(ms).toISOString().replace('.000', ''));
  const result = { input, from, until, complete: missing === undefined, missing: missing ?? null };
  print(options, result, () => missing ?? `${input} is complete from ${from} until ${until}.`);
  if (missing) process.exitCode = 1;
}

/** Gives what is still missing at the end. An outage of storage is one more reason to wait. */
async function poll(look: () => Promise<string | undefined>, timeoutMs: number): Promise<string | undefined> {
  const deadline = performance.now() + timeoutMs;
  let told: string | undefined;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * PAUSE_GROWTH, LONGEST_PAUSE_MS)) {
    const missing = await look().catch((error: unknown) => {
      if (error instanceof LakejoinError && error.kind === 'unavailable') return error.message;
      throw error;
    });
    const leftMs = deadline - performance.now();
    if (missing === undefined || leftMs <= 0) return missing;
    if (missing !== told) console.error(`Waiting. ${(told = missing)}`);
    await sleep(Math.min(pauseMs, leftMs));
  }
}

/** Without --from it is a day: a daily job must not start when only the last hour of its input is there. */
function intervalOf({ from, until }: WaitOptions, config: Config, name: string): Interval {
  const input = resolveInput(config, name);
  const end = parse('--until', until, utcTime);
  if (from === undefined) {
    const first = input.kind === 'job' ? intervalFrom(input.job, input.job.start).start : -Infinity;
    return { start: first < end ? Math.max(first, end - DAY_MS) : end - DAY_MS, end };
  }
  const start = parse('--from', from, utcTime);
  if (start < end) return { start, end };
  const remedy = '--until is not included: for the day 2026-05-28, give --from 2026-05-28 --until 2026-05-29.';
  throw new LakejoinError('config', `--from ${from} is not before --until ${until}.`, remedy);
}

function parse(flag: string, text: string, read: (text: string) => number): number {
  try {
    return read(text);
  } catch (cause) {
    if (!(cause instanceof Mistake)) throw cause;
    throw new LakejoinError('config', `${flag} ${JSON.stringify(text)} ${cause.message}.`, cause.remedy, { cause });
  }
}
