import { unescape } from 'node:querystring';
import { parse as parseYaml } from 'yaml';
import { Mistake } from '../../config/mistake.js';
import { messageOf } from '../../errors.js';
import { oneLine } from '../../text.js';
import {
  ANY_JSON,
  BOOLEAN,
  DOUBLE,
  integerOf,
  listOf,
  mapOf,
  MAX_TYPE_DEPTH,
  type Shape,
  structOf,
  type StructShape,
  TEXT,
  unionOf,
} from './shape.js';

const MAX_VISITS = 50_000;
const MAX_REFERENCES = 100;
const TYPES = ['string', 'integer', 'number', 'boolean', 'array', 'object', 'null'];

type Keywords = ReadonlyMap<unknown, unknown>;

/** A schema at its place in the file, with the schemas through which it was reached. */
interface Place<Schema = unknown> {
  readonly schema: Schema;
  readonly pointer: string;
  readonly above: readonly unknown[];
}

/** The columns that a JSON Schema declares. It reads types alone: `required`, `pattern` and the like do not count. */
export function readJsonSchema(text: string): StructShape {
  const root = parse(text);
  const shape = new SchemaReader(root).shapeOf([{ schema: root, pointer: '#', above: [] }], 0);
  if (shape.kind === 'struct') return shape;
  throw new Mistake('does not describe an object with properties', 'Give it `type: object` and `properties`.');
}

function parse(text: string): unknown {
  try {
    // Maps keep the order of names such as "1", and take `__proto__` as any other.
    return parseYaml(text, { mapAsMap: true, stringKeys: true, intAsBigInt: true, merge: true, logLevel: 'error' });
  } catch (error) {
    const problem = oneLine(messageOf(error).split('\n')[0]!.replace(/:$/, ''));
    throw new Mistake(`is neither JSON nor YAML (${problem})`, 'Correct the file.');
  }
}

class SchemaReader {
  #visits = 0;

  constructor(readonly root: unknown) {}

