import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import type { StoreLocation } from '../storage/store.js';
import type { CatalogConfig, Config } from './config.js';
import type { ConfigDocument } from './document.js';
import * as json from './json-schema.js';
import { Mistake } from './mistake.js';
import * as values from './values.js';
import { type Environment, substitute } from './variables.js';

/** The file's keys, each checked by itself. */
export interface Settings {
  readonly name: string;
  /** `postgres` is as written, with its variables. */
  readonly source: {
    readonly postgres: string;
    readonly publication?: string;
    readonly columns: Record<string, string>;
  };
  readonly storage: { readonly url: StoreLocation; readonly endpoint?: string; readonly region?: string };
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
}

type Parse<Value> = (text: string) => Value;

/** A key as the loader reads it, and as an editor is told of it. */
interface Key<Value> {
  readonly reader: z.ZodType<Value>;
  readonly schema: json.JsonSchema;
  readonly isRequired: boolean;
}

/** Paths are relative to `folder`. */
export function readSettings(document: ConfigDocument, env: Environment, folder: string): Settings {
  const result = settingsKeys(env, folder).reader.safeParse(document.content ?? {});
  if (result.success) return result.data;
  const mistakes = result.error.issues.map(locate);
  // A misspelt key also leaves the right one missing: the spelling is the cause.
  const { path, mistake } = mistakes.find(({ isUnknownKey }) => isUnknownKey) ?? mistakes[0]!;
  throw document.error(path, mistake);
}

/** The content of lakejoin.schema.json. */
export function configJsonSchema(): json.JsonSchema {
  return { $schema: 'http://json-schema.org/draft-07/schema#', title: 'lakejoin.yaml', ...settingsKeys({}, '').schema };
}

function settingsKeys(env: Environment, folder: string): Key<Settings> {
  // An empty value counts as none, so that `${NAME:-}` can stand for a key's default.
  const field = <Value>(parse: Parse<Value>, ifEmpty: () => Value): z.ZodType<Value> =>
    checked((value) => {
      const text = substitute(scalar(value), env).trim();
      return text ? parse(text) : ifEmpty();
    });
  const required = <Value>(parse: Parse<Value>, example: string, hint: json.Hint): Key<Value> =>
    leaf(
      field(parse, () => missing(example)),
      hint,
      true,
    );
  const defaulted = <Value>(parse: Parse<Value>, text: string, hint: json.Hint): Key<Value> =>
    leaf(
      field(parse, () => parse(text)),
      hint,
      false,
      text,
    );
  const optional = <Value>(parse: Parse<Value>, description: string): Key<Value | undefined> =>
    leaf(
      field(parse, () => undefined),
      { description },
      false,
    );
  const path: Parse<string> = (text) => values.localPath(text, folder);
  const column = required(values.hudiName, 'the name of a column', {
    description: 'A column.',
    pattern: json.NAME_PATTERN,
  });

  const table = section('A lake table. Without a query, it replicates a Postgres table.', {
    query: optional((text) => text, "One SELECT over the Postgres tables, in DuckDB's dialect."),
    file: optional(path, 'Instead of query: the path of a file that holds it.'),
    from: optional(values.sourceTable, 'Instead of query: the Postgres table to replicate, as table or schema.table.'),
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
  });
  const postgres = checked((value) => scalar(value) || missing('a connection URL, such as ${DATABASE_URL}'));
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
      postgres: leaf(
        postgres,
        {
          description: 'A connection URL as libpq reads it. What it leaves out comes from the PG* variables.',
          pattern: 'postgres(ql)?://.*',
          examples: ['${DATABASE_URL}'],
        },
        true,
      ),
      publication: optional(
        values.publicationName,
        'A publication that someone else keeps. With it, the role needs only REPLICATION and SELECT.',
      ),
      columns: mapOf(
        'Types that replace the default mapping, by table.column.',
        '[^.]+(\\.[^.]+){1,2}',
        columnType,
        false,
      ),
    }),
    storage: section('Where the tables go.', {
      url: required((text) => values.storageUrl(text, folder), 's3://bucket/prefix, or a folder such as ./lake', {
        description: 's3://bucket/prefix, or a folder. A table lives at <url>/<table>.',
        examples: ['s3://bucket/prefix', './lake'],
      }),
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
    tables: mapOf('The lake tables, by name.', json.NAME_PATTERN, table, true),
  });
}

