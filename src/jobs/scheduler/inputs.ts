import type { JobConfig } from '../../config/jobs-config.js';
import { asLakejoinError } from '../../errors.js';
import { problemOf } from '../../status/problem.js';
import type { Interval } from '../attempt.js';
import { whatIsMissing } from '../inputs/ready.js';
import { nameOf } from '../schedule.js';
import type { JobsContext } from './context.js';

export interface Miss {
  /** A sentence that may be stored and shown. */
  readonly reason: string;
  /** Whether it is of no use to ask about later intervals now. */
  readonly holdsLater: boolean;
}

/** Undefined if all that the job waits for is complete. An input that cannot be read is one that is missing. */
export async function findMiss(context: JobsContext, job: JobConfig, interval: Interval): Promise<Miss | undefined> {
  const { config, store, log, stop } = context;
  const isTable = (input: string): boolean =>
    [...config.tables, ...config.topicTables].some(({ name }) => name === input);
  for (const input of job.waitFor.toSorted((a, b) => Number(isTable(b)) - Number(isTable(a)))) {
    try {
      const missing = await whatIsMissing(context, store, input, interval);
      if (missing) return { reason: `${nameOf(interval)} waits. ${missing}`, holdsLater: isTable(input) };
    } catch (error) {
      stop.throwIfAborted();
      const { message, remedy, kind } = asLakejoinError(error);
      log.warn({ job: job.name, input, remedy }, message);
      const reason = `Its input ${input} cannot be read. ${problemOf(error, null).summary}`;
      return { reason, holdsLater: isTable(input) || kind === 'unavailable' };
    }
  }
  return undefined;
}
