import { mapLightly } from '../../concurrency.js';
import { Mistake } from '../../config/mistake.js';
import { utcTime } from '../../config/values.js';
import { LakejoinError } from '../../errors.js';
import type { Interval } from '../../jobs/attempt.js';
import { type Bound, chooseIntervals, findJob, missingInputs, runNow, spell } from '../../jobs/backfill.js';
import type { Params } from '../../jobs/params.js';
import { targetOf } from '../../jobs/run.js';
import { planJob } from '../../jobs/sql/plan.js';
import { withScratchDatabase } from '../../pipeline/scratch-database.js';
import { type GlobalOptions, print, withContext } from '../environment.js';
import { counted } from '../wording.js';

interface Options extends GlobalOptions {
  readonly from: string;
  readonly to?: string;
  readonly set?: readonly string[];
  readonly dryRun?: boolean;
  readonly rebuild?: boolean;
  readonly force?: boolean;
}

interface Readiness {
  readonly interval: Interval;
  readonly missing: readonly string[];
}

export function backfill(options: Options, name: string): Promise<void> {
  return withContext(options, async (context) => {
    const { config, store, stop } = context;
    const { dryRun = false, rebuild = false, force = false } = options;
    const job = findJob(config, name);
    const request = { job, overrides: parseOverrides(options.set ?? []), force, memoryBytes: config.memoryBytes };
    const { table, params, isTrial } = targetOf(config, request);
    const from = parseBound('--from', options.from);
    const intervals = chooseIntervals(job, from, options.to ? parseBound('--to', options.to) : from, Date.now());
    const readiness = await mapLightly(intervals, async (interval) => ({
      interval,
      missing: await missingInputs(context, store, job, interval),
    }));
    const heading = { job: name, table, trial: isTrial, dryRun };

    if (dryRun) {
      await withScratchDatabase(config.memoryBytes, stop, (db) => planJob(db, config, job, params));
      const planned = readiness.map(({ interval, missing }) => ({ ...timesOf(interval), missing }));
      print(options, { ...heading, intervals: planned }, () => describePlan(readiness, table, rebuild));
      if (readiness.some(({ missing }) => missing.length > 0)) process.exitCode = 1;
      return;
    }

    refuseIncomplete(name, readiness);
    const runs: object[] = [];
    let catalogError: LakejoinError | undefined;
    for (const interval of intervals) {
      const isFirst = runs.length === 0;
      const run = await runNow(context, store, { ...request, interval, rebuild: rebuild && isFirst }).catch(
        (error: unknown) => {
          throw isFirst ? error : withResumption(error, interval, rebuild);
        },
      );
      runs.push({ ...timesOf(interval), instant: run.instant, rows: run.rows });
      catalogError = run.catalogError;
      if (!options.json) console.log(`${spell(interval)}: ${counted(run.rows, 'row')} in ${table}, at ${run.instant}.`);
    }
    if (catalogError) {
      const message = `The table is up to date, but its catalog is not. ${catalogError.message}`;
      throw new LakejoinError('fatal', message, catalogError.remedy, { cause: catalogError });
    }
    if (options.json) console.log(JSON.stringify({ ...heading, intervals: runs }));
  });
}

function parseOverrides(pairs: readonly string[]): Params {
  return Object.fromEntries(
    pairs.map((pair) => {
      const at = pair.indexOf('=');
      if (at > 0) return [pair.slice(0, at), pair.slice(at + 1)];
      throw new LakejoinError('config', `--set ${pair} is not name=value.`, 'Write it as in --set country=DE.');
    }),
  );
}

function parseBound(flag: string, text: string): Bound {
  try {
    return { at: utcTime(text), isTime: text.includes(':') };
  } catch (cause) {
    throw cause instanceof Mistake ? new LakejoinError('config', `${flag} ${cause.problem}.`, cause.remedy) : cause;
  }
}

function timesOf({ start, end }: Interval): { start: string; end: string } {
  return { start: new Date(start).toISOString(), end: new Date(end).toISOString() };
}

function describePlan(readiness: readonly Readiness[], table: string, rebuild: boolean): string {
  const lines = readiness.map(({ interval, missing }) =>
    missing.length > 0
      ? `${spell(interval)}: cannot run yet. ${missing.join(' ')}`
      : `${spell(interval)}: would replace its rows in ${table}.`,
  );
  return [...(rebuild ? [`It would discard all that ${table} holds.`] : []), ...lines].join('\n');
}

function refuseIncomplete(job: string, readiness: readonly Readiness[]): void {
  const [first, ...others] = readiness.filter(({ missing }) => missing.length > 0);
  if (!first) return;
  const more = others.length > 0 ? ` and ${counted(others.length, 'later one')}` : '';
  throw new LakejoinError(
    'unavailable',
    `The inputs of ${job} are not complete for the interval ${spell(first.interval)}${more}. ${first.missing.join(' ')}`,
    'Nothing was run. Wait for them with `lakejoin wait`, or leave those intervals out: --dry-run lists them.',
  );
}

function withResumption(cause: unknown, interval: Interval, rebuild: boolean): unknown {
  if (!(cause instanceof LakejoinError)) return cause;
  const resumption = `The earlier intervals are published: go on with --from ${spell(interval)}`;
  const remedy = `${cause.remedy}\n${resumption}${rebuild ? ', and without --rebuild' : ''}.`;
  return new LakejoinError(cause.kind, cause.message, remedy, { cause });
}