  /** The type of the values that satisfy all the schemas. */
  shapeOf(places: readonly Place[], depth: number): Shape {
    const parts = places.flatMap((place) => this.#partsOf(place, 0));
    const choices = parts.flatMap((part) => this.#choicesOf(part));
    const type = typeOf(parts) ?? (choices.length > 0 ? commonType(choices) : impliedType(parts));
    if (type === 'string') return TEXT;
    if (type === 'boolean') return BOOLEAN;
    if (type === 'number') return DOUBLE;
    if (type === 'integer') return integerWithin(parts);
    if (type !== 'array' && type !== 'object') return ANY_JSON;
    if (depth >= MAX_TYPE_DEPTH) {
      throw mistake(parts[0]!, `is nested more than ${MAX_TYPE_DEPTH} deep`, 'Leave the inner part without a type.');
    }
    return type === 'array' ? this.#listOf(parts, depth) : this.#objectOf(parts, choices, depth);
  }

  /** A schema and those that it includes. One that contains itself adds nothing there, so that part stays JSON. */
  #partsOf(place: Place, references: number): Place<Keywords>[] {
    const { schema, pointer, above } = place;
    if (++this.#visits > MAX_VISITS || references > MAX_REFERENCES) {
      throw new Mistake('is too large once its references are followed', 'Leave some parts without a type.');
    }
    if (typeof schema === 'boolean' || above.includes(schema)) return [];
    if (!(schema instanceof Map))
      throw mistake(place, 'is not a schema', 'Write an object such as {"type": "string"}.');
    const own: Place<Keywords> = { schema, pointer, above: [...above, schema] };
    const choices = this.#choicesIn(own);
    const included = [
      ...(schema.has('$ref') ? [this.#follow(own)] : []),
      ...listIn(own, 'allOf'),
      ...(choices.length === 1 ? choices : []),
    ];
    return [...included.flatMap((other) => this.#partsOf(other, references + 1)), own];
  }

  /** The alternatives other than null. */
  #choicesIn(part: Place<Keywords>): Place[] {
    return [...listIn(part, 'anyOf'), ...listIn(part, 'oneOf')].filter(
      ({ schema }) => !(schema instanceof Map && typesOf({ ...part, schema })?.length === 0),
    );
  }

  #choicesOf(part: Place<Keywords>): Place<Keywords>[][] {
    const choices = this.#choicesIn(part);
    return choices.length > 1 ? choices.map((choice) => this.#partsOf(choice, 0)) : [];
  }

  #follow(part: Place<Keywords>): Place {
    const pointer = part.schema.get('$ref');
    if (typeof pointer !== 'string' || !/^#(\/|$)/.test(pointer)) {
      const remedy = 'Copy what it names into `$defs`, and refer to it as "#/$defs/name".';
      throw mistake(part, 'has a `$ref` that is not a path within the file', remedy);
    }
    let schema = this.root;
    for (const step of pointer.split('/').slice(1)) {
      const key = decodeStep(step);
      schema = schema instanceof Map ? schema.get(key) : Array.isArray(schema) ? schema[Number(key)] : undefined;
    }
    if (schema === undefined) throw mistake(part, `refers to ${oneLine(pointer)}, which is not there`, 'Correct it.');
    return { schema, pointer, above: part.above };
  }

  #listOf(parts: readonly Place<Keywords>[], depth: number): Shape {
    const isTuple = parts.some(({ schema }) => schema.has('prefixItems') || Array.isArray(schema.get('items')));
    const items = isTuple ? [] : parts.flatMap((part) => childIn(part, 'items'));
    return listOf(this.shapeOf(items, depth + 1));
  }

  #objectOf(parts: readonly Place<Keywords>[], choices: readonly Place<Keywords>[][], depth: number): Shape {
    const properties = new Map<string, Place[]>();
    for (const [name, place] of parts.flatMap((part) => membersIn(part, 'properties'))) {
      properties.set(name, [...(properties.get(name) ?? []), place]);
    }
    const shapes = new Map([...properties].map(([name, places]) => [name, this.shapeOf(places, depth + 1)]));
    // A field of any alternative may occur.
    for (const [name, place] of choices.flat().flatMap((part) => membersIn(part, 'properties'))) {
      if (properties.has(name)) continue;
      const shape = this.shapeOf([place], depth + 1);
      shapes.set(name, unionOf(shapes.get(name) ?? shape, shape));
    }
    const others = parts
      .flatMap((part) => [
        ...childIn(part, 'additionalProperties').filter(({ schema }) => !saysNothing(schema)),
        ...membersIn(part, 'patternProperties').map(([, place]) => place),
      ])
      .map((place) => this.shapeOf([place], depth + 1));
    if (others.length > 0 && depth > 0) return mapOf(TEXT, [...others, ...shapes.values()].reduce(unionOf));
    return shapes.size > 0 ? structOf([...shapes]) : ANY_JSON;
  }
}

function saysNothing(schema: unknown): boolean {
  return typeof schema === 'boolean' || (schema instanceof Map && schema.size === 0);
}

/** The types other than null that a schema allows, if it says. */
function typesOf(part: Place<Keywords>): string[] | undefined {
  const { schema } = part;
  const values = schema.has('const') ? [schema.get('const')] : schema.get('enum');
  const listed = Array.isArray(values) ? values.map(typeOfValue) : undefined;
  // YAML reads a bare `null` as no string.
  const types = schema.has('type') ? [schema.get('type')].flat().map((type) => type ?? 'null') : listed;
  if (types?.some((type) => !TYPES.includes(type as string))) {
    throw mistake(part, 'has an unknown `type`', `Use one of ${TYPES.join(', ')}.`);
  }
  return types?.filter((type): type is string => type !== 'null');
}

function typeOfValue(value: unknown): string {
  if (value === null) return 'null';
  if (typeof value === 'object') return Array.isArray(value) ? 'array' : 'object';
  return typeof value === 'bigint' ? 'integer' : typeof value;
}

/** The one type that all the parts allow, `any` if there is not exactly one, or undefined if none of them says. */
function typeOf(parts: readonly Place<Keywords>[]): string | undefined {
  const lists = parts.map(typesOf).filter((types) => types !== undefined);
  if (lists.length === 0) return undefined;
  const allows = (types: string[], type: string): boolean =>
    types.includes(type) || (type === 'integer' && types.includes('number'));
  return oneOf(TYPES.filter((type) => lists.every((types) => allows(types, type))));
}

function commonType(choices: readonly Place<Keywords>[][]): string {
  return oneOf(choices.map((parts) => typeOf(parts) ?? impliedType(parts)));
}

function oneOf(types: readonly string[]): string {
  const distinct = new Set(types);
  if (distinct.has('number')) distinct.delete('integer');
  return distinct.size === 1 ? [...distinct][0]! : 'any';
}

function impliedType(parts: readonly Place<Keywords>[]): string {
  const has = (keyword: string): boolean => parts.some(({ schema }) => schema.has(keyword));
  return ['properties', 'additionalProperties', 'patternProperties'].some(has)
    ? 'object'
    : has('items')
      ? 'array'
      : 'any';
}

function integerWithin(parts: readonly Place<Keywords>[]): Shape {
  const bounds = (keyword: string): (bigint | number)[] =>
    parts.map(({ schema }) => schema.get(keyword)).filter((it) => typeof it === 'bigint' || typeof it === 'number');
  // Programs that hold the bound in a double write 2^63 - 1 as 9223372036854776000.
  const isWide =
    parts.some(({ schema }) => schema.get('format') === 'uint64') ||
    bounds('maximum').some((bound) => Number(bound) > 2 ** 63);
  if (!isWide) return integerOf('BIGINT', 64n);
  const isUnsigned =
    bounds('maximum').length === 0 ||
    (bounds('minimum').some((bound) => bound >= 0) && bounds('maximum').some((bound) => Number(bound) <= 2 ** 64));
  return isUnsigned ? integerOf('UBIGINT', 64n) : integerOf('HUGEINT', 128n);
}

function childIn({ schema, pointer, above }: Place<Keywords>, keyword: string): Place[] {
  return schema.has(keyword) ? [{ schema: schema.get(keyword), pointer: `${pointer}/${keyword}`, above }] : [];
}

function listIn(part: Place<Keywords>, keyword: string): Place[] {
  return childIn(part, keyword).flatMap((list) => {
    if (!Array.isArray(list.schema)) throw mistake(list, 'is not a list', 'Write a list of schemas.');
    return list.schema.map((schema: unknown, index) => ({ ...list, schema, pointer: `${list.pointer}/${index}` }));
  });
}

function membersIn(part: Place<Keywords>, keyword: string): [string, Place][] {
  return childIn(part, keyword).flatMap((map) => {
    if (!(map.schema instanceof Map)) throw mistake(map, 'is not an object', 'Write a schema for each name.');
    return [...(map.schema as Keywords)].map(([key, schema]): [string, Place] => [
      String(key),
      { ...map, schema, pointer: `${map.pointer}/${String(key)}` },
    ]);
  });
}

function decodeStep(step: string): string {
  return unescape(step).replaceAll('~1', '/').replaceAll('~0', '~');
}

function mistake({ pointer }: Place, problem: string, remedy: string): Mistake {
  return new Mistake(`has a mistake: ${oneLine(pointer)} ${problem}`, remedy);
}
