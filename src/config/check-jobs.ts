/** The checks of jobs that need no SQL. */
import { closest } from 'fastest-levenshtein';
import { messageOf } from '../errors.js';
import { inOrderOfNeed, jobNamed } from '../jobs/dependencies.js';
import { destinationOf } from '../jobs/params.js';
import { intervalFrom } from '../jobs/schedule.js';
import { RESERVED_PARAMETERS } from '../jobs/sql/parameters.js';
import type { Config } from './config.js';
import type { ConfigDocument, KeyPath } from './document.js';
import { refuseRepeats } from './entries.js';
import type { JobConfig } from './jobs-config.js';
import { Mistake } from './mistake.js';
import { hudiName } from './values.js';

const SCHEDULES =
  'Write "@hourly", "@daily", "@weekly", "@monthly" or "@yearly", or five cron fields such as "30 2 * * *".';

export function checkJobs(document: ConfigDocument, config: Config): void {
  for (const job of config.jobs) {
    const path = ['jobs', job.name];
    document.at([...path, 'schedule'], () => checkSchedule(job));
    for (const name of Object.keys(job.params)) document.at([...path, 'params', name], () => checkParameter(name));
    refuseRepeats(document, Object.keys(job.params), (index) => [...path, 'params', Object.keys(job.params)[index]!]);
    document.at([...path, 'into'], () => checkDestination(job));
  }
  const names = claimNames(document, config);
  for (const job of config.jobs) {
    const pathOf = (index: number): KeyPath => ['jobs', job.name, 'wait_for', index];
    refuseRepeats(document, job.waitFor, pathOf);
    job.waitFor.forEach((input, index) => document.at(pathOf(index), () => checkInput(input, names)));
  }
  inOrderOfNeed(config.jobs, (chain) => {
    const [job, next] = chain as [JobConfig, JobConfig];
    const index = job.waitFor.findIndex((input) => jobNamed(config.jobs, input) === next);
    const problem = `begins a cycle, in which no job could run: ${chain.map(({ name }) => name).join(' waits for ')}`;
    throw document.error(['jobs', job.name, 'wait_for', index], new Mistake(problem, 'Remove one of these entries.'));
  });
}

function checkSchedule(job: JobConfig): void {
  // croner would take a date for a schedule of one tick.
  if (!/^(@[a-z]+|[^\s:]+(\s+[^\s:]+){4})$/i.test(job.schedule)) {
    throw new Mistake('is neither a preset nor five cron fields', SCHEDULES);
  }
  let end: number;
  try {
    ({ end } = intervalFrom(job, job.start));
  } catch (error) {
    const detail = messageOf(error).replace(/^CronPattern: |\.$/g, '');
    throw new Mistake(job.schedule.startsWith('@') ? 'is not a known preset' : `is not valid (${detail})`, SCHEDULES);
  }
  if (end === Infinity) throw new Mistake('names a day that never comes', 'Check the day of the month, and the month.');
}

function checkParameter(name: string): void {
  if (RESERVED_PARAMETERS.includes(name.toLowerCase())) {
    throw new Mistake('is a parameter that the interval sets', 'Choose another name.');
  }
  if (!/^[A-Za-z_]\w*$/.test(name)) {
    throw new Mistake(
      'cannot follow a $ in SQL',
      'Use ASCII letters, digits and underscores, not starting with a digit.',
    );
  }
}

function checkDestination({ into, params }: JobConfig): void {
  if (!into.startsWith('$')) return void hudiName(into);
  if (!Object.hasOwn(params, into.slice(1))) {
    throw new Mistake('names a parameter that the job does not have', 'Declare it under params, or name a table.');
  }
  hudiName(params[into.slice(1)]!);
}

/** Tables, datasets, jobs and their tables share one set of names, in SQL and in `wait_for`. Gives them all. */
function claimNames(document: ConfigDocument, { tables, topicTables, datasets, jobs }: Config): string[] {
  const claims = new Map<string, { readonly name: string; readonly owner: string }>();
  const claim = (name: string, owner: string, path: KeyPath, problem: string): void => {
    const earlier = claims.get(name.toLowerCase());
    const remedy = 'Choose another name. A table has one writer, and names must differ in more than case.';
    if (earlier) throw document.error(path, new Mistake(`${problem} ${earlier.owner}`, remedy));
    claims.set(name.toLowerCase(), { name, owner });
  };
  const named = 'has the name of';
  for (const { name } of [...tables, ...topicTables]) claim(name, `tables.${name}`, ['tables', name], named);
  for (const { name } of datasets) claim(name, `datasets.${name}`, ['datasets', name], named);
  for (const job of jobs) {
    const table = destinationOf(job);
    claim(table, `${table}, which the job ${job.name} writes`, ['jobs', job.name, 'into'], 'would write into');
  }
  const others = jobs.filter((job) => job.name.toLowerCase() !== destinationOf(job).toLowerCase());
  for (const { name } of others) claim(name, `jobs.${name}`, ['jobs', name], named);
  return [...new Set([...[...claims.values()].map(({ name }) => name), ...jobs.map(({ name }) => name)])];
}

function checkInput(input: string, names: readonly string[]): void {
  if (names.includes(input)) return;
  throw new Mistake('names no dataset, table or job', `The nearest name in the config is ${closest(input, names)}.`);
}
