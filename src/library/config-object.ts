/** The keys of `lakejoin.yaml`, which docs/configuration.md describes. Values are taken as they are: `${NAME}` is text. */
export interface ConfigObject {
  readonly name: string;
  readonly source: {
    /** A connection URL. */
    readonly postgres: string | undefined;
    readonly publication?: string | undefined;
    /** DuckDB types by `table.column`. */
    readonly columns?: Readonly<Record<string, string>> | undefined;
  };
  readonly storage: {
    /** `s3://bucket/prefix`, or a folder. */
    readonly url: string;
    readonly endpoint?: string | undefined;
    readonly region?: string | undefined;
  };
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
  readonly tables: Readonly<Record<string, TableObject>>;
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
}
