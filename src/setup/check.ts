import { checkCatalog } from '../catalog/check.js';
import { both } from '../concurrency.js';
import { type Duties, lakesOf } from '../duties.js';
import { checkFunctions } from '../functions/check.js';
import { type Preview, preview } from '../pipeline/preview.js';
import { checkPort, checkStateFolder } from './check-machine.js';
import { checkPostgres } from './check-postgres.js';
import { checkLake, checkWrites, readLake } from './check-storage.js';
import { type Finding, Findings } from './findings.js';

export interface CheckReport {
  /** Whether `run` will work. */
  readonly ok: boolean;
  readonly findings: readonly Finding[];
  /** Null while a problem hides what `run` will do. */
  readonly preview: Preview | null;
}

/** Tests every precondition of `run`. Its only write is an object that it removes again, to try out an S3 store. */
export async function checkPipeline(duties: Duties): Promise<CheckReport> {
  const { config, postgres, stop } = duties;
  const findings = new Findings(stop);
  const lake = postgres && (await findings.attempt('storage', () => readLake(postgres)));
  const [source] = await both(
    Promise.resolve(postgres && checkPostgres(postgres, lake, findings)),
    both(checkSurroundings(duties, findings), checkKafka(duties, findings)),
  );
  if (duties.jobs) await (await import('../jobs/check.js')).checkJobs(duties.jobs, findings);
  await checkPort(config, findings);
  const next =
    source && lake && findings.areSound('lake')
      ? await findings.attempt('lake', () => preview(postgres.store, source.blueprint, lake.progress, source.gap))
      : undefined;
  const needsRebuild = next?.tables.some(({ evolution }) => evolution?.obstacles.length);
  const ok = !needsRebuild && findings.all.every(({ status }) => status !== 'problem');
  return { ok, findings: findings.all, preview: next ?? null };
}

async function checkSurroundings(duties: Duties, findings: Findings): Promise<void> {
  const { config, postgres } = duties;
  const [lake] = lakesOf(duties);
  const context = lake ?? duties.jobs;
  if (!context) return;
  if (!lake || (await findings.attempt('storage', () => readLake(lake)))) {
    await checkWrites(context, findings);
    if (postgres) await checkLake(postgres, findings);
  } else findings.skip('lake', 'The storage cannot be read.');
  findings.fail('catalog', ...(await checkCatalog(context)));
  if (config.catalog) findings.pass('catalog', `Glue answers, and the names in ${config.catalog.glue} are not taken.`);
  await checkStateFolder(config, findings);
}

async function checkKafka(duties: Duties, findings: Findings): Promise<void> {
  const { streams, topics } = duties;
  await checkFunctions(duties, findings);
  if (streams.length > 0) await (await import('../streams/check.js')).checkStreams(duties, findings);
  if (topics) await (await import('../topic-tables/check.js')).checkTopicTables(topics, findings);
}
