/** The parts of the config's JSON Schema (draft 7). It guides an editor, and must pass all that the loader takes. */
export type JsonSchema = Readonly<Record<string, unknown>>;

/** What an editor is told of a key that holds one value. */
export interface Hint {
  readonly description: string;
  /** Holds unless the value is empty or has a variable. */
  readonly pattern?: string;
  readonly examples?: readonly string[];
}

export const NAME_PATTERN = '[A-Za-z_]\\w*';
export const DURATION_PATTERN = '(\\d+(\\.\\d+)? ?(ms|s|m|h|d) ?)+';
export const SIZE_PATTERN = '\\d+(\\.\\d+)? ?[kmgtKMGT][iI]?[bB]?';

/** An editor reads `123` and `false` as YAML's types. The loader reads them as text. */
const SCALARS = ['string', 'number', 'boolean'];

export function scalarSchema(
  { description, pattern, examples }: Hint,
  isRequired: boolean,
  fallback?: string,
): JsonSchema {
  // No number has a unit.
  const types = pattern === DURATION_PATTERN || pattern === SIZE_PATTERN ? ['string'] : SCALARS;
  return {
    description,
    type: isRequired ? types : [...types, 'null'],
    ...(pattern && { pattern: `^\\s*(${pattern})${isRequired ? '' : '?'}\\s*$|\\$\\{` }),
    ...(fallback !== undefined && { default: fallback }),
    ...(examples && { examples }),
  };
}

export function listSchema(description: string, item: JsonSchema): JsonSchema {
  return { description, anyOf: [{ type: 'array', items: item }, item, { type: 'null' }] };
}

export function sectionSchema(description: string, properties: JsonSchema, required: readonly string[]): JsonSchema {
  const presence = required.length > 0 ? { type: 'object', required } : { type: ['object', 'null'] };
  return { description, ...presence, properties, additionalProperties: false };
}

export function mapSchema(description: string, names: string, value: JsonSchema): JsonSchema {
  return {
    description,
    type: ['object', 'null'],
    propertyNames: { pattern: `^(${names})$` },
    additionalProperties: value,
  };
}
