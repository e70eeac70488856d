import { checkCatalog } from '../catalog/check.js';
import { both } from '../concurrency.js';
import type { Context } from '../pipeline/context.js';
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
export async function checkPipeline(context: Context): Promise<CheckReport> {
  const { config, store, stop } = context;
  const findings = new Findings(stop);
  const lake = await findings.attempt('storage', () => readLake(context));
  const checkSurroundings = async (): Promise<void> => {
    if (lake) await checkWrites(context, findings);
    if (lake) await checkLake(context, findings);
    else findings.skip('lake', 'The storage cannot be read.');
    findings.fail('catalog', ...(await checkCatalog(context)));
    if (config.catalog)
      findings.pass('catalog', `Glue answers, and the names in ${config.catalog.glue} are not taken.`);
    await checkStateFolder(config, findings);
    await checkPort(config, findings);
  };
  const [source] = await both(checkPostgres(context, lake, findings), checkSurroundings());
  const next =
    source && lake && findings.areSound('lake')
      ? await findings.attempt('lake', () => preview(store, source.blueprint, lake.progress, source.gap))
      : undefined;
  const needsRebuild = next?.tables.some(({ evolution }) => evolution?.obstacles.length);
  const ok = !needsRebuild && findings.all.every(({ status }) => status !== 'problem');
  return { ok, findings: findings.all, preview: next ?? null };
}
