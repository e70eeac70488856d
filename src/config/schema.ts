import type { StoreLocation } from '../storage/store.js';
import type { CatalogConfig, Config } from './config.js';
import type { ConfigDocument } from './document.js';
import { jobsKeys, type JobsSettings } from './jobs-schema.js';
import * as json from './json-schema.js';
import { kafkaKeys, type KafkaSettings } from './kafka-schema.js';
import { type Key, keyMakers, listOf, mapOf, readKeys, secret, section } from './keys.js';
import * as values from './values.js';
import type { Environment } from './variables.js';

/** The file's keys, each checked by itself. */
export interface Settings extends KafkaSettings, JobsSettings {
  readonly name: string;
  /** `postgres` is as written, with its variables. */
  readonly source: {
    readonly postgres?: string;
    readonly publication?: string;
    readonly columns: Record<string, string>;
  };
  readonly storage: { readonly url?: StoreLocation; readonly endpoint?: string; readonly region?: string };
  readonly state: string;
  readonly checkpoint: number;
  readonly retain: number;
  readonly memory: number;
  readonly http: Config['http'];
  readonly catalog: Partial<CatalogConfig>;
  readonly tables: Record<string, TableSettings>;
}

export interface TableSettings {
  readonly query?: string;
  readonly file?: string;
  readonly from?: string;
  readonly key: string[];
  readonly partition_by: string[];
  readonly precombine: string;
  readonly deletes: 'apply' | 'keep';
  readonly order_by?: string;
  readonly dead_letter?: string;
}

/** Paths are relative to `folder`. */
export function readSettings(document: ConfigDocument, env: Environment, folder: string): Settings {
  return readKeys(document, settingsKeys(env, folder));
}

/** The content of lakejoin.schema.json. */
export function configJsonSchema(): json.JsonSchema {
  const holding = (key: string): json.JsonSchema => ({ type: 'object', required: [key] });
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'lakejoin.yaml',
    ...settingsKeys({}, '').schema,
    if: { anyOf: [{ required: ['kafka'] }, { required: ['jobs'] }] },
    else: {
      required: ['source', 'storage', 'tables'],
      properties: {
        source: holding('postgres'),
        storage: holding('url'),
        tables: { type: 'object', minProperties: 1 },
      },
    },
  };
}

function settingsKeys(env: Environment, folder: string): Key<Settings> {
  const makers = keyMakers(env, folder);
  const { required, defaulted, optional, path } = makers;
  const column = required(values.hudiName, 'the name of a column', {
    description: 'A column.',
    pattern: json.NAME_PATTERN,
  });

  const table = section('A lake table. Without a query, it replicates a Postgres table.', {
    query: optional((text) => text, "One SELECT over the Postgres tables or a topic, in DuckDB's dialect."),
    file: optional(path, 'Instead of query: the path of a file that holds it.'),
    from: optional(
      values.sourceTable,
      'Instead of query: the topic, or the Postgres table as table or schema.table, to replicate.',
    ),
    key: listOf('The output columns that identify a row. Required with a query.', column),
    partition_by: listOf('The output columns that partition the table.', column),
    precombine: defaulted(values.hudiName, 'operation_ts', {
      description: 'The name of the ordering column that lakejoin adds.',
      pattern: json.NAME_PATTERN,
    }),
    deletes: defaulted(values.oneOf(['apply', 'keep']), 'apply', {
      description: 'With keep, a row that leaves the result stays in the table, with the time in _deleted_at.',
      pattern: '[aA][pP][pP][lL][yY]|[kK][eE][eE][pP]',
      examples: ['apply', 'keep'],
    }),
    order_by: optional(
      values.hudiName,
      'Makes it read a topic. Of two rows with one key, the higher in this column wins.',
    ),
    dead_letter: optional(values.kafkaName, 'With order_by: the topic for messages that cannot be processed.'),
  });
  const columnType = required(values.columnType, 'a type, such as DOUBLE', {
    description: 'A DuckDB type.',
    examples: ['DOUBLE', 'VARCHAR', 'DECIMAL(38,12)'],
  });
  return section('A pipeline that keeps Hudi tables equal to queries over Postgres.', {
    name: required(values.pipelineName, 'a name for the pipeline, such as shop', {
      description: "The pipeline's name. Its replication slot is lakejoin_<name>.",
      pattern: `[a-z0-9_]{1,${values.LONGEST_PIPELINE_NAME}}`,
    }),
    source: section('The Postgres database.', {
      postgres: secret({
        description: 'A connection URL as libpq reads it. What it leaves out comes from the PG* variables.',
        pattern: 'postgres(ql)?://.*',
        examples: ['${DATABASE_URL}'],
      }),
      publication: optional(
        values.publicationName,
        'A publication that someone else keeps. With it, the role needs only REPLICATION and SELECT.',
      ),
      columns: mapOf('Types that replace the default mapping, by table.column.', '[^.]+(\\.[^.]+){1,2}', columnType),
    }),
    storage: section('Where the tables go.', {
      url: optional(
        (text) => values.storageUrl(text, folder),
        's3://bucket/prefix, or a folder such as ./lake. A table lives at <url>/<table>.',
      ),
      endpoint: optional(values.endpointUrl, 'The HTTP address of a store other than Amazon S3.'),
      region: optional(values.regionName, "The bucket's region."),
    }),
    state: defaulted(path, './.lakejoin', { description: 'The folder of the local state, which is a cache.' }),
    checkpoint: defaulted(values.duration('1s', '24h'), '30s', {
      description: 'The time between commits, from 1s to 24h.',
      pattern: json.DURATION_PATTERN,
    }),
    retain: defaulted(values.duration('0s', '3650d'), '24h', {
      description: 'How long replaced files are kept, and so how far back `query --as-of` reaches.',
      pattern: json.DURATION_PATTERN,
    }),
    memory: defaulted(values.size('256MB', '64TB'), '1GB', {
      description: 'The budget of the whole process, from 256MB up. Larger work spills to disk.',
      pattern: json.SIZE_PATTERN,
    }),
    http: defaulted(values.httpAddress, '127.0.0.1:9464', {
      description: 'Where the status page, /metrics, /healthz and /readyz are served: host:port, a port, or false.',
    }),
    catalog: section('A catalog in which to register the tables.', {
      glue: optional(values.glueDatabase, 'The name of a database in AWS Glue.'),
      endpoint: optional(values.endpointUrl, "The HTTP address of Glue, if not Amazon's."),
      region: optional(values.regionName, "Glue's region. By default that of the storage."),
    }),
    tables: mapOf('The lake tables, by name.', json.NAME_PATTERN, table),
    ...kafkaKeys(makers),
    ...jobsKeys(makers, column, folder),
  });
}
