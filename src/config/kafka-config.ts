/** The parts of a checked config that concern Kafka. Paths are absolute. */
export interface KafkaConfig {
  readonly brokers: readonly { readonly host: string; readonly port: number }[];
  /** Paths of PEM files. Without `ca`, Node's own roots are trusted. */
  readonly tls?: { readonly ca?: string; readonly cert?: string; readonly key?: string } | undefined;
  readonly sasl?: SaslConfig | undefined;
}

export interface SaslConfig {
  readonly mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512';
  /** Throws if a variable is not set, which only those who connect need mind. */
  readonly credentials: () => { readonly username: string; readonly password: string };
}

export interface TopicConfig {
  /** Its name in SQL. */
  readonly name: string;
  /** Its name in Kafka. */
  readonly topic: string;
  /** Where a reader begins that has no offsets yet. */
  readonly start: 'earliest' | 'latest';
  /** The path of a JSON Schema. A topic that is read has this or `columns`. */
  readonly schema?: string | undefined;
  /** DuckDB types by column, as the user wrote them. */
  readonly columns?: Readonly<Record<string, string>> | undefined;
}

export interface FunctionConfig {
  readonly name: string;
  /** `folder` is the config's, in which a command runs. */
  readonly program: { readonly module: string } | { readonly command: readonly string[]; readonly folder: string };
  /** A DuckDB type, or the path of a topic's column, such as `page_change.revision.content_slots`. */
  readonly returns: string;
  /** For all the callers in one process together. */
  readonly concurrency: number;
  /** Of one attempt. */
  readonly timeoutMs: number;
  /** Attempts after the first. */
  readonly retries: number;
  /** The wait before the first retry. It doubles with each. */
  readonly backoffMs: number;
}

export interface StreamConfig {
  readonly name: string;
  readonly query: string;
  /** The names in Kafka of the topics that it writes, and of its consumer group. */
  readonly into: string;
  readonly deadLetter?: string | undefined;
  readonly group: string;
}

export interface TopicTableConfig {
  readonly name: string;
  readonly query: string;
  readonly key: readonly string[];
  readonly partitionBy: readonly string[];
  readonly precombine: string;
  /** The output column whose highest value wins. */
  readonly orderBy: string;
  /** The name in Kafka. */
  readonly deadLetter?: string | undefined;
}
