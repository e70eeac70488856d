import type { JobConfig } from '../config/jobs-config.js';
import { Mistake } from '../config/mistake.js';
import { hudiName } from '../config/values.js';
import { LakejoinError } from '../errors.js';

export type Params = Readonly<Record<string, string>>;

/** The job's parameters, with those of `--set` over them. */
export function paramsOf(job: JobConfig, overrides: Params = {}): Params {
  const names = Object.keys(job.params);
  const unknown = Object.keys(overrides).find((name) => !names.includes(name));
  if (unknown === undefined) return { ...job.params, ...overrides };
  throw new LakejoinError(
    'config',
    `The job ${job.name} has no parameter named ${unknown}.`,
    names.length > 0 ? `Choose among ${names.join(', ')}.` : 'Declare it under `params`, with its usual value.',
  );
}

/** The name of the table that the job writes. */
export function destinationOf(job: JobConfig, params: Params = job.params): string {
  const parameter = job.into.startsWith('$') ? job.into.slice(1) : undefined;
  if (parameter !== undefined && !Object.hasOwn(params, parameter)) {
    const message = `The job ${job.name} writes into ${job.into}, but has no parameter named ${parameter}.`;
    throw new LakejoinError('config', message, 'Declare it under `params`, or name a table in `into`.');
  }
  const table = parameter === undefined ? job.into : params[parameter]!;
  try {
    return hudiName(table);
  } catch (cause) {
    if (!(cause instanceof Mistake)) throw cause;
    const message = `The job ${job.name} cannot write into ${JSON.stringify(table)}: it ${cause.message}.`;
    throw new LakejoinError('config', message, cause.remedy, { cause });
  }
}