function leaf<Value>(reader: z.ZodType<Value>, hint: json.Hint, isRequired: boolean, fallback?: string): Key<Value> {
  return { reader, schema: json.scalarSchema(hint, isRequired, fallback), isRequired };
}

function section<Values>(description: string, shape: { [Name in keyof Values]: Key<Values[Name]> }): Key<Values> {
  const entries = Object.entries<Key<unknown>>(shape);
  const each = <Part>(part: (key: Key<unknown>) => Part): Record<string, Part> =>
    Object.fromEntries(entries.map(([name, key]) => [name, part(key)]));
  const keys = Object.keys(shape);
  const required = entries.flatMap(([name, { isRequired }]) => (isRequired ? name : []));
  const advise = (issue: z.core.$ZodRawIssue): string =>
    issue.code === 'unrecognized_keys'
      ? `The nearest valid key is ${closest(issue.keys[0]!.toLowerCase(), keys)}. Valid here: ${keys.join(', ')}.`
      : `Indent its keys on the lines below, each as "key: value". Valid here: ${keys.join(', ')}.`;
  const filled = (value: unknown): unknown =>
    value === null || isMap(value) ? { ...each(() => null), ...value } : value;
  const strict = z.strictObject(
    each(({ reader }) => reader),
    { error: advise },
  );
  return {
    reader: z.preprocess(filled, strict) as z.ZodType<Values>,
    schema: json.sectionSchema(
      description,
      each(({ schema }) => schema),
      required,
    ),
    isRequired: required.length > 0,
  };
}

/** The loader checks the names, and that a map which is required has entries, once it has read every key. */
function mapOf<Value>(
  description: string,
  names: string,
  value: Key<Value>,
  isRequired: boolean,
): Key<Record<string, Value>> {
  const record = z.record(z.string(), value.reader, {
    error: 'Indent its entries on the lines below, each as "name: …".',
  });
  const reader = z.preprocess((entries) => entries ?? {}, record);
  return { reader, schema: json.mapSchema(description, names, value.schema, isRequired), isRequired };
}

/** One value counts as a list of one. */
function listOf<Value>(description: string, item: Key<Value>): Key<Value[]> {
  const reader = z.preprocess(asList, z.array(item.reader));
  return { reader, schema: json.listSchema(description, item.schema), isRequired: false };
}

function checked<Value>(parse: (value: unknown) => Value): z.ZodType<Value> {
  return z.unknown().transform((value, context) => {
    try {
      return parse(value);
    } catch (mistake) {
      if (!(mistake instanceof Mistake)) throw mistake;
      context.addIssue({ code: 'custom', params: { mistake } });
      return z.NEVER;
    }
  });
}

function locate(issue: z.core.$ZodIssue): { path: PropertyKey[]; mistake: Mistake; isUnknownKey?: boolean } {
  const { path, message } = issue;
  if (issue.code === 'custom') return { path, mistake: issue.params!.mistake as Mistake };
  if (issue.code !== 'unrecognized_keys') return { path, mistake: new Mistake('must be a map', message) };
  return { path: [...path, issue.keys[0]!], mistake: new Mistake('is not a known key', message), isUnknownKey: true };
}

function scalar(value: unknown): string {
  if (value === null || typeof value === 'string') return value ?? '';
  throw new Mistake('must be one value, not a list or a map', 'Put it in quotes if it holds ": " or brackets.');
}

function missing(example: string): never {
  throw new Mistake('is missing', `Set it to ${example}.`);
}

function isMap(value: unknown): value is object {
  return typeof value === 'object' && !Array.isArray(value);
}

function asList(value: unknown): unknown {
  return Array.isArray(value) ? value : value === null ? [] : [value];
}
