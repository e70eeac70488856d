import type { StoreLocation } from '../storage/store.js';
import type { DatasetConfig, JobConfig } from './jobs-config.js';
import * as json from './json-schema.js';
import { type Key, type KeyMakers, listOf, mapOf, secret, section, type Shape, toggle } from './keys.js';
import * as values from './values.js';

export interface JobsSettings {
  readonly datasets: Record<string, DatasetSettings>;
  readonly jobs: Record<string, JobSettings>;
  readonly spark: { readonly submit: string; readonly master?: string; conf: Record<string, string>; args: string[] };
  /** The URLs are as written, with their variables. */
  readonly alerts: { readonly webhook?: string; readonly email?: { smtp?: string; from: string; to: string[] } };
}

export interface DatasetSettings {
  readonly url: StoreLocation;
  readonly partitioning: DatasetConfig['partitioning'];
  readonly where: Record<string, string>;
}

export interface JobSettings {
  readonly doc?: string;
  readonly query?: string;
  readonly file?: string;
  readonly schedule: string;
  readonly start: number;
  readonly sla?: number;
  readonly wait_for: string[];
  readonly params: Record<string, string>;
  readonly into?: string;
  readonly partition_by: string[];
  readonly retries: number;
  readonly retry_delay: number;
  readonly timeout: number;
  readonly engine: JobConfig['engine'];
}

const PARTITIONINGS = ['@hourly', '@daily', '@monthly'] as const;

export function jobsKeys(makers: KeyMakers, column: Key<string>, folder: string): Shape<JobsSettings> {
  const { required, defaulted, optional, path } = makers;
  const text = (description: string): Key<string> => required(String, 'a value', { description });
  const address = (description: string): Key<string> => required(values.mailAddress, 'an address', { description });
  const dataset = section("Parquet files that another system writes, in Hive's partition folders.", {
    url: required((url) => values.storageUrl(url, folder), 's3://bucket/prefix, or a folder', {
      description: 's3://bucket/prefix on the endpoint of storage, or a folder.',
    }),
    partitioning: required(values.oneOf(PARTITIONINGS), `one of ${PARTITIONINGS.join(', ')}, in quotes`, {
      description: 'The span of one partition.',
      examples: PARTITIONINGS,
    }),
    where: mapOf('The partitions that come before those of time, in order.', json.NAME_PATTERN, text('Its value.')),
  });
  const job = section('A query that replaces a partition for each interval.', {
    doc: optional(String, 'What it is for. The status page shows it.'),
    query: optional(String, 'One SELECT over tables and datasets.'),
    file: optional(path, 'Instead of query: the path of a file that holds it.'),
    schedule: required(String, '"@daily", or five cron fields', {
      description: 'A preset, or five cron fields, in UTC.',
      examples: ['@hourly', '@daily', '@weekly', '@monthly', '0 */6 * * *'],
    }),
    start: required(values.utcTime, 'the first day, such as 2026-05-28', {
      description: 'The day or the time, in UTC, from which intervals are run.',
    }),
    sla: optional(values.duration('1s', '366d'), 'How long after its end an interval must be done, or it alerts.'),
    wait_for: listOf('The datasets, tables and jobs that must be complete for the interval.', text('A name.')),
    params: mapOf('What $name stands for in the query and in into.', json.NAME_PATTERN, text('Its value.')),
    into: optional(String, 'The table that it writes, or the $parameter that names it. By default its own name.'),
    partition_by: listOf('The output columns that partition the table.', column),
    retries: defaulted(values.wholeNumber(0, 100), '3', { description: 'How often a failed run is tried again.' }),
    retry_delay: defaulted(values.duration('0s', '24h'), '1m', {
      description: 'The wait before the first retry. It doubles with each.',
      pattern: json.DURATION_PATTERN,
    }),
    timeout: defaulted(values.duration('1s', '7d'), '6h', {
      description: 'How long one attempt may take.',
      pattern: json.DURATION_PATTERN,
    }),
    engine: defaulted(values.oneOf(['duckdb', 'spark']), 'duckdb', {
      description: 'What runs the query, and so its dialect.',
      examples: ['duckdb', 'spark'],
    }),
  });
  return {
    datasets: mapOf('The inputs of jobs that are not lake tables, by their names in SQL.', json.NAME_PATTERN, dataset),
    jobs: mapOf('Scheduled queries, by name.', json.NAME_PATTERN, job),
    spark: section('How jobs with engine: spark are submitted.', {
      submit: defaulted((name) => (name.includes('/') ? path(name) : name), 'spark-submit', {
        description: 'The path of spark-submit, or its name on PATH.',
      }),
      master: optional(String, "Spark's master URL. By default that of Spark's own configuration."),
      conf: mapOf("Spark's settings, by name.", '.+', text('Its value.')),
      args: listOf('More options of spark-submit, such as [--executor-memory, 8g].', text('One word.')),
    }),
    alerts: section('Who hears of a failed or late job.', {
      webhook: secret({ description: 'A URL to which JSON is posted.', examples: ['${ALERT_WEBHOOK}'] }),
      email: toggle(
        section('Mail.', {
          smtp: secret({ description: 'smtp:// or smtps://, with user and password.', examples: ['${SMTP_URL}'] }),
          from: address("The sender's address."),
          to: listOf('The recipients.', address('An address.')),
        }),
      ),
    }),
  };
}
