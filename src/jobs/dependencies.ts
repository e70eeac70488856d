import type { JobConfig } from '../config/jobs-config.js';
import { destinationOf } from './params.js';

/** The job that an entry of `wait_for` names, by its own name or its table's. */
export function jobNamed(jobs: readonly JobConfig[], input: string): JobConfig | undefined {
  return jobs.find((job) => job.name === input || destinationOf(job) === input);
}

/** The jobs that one waits for. */
export function upstreamOf(jobs: readonly JobConfig[], { waitFor }: JobConfig): JobConfig[] {
  return waitFor.flatMap((input) => jobNamed(jobs, input) ?? []);
}

/** Each job comes after those that it waits for. `onCycle` is given a chain whose last job is its first. */
export function inOrderOfNeed(jobs: readonly JobConfig[], onCycle?: (chain: JobConfig[]) => void): JobConfig[] {
  const ordered = new Set<JobConfig>();
  const visit = (job: JobConfig, chain: readonly JobConfig[]): void => {
    if (ordered.has(job)) return;
    if (chain.includes(job)) return onCycle?.([...chain.slice(chain.indexOf(job)), job]);
    for (const other of upstreamOf(jobs, job)) visit(other, [...chain, job]);
    ordered.add(job);
  };
  for (const job of jobs) visit(job, []);
  return [...ordered];
}
