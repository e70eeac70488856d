/** The keys of `lakejoin.yaml`, which docs/configuration.md describes. Values are taken as they are: `${NAME}` is text. */
export interface ConfigObject {
  readonly name: string;
  /** Needed for tables that read Postgres. */
  readonly source?:
    | {
        /** A connection URL. */
        readonly postgres: string | undefined;
        readonly publication?: string | undefined;
        /** DuckDB types by `table.column`. */
        readonly columns?: Readonly<Record<string, string>> | undefined;
      }
    | undefined;
  /** Needed for tables and jobs. */
  readonly storage?:
    | {
        /** `s3://bucket/prefix`, or a folder. */
        readonly url: string;
        readonly endpoint?: string | undefined;
        readonly region?: string | undefined;
      }
    | undefined;
  readonly state?: string | undefined;
  /** A duration, such as `30s`. */
  readonly checkpoint?: string | undefined;
  /** A duration, such as `24h`. */
  readonly retain?: string | undefined;
  /** A size, such as `1GB`. */
  readonly memory?: string | undefined;
  /** `host:port`, a port on loopback, or false. */
  readonly http?: string | number | false | undefined;
  readonly catalog?:
    { readonly glue: string; readonly endpoint?: string | undefined; readonly region?: string | undefined } | undefined;
  readonly tables?: Readonly<Record<string, TableObject>> | undefined;
  readonly kafka?: KafkaObject | undefined;
  readonly topics?: Readonly<Record<string, TopicObject>> | undefined;
  readonly functions?: Readonly<Record<string, FunctionObject>> | undefined;
  readonly streams?: Readonly<Record<string, StreamObject>> | undefined;
  readonly datasets?: Readonly<Record<string, DatasetObject>> | undefined;
  readonly jobs?: Readonly<Record<string, JobObject>> | undefined;
  readonly spark?: SparkObject | undefined;
  readonly alerts?: AlertsObject | undefined;
}

/** With none of `query`, `file` and `from`, it replicates the Postgres table of its own name. */
export interface TableObject {
  readonly query?: string | undefined;
  readonly file?: string | undefined;
  readonly from?: string | undefined;
  readonly key?: string | readonly string[] | undefined;
  readonly partition_by?: string | readonly string[] | undefined;
  readonly precombine?: string | undefined;
  readonly deletes?: 'apply' | 'keep' | undefined;
  /** Makes it read a topic. */
  readonly order_by?: string | undefined;
  readonly dead_letter?: string | undefined;
}

export interface KafkaObject {
  /** Each is `host:port`. */
  readonly brokers: string | readonly string[];
  /** The paths of PEM files, or true. */
  readonly tls?:
    | boolean
    | { readonly ca?: string | undefined; readonly cert?: string | undefined; readonly key?: string | undefined }
    | undefined;
  readonly sasl?:
    | {
        readonly mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512';
        readonly username: string | undefined;
        readonly password: string | undefined;
      }
    | undefined;
}

/** One that is read needs `schema` or `columns`. */
export interface TopicObject {
  readonly topic?: string | undefined;
  readonly start?: 'earliest' | 'latest' | undefined;
  /** The path of a JSON Schema. */
  readonly schema?: string | undefined;
  /** DuckDB types by field. */
  readonly columns?: Readonly<Record<string, string>> | undefined;
}

/** It needs `module` or `command`. */
export interface FunctionObject {
  readonly module?: string | undefined;
  readonly command?: string | readonly string[] | undefined;
  readonly returns: string;
  readonly concurrency?: number | undefined;
  readonly timeout?: string | undefined;
  readonly retries?: number | undefined;
  readonly backoff?: string | undefined;
}

/** It needs `query` or `file`. */
export interface StreamObject {
  readonly query?: string | undefined;
  readonly file?: string | undefined;
  readonly dead_letter?: string | undefined;
  readonly group?: string | undefined;
}

export interface DatasetObject {
  readonly url: string;
  readonly partitioning: '@hourly' | '@daily' | '@monthly';
  /** The partitions that come before those of time, in order. */
  readonly where?: Readonly<Record<string, string | number | boolean>> | undefined;
}

/** It needs `query` or `file`. */
export interface JobObject {
  readonly doc?: string | undefined;
  readonly query?: string | undefined;
  readonly file?: string | undefined;
  /** A preset such as `@daily`, or five cron fields, in UTC. */
  readonly schedule: string;
  /** A day or a time, such as `2026-05-28`. */
  readonly start: string;
  readonly sla?: string | undefined;
  readonly wait_for?: string | readonly string[] | undefined;
  readonly params?: Readonly<Record<string, string | number | boolean>> | undefined;
  readonly into?: string | undefined;
  readonly partition_by?: string | readonly string[] | undefined;
  readonly retries?: number | undefined;
  readonly retry_delay?: string | undefined;
  readonly timeout?: string | undefined;
  readonly engine?: 'duckdb' | 'spark' | undefined;
}

export interface SparkObject {
  readonly submit?: string | undefined;
  readonly master?: string | undefined;
  readonly conf?: Readonly<Record<string, string | number | boolean>> | undefined;
  readonly args?: readonly string[] | undefined;
}

export interface AlertsObject {
  /** A URL. */
  readonly webhook?: string | undefined;
  readonly email?:
    | {
        /** An `smtp://` or `smtps://` URL. */
        readonly smtp: string | undefined;
        readonly from: string;
        readonly to: string | readonly string[];
      }
    | undefined;
}
