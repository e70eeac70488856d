import type { Config } from '../../config/config.js';
import type { DatasetConfig, JobConfig } from '../../config/jobs-config.js';
import { LakejoinError } from '../../errors.js';
import { destinationOf } from '../params.js';

/** Something that can be waited for. */
export type Input =
  | { readonly kind: 'dataset'; readonly dataset: DatasetConfig }
  | { readonly kind: 'table' | 'topic table'; readonly name: string }
  | { readonly kind: 'job'; readonly job: JobConfig };

/** A job goes by its own name, and by that of its table. */
export function resolveInput({ datasets, tables, topicTables, jobs }: Config, name: string): Input {
  const inputs = new Map<string, Input>([
    ...jobs.map((job) => [destinationOf(job), { kind: 'job', job }] as const),
    ...jobs.map((job) => [job.name, { kind: 'job', job }] as const),
    ...topicTables.map((table) => [table.name, { kind: 'topic table', name }] as const),
    ...tables.map((table) => [table.name, { kind: 'table', name }] as const),
    ...datasets.map((dataset) => [dataset.name, { kind: 'dataset', dataset }] as const),
  ]);
  const input = inputs.get(name);
  if (input) return input;
  const remedy = inputs.size > 0 ? `Choose among ${[...inputs.keys()].sort().join(', ')}.` : 'Add it to the config.';
  throw new LakejoinError('config', `The config has no dataset, table or job named ${name}.`, remedy);
}
