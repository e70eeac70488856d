import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import type { StoreLocation } from '../storage/store.js';
import type { CatalogConfig, Config } from './config.js';
import type { ConfigDocument } from './document.js';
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

/** Paths are relative to `folder`. */
export function readSettings(document: ConfigDocument, env: Environment, folder: string): Settings {
  const result = settingsSchema(env, folder).safeParse(document.content ?? {});
  if (result.success) return result.data;
  const mistakes = result.error.issues.map(locate);
  // A misspelt key also leaves the right one missing: the spelling is the cause.
  const { path, mistake } = mistakes.find(({ isUnknownKey }) => isUnknownKey) ?? mistakes[0]!;
  throw document.error(path, mistake);
}

function settingsSchema(env: Environment, folder: string): z.ZodType<Settings> {
  // An empty value counts as none, so that `${NAME:-}` can stand for a key's default.
  const field = <Value>(parse: Parse<Value>, ifEmpty: () => Value): z.ZodType<Value> =>
    checked((value) => {
      const text = substitute(scalar(value), env).trim();
      return text ? parse(text) : ifEmpty();
    });
  const required = <Value>(parse: Parse<Value>, example: string): z.ZodType<Value> =>
    field(parse, () => missing(example));
  const defaulted = <Value>(parse: Parse<Value>, text: string): z.ZodType<Value> => field(parse, () => parse(text));
  const optional = <Value>(parse: Parse<Value>): z.ZodType<Value | undefined> => field(parse, () => undefined);
  const path: Parse<string> = (text) => values.localPath(text, folder);
  const columns = z.preprocess(asList, z.array(required(values.hudiName, 'the name of a column')));

  const table = section({
    query: optional((text) => text),
    file: optional(path),
    from: optional(values.sourceTable),
    key: columns,
    partition_by: columns,
    precombine: defaulted(values.hudiName, 'operation_ts'),
    deletes: defaulted(values.oneOf(['apply', 'keep']), 'apply'),
  });
  return section({
    name: required(values.pipelineName, 'a name for the pipeline, such as shop'),
    source: section({
      postgres: checked((value) => scalar(value) || missing('a connection URL, such as ${DATABASE_URL}')),
      publication: optional((text) => text),
      columns: mapOf(required(values.columnType, 'a type, such as DOUBLE')),
    }),
    storage: section({
      url: required((text) => values.storageUrl(text, folder), 's3://bucket/prefix, or a folder such as ./lake'),
      endpoint: optional(values.endpointUrl),
      region: optional(values.regionName),
    }),
    state: defaulted(path, './.lakejoin'),
    checkpoint: defaulted(values.duration('1s', '24h'), '30s'),
    retain: defaulted(values.duration('0s', '3650d'), '24h'),
    memory: defaulted(values.size('256MB', '64TB'), '1GB'),
    http: defaulted(values.httpAddress, '127.0.0.1:9464'),
    catalog: section({
      glue: optional(values.glueDatabase),
      endpoint: optional(values.endpointUrl),
      region: optional(values.regionName),
    }),
    tables: mapOf(table),
  });
}

function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const keys = Object.keys(shape);
  const advise = (issue: z.core.$ZodRawIssue): string =>
    issue.code === 'unrecognized_keys'
      ? `The nearest valid key is ${closest(issue.keys[0]!.toLowerCase(), keys)}. Valid here: ${keys.join(', ')}.`
      : `Indent its keys on the lines below, each as "key: value". Valid here: ${keys.join(', ')}.`;
  const blanks = Object.fromEntries(keys.map((key) => [key, null]));
  const filled = (value: unknown): unknown => (value === null || isMap(value) ? { ...blanks, ...value } : value);
  return z.preprocess(filled, z.strictObject(shape, { error: advise }));
}

function mapOf<Value>(value: z.ZodType<Value>): z.ZodType<Record<string, Value>> {
  const record = z.record(z.string(), value, { error: 'Indent its entries on the lines below, each as "name: …".' });
  return z.preprocess((entries) => entries ?? {}, record);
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
