/** The parts of a checked config that concern scheduled jobs. Times are Unix milliseconds. */
import type { StoreLocation } from '../storage/store.js';

/** Parquet files that another system writes, in Hive's partition folders. */
export interface DatasetConfig {
  readonly name: string;
  readonly location: StoreLocation;
  readonly partitioning: '@hourly' | '@daily' | '@monthly';
  /** The partitions that come before those of time, outermost first. */
  readonly where: readonly (readonly [column: string, value: string])[];
}

export interface JobConfig {
  readonly name: string;
  readonly doc: string | undefined;
  readonly query: string;
  /** A preset or five cron fields, in UTC. */
  readonly schedule: string;
  /** No interval begins before it. */
  readonly start: number;
  /** From the end of an interval. */
  readonly slaMs: number | undefined;
  /** Names of datasets, tables and jobs. */
  readonly waitFor: readonly string[];
  readonly params: Readonly<Record<string, string>>;
  /** The name of a table, or `$` and the parameter that holds it. */
  readonly into: string;
  readonly partitionBy: readonly string[];
  /** Attempts after the first. */
  readonly retries: number;
  readonly retryDelayMs: number;
  /** Of one attempt. */
  readonly timeoutMs: number;
  readonly engine: 'duckdb' | 'spark';
}

export interface SparkConfig {
  /** The path of `spark-submit`, or its name on PATH. */
  readonly submit: string;
  readonly master: string | undefined;
  readonly conf: Readonly<Record<string, string>>;
  /** More of its options, such as `--executor-memory` and `8g`. */
  readonly args: readonly string[];
}

/** The URLs may hold secrets. Each throws if its variables are not set, which only those who send need mind. */
export interface AlertsConfig {
  readonly webhook?: (() => string) | undefined;
  readonly email?: { readonly smtp: () => string; readonly from: string; readonly to: readonly string[] } | undefined;
}
