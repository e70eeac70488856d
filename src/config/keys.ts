/** The parts from which the config's keys are declared, each once for the loader and for editors. */
import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import type { ConfigDocument } from './document.js';
import * as json from './json-schema.js';
import { Mistake } from './mistake.js';
import { localPath } from './values.js';
import { type Environment, substitute } from './variables.js';

type Parse<Value> = (text: string) => Value;

/** A key as the loader reads it, and as an editor is told of it. */
export interface Key<Value> {
  readonly reader: z.ZodType<Value>;
  readonly schema: json.JsonSchema;
  readonly isRequired: boolean;
}

export type Shape<Values> = { [Name in keyof Values]: Key<Values[Name]> };

/** These make keys that hold one value, in which variables are replaced. */
export interface KeyMakers {
  readonly required: <Value>(parse: Parse<Value>, example: string, hint: json.Hint) => Key<Value>;
  readonly defaulted: <Value>(parse: Parse<Value>, text: string, hint: json.Hint) => Key<Value>;
  readonly optional: <Value>(parse: Parse<Value>, description: string) => Key<Value | undefined>;
  readonly path: Parse<string>;
}

export function readKeys<Values>(document: ConfigDocument, { reader }: Key<Values>): Values {
  const result = reader.safeParse(document.content ?? {});
  if (result.success) return result.data;
  const mistakes = result.error.issues.map(locate);
  // A misspelt key also leaves the right one missing: the spelling is the cause.
  const { path, mistake } = mistakes.find(({ isUnknownKey }) => isUnknownKey) ?? mistakes[0]!;
  throw document.error(path, mistake);
}

export function keyMakers(env: Environment, folder: string): KeyMakers {
  // An empty value counts as none, so that `${NAME:-}` can stand for a key's default.
  const field = <Value>(parse: Parse<Value>, ifEmpty: () => Value): z.ZodType<Value> =>
    checked((value) => {
      const text = substitute(scalar(value), env).trim();
      return text ? parse(text) : ifEmpty();
    });
  return {
    required: (parse, example, hint) =>
      leaf(
        field(parse, () => missing(example)),
        hint,
        true,
      ),
    defaulted: (parse, text, hint) =>
      leaf(
        field(parse, () => parse(text)),
        hint,
        false,
        text,
      ),
    optional: (parse, description) =>
      leaf(
        field(parse, () => undefined),
        { description },
        false,
      ),
    path: (text) => localPath(text, folder),
  };
}

/** It is kept as written, with its variables, which only the commands that use it need. */
export function secret(hint: json.Hint): Key<string | undefined> {
  return leaf(
    checked((value) => scalar(value) || undefined),
    hint,
    false,
  );
}

function leaf<Value>(reader: z.ZodType<Value>, hint: json.Hint, isRequired: boolean, fallback?: string): Key<Value> {
  return { reader, schema: json.scalarSchema(hint, isRequired, fallback), isRequired };
}

export function section<Values>(description: string, shape: Shape<Values>): Key<Values> {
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

/** A section that is absent unless it is given. `true` stands for one with no keys, and `false` for none. */
export function toggle<Values>({ reader, schema }: Key<Values>): Key<Values | undefined> {
  const unfold = (value: unknown): unknown => {
    const word = typeof value === 'string' ? value.toLowerCase() : undefined;
    return value === null || word === 'false' ? undefined : word === 'true' ? {} : value;
  };
  return {
    reader: z.preprocess(unfold, reader.optional()),
    schema: { ...schema, type: ['object', 'boolean', 'null'] },
    isRequired: false,
  };
}

/** The loader checks the names, once it has read every key. */
export function mapOf<Value>(description: string, names: string, value: Key<Value>): Key<Record<string, Value>> {
  const record = z.record(z.string(), value.reader, {
    error: 'Indent its entries on the lines below, each as "name: …".',
  });
  const reader = z.preprocess((entries) => entries ?? {}, record);
  return { reader, schema: json.mapSchema(description, names, value.schema), isRequired: false };
}

/** One value counts as a list of one. */
export function listOf<Value>(description: string, item: Key<Value>): Key<Value[]> {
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

export function missing(example: string): never {
  throw new Mistake('is missing', `Set it to ${example}.`);
}

function isMap(value: unknown): value is object {
  return typeof value === 'object' && !Array.isArray(value);
}

function asList(value: unknown): unknown {
  return Array.isArray(value) ? value : value === null ? [] : [value];
}
