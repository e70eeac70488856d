import type { StoreLocation } from '../storage/store.js';
import type { Config } from './config.js';
import type { ConfigDocument, KeyPath } from './document.js';
import { entriesOf, queryOf, refuseRepeats } from './entries.js';
import type { AlertsConfig, JobConfig } from './jobs-config.js';
import type { JobSettings } from './jobs-schema.js';
import { missing } from './keys.js';
import type { Settings } from './schema.js';
import { hudiName, sqlName, urlOf } from './values.js';
import { type Environment, substitute } from './variables.js';

export async function jobPartsOf(
  document: ConfigDocument,
  settings: Settings,
  env: Environment,
): Promise<Pick<Config, 'datasets' | 'jobs' | 'spark' | 'alerts'>> {
  const { endpoint, region } = settings.storage;
  const located = (url: StoreLocation): StoreLocation => (url.kind === 's3' ? { ...url, endpoint, region } : url);
  const datasets = entriesOf(document, 'datasets', settings.datasets, sqlName).map(([name, dataset, path]) => {
    for (const column of Object.keys(dataset.where)) document.at([...path, 'where', column], () => sqlName(column));
    const { url, partitioning, where } = dataset;
    return { name, location: located(url), partitioning, where: Object.entries(where) };
  });
  const jobs: JobConfig[] = [];
  for (const entry of entriesOf(document, 'jobs', settings.jobs, hudiName)) jobs.push(await jobOf(document, ...entry));
  const spark = { ...settings.spark, master: settings.spark.master };
  return { datasets, jobs, spark, alerts: alertsOf(document, settings, env) };
}

async function jobOf(document: ConfigDocument, name: string, job: JobSettings, path: KeyPath): Promise<JobConfig> {
  const { doc, schedule, start, params, into = name, retries, engine } = job;
  refuseRepeats(document, job.partition_by, (index) => [...path, 'partition_by', index]);
  return {
    ...{ name, doc, schedule, start, params, into, retries, engine },
    query: await queryOf(document, path, job),
    slaMs: job.sla,
    waitFor: job.wait_for,
    partitionBy: job.partition_by,
    retryDelayMs: job.retry_delay,
    timeoutMs: job.timeout,
  };
}

function alertsOf(document: ConfigDocument, { alerts: { webhook, email } }: Settings, env: Environment): AlertsConfig {
  const lazily = (path: KeyPath, written: string, schemes: readonly string[]) => (): string =>
    document.at(['alerts', ...path], () => urlOf(schemes, substitute(written, env).trim()));
  if (email && !email.smtp) document.at(['alerts', 'email', 'smtp'], () => missing('a URL such as ${SMTP_URL}'));
  if (email?.to.length === 0) document.at(['alerts', 'email', 'to'], () => missing('one address or more'));
  return {
    webhook: webhook ? lazily(['webhook'], webhook, ['https', 'http']) : undefined,
    email: email && { ...email, smtp: lazily(['email', 'smtp'], email.smtp!, ['smtps', 'smtp']) },
  };
}
