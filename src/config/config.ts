import type { StoreLocation } from '../storage/store.js';
import type { AlertsConfig, DatasetConfig, JobConfig, SparkConfig } from './jobs-config.js';
import type { FunctionConfig, KafkaConfig, StreamConfig, TopicConfig, TopicTableConfig } from './kafka-config.js';

/** A checked `lakejoin.yaml`: defaults filled in, paths absolute, SQL files read. */
export interface Config {
  readonly name: string;
  readonly source: SourceConfig;
  /** Present if there are tables or jobs. */
  readonly storage?: StoreLocation | undefined;
  readonly stateFolder: string;
  readonly checkpointMs: number;
  /** How long replaced files are kept. */
  readonly retainMs: number;
  readonly memoryBytes: number;
  readonly http: Address | false;
  readonly catalog?: CatalogConfig | undefined;
  /** The tables that read Postgres. */
  readonly tables: readonly TableConfig[];
  /** Present if there are topics. */
  readonly kafka?: KafkaConfig | undefined;
  readonly topics: readonly TopicConfig[];
  readonly functions: readonly FunctionConfig[];
  readonly streams: readonly StreamConfig[];
  readonly topicTables: readonly TopicTableConfig[];
  readonly datasets: readonly DatasetConfig[];
  readonly jobs: readonly JobConfig[];
  readonly spark: SparkConfig;
  readonly alerts: AlertsConfig;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface CatalogConfig {
  /** The name of a database in AWS Glue. */
  readonly glue: string;
  readonly endpoint?: string | undefined;
  readonly region?: string | undefined;
}

export interface SourceConfig {
  /** Gives a connection URL, which may hold a password. Throws if it is not set, which only its users need mind. */
  readonly postgres: () => string;
  /** A publication that someone else made and keeps. */
  readonly publication?: string | undefined;
  /** DuckDB types that replace the default mapping, by `table.column` or `schema.table.column`. */
  readonly columns: Readonly<Record<string, string>>;
}

export interface TableConfig {
  readonly name: string;
  readonly query: string;
  /** The Postgres table that it replicates, if it has no query of its own. `query` then selects all of that. */
  readonly from?: string;
  /** Empty only beside `from`, for the Postgres table's own key. */
  readonly key: readonly string[];
  readonly partitionBy: readonly string[];
  readonly precombine: string;
  /** A row that leaves the query's result stays in the table, with the time in `_deleted_at`. */
  readonly keepsDeleted?: boolean;
}
