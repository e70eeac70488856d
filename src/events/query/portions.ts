/** Which parts of a message DuckDB must get. The less it parses, the quicker it is. */
import { identifier, literal } from '../../duckdb/quote.js';
import { columnUsage } from '../../sql/inputs.js';
import { foldCase, sameName } from '../../sql/names.js';
import { expressionsOf, type QueryNode, tableRefsOf } from '../../sql/syntax.js';
import { FEED } from '../bridge.js';
import type { EnvelopeColumn } from '../envelope.js';
import type { Field, Shape, StructShape } from '../types/shape.js';
import { ROW } from './tracing.js';

export const TOPIC = '_lj_topic';

/** A column, or a field of a struct within it. */
export interface Portion {
  /** The indexes of the fields that lead to it. */
  readonly path: readonly number[];
  readonly shape: Shape;
}

/** Every name that some expression may mean as a column, in lower case. */
export function namesIn(tree: unknown): Set<string> {
  return new Set(pathsIn(tree).flat().map(foldCase));
}

/** The portions that the query may read. None lies within another. */
export function portionsRead(query: QueryNode, { fields }: StructShape): Portion[] {
  const blanked = structuredClone(query);
  for (const it of expressionsOf(blanked)) if ((it.column_names?.length ?? 0) > 1) it.column_names = [];
  const wholeUsages = tableRefsOf(blanked).map((ref) => columnUsage(blanked, ref));
  // Any name of a path may be the column's, since those before it may be a table's.
  const paths = pathsIn(query).flatMap((path) => path.map((_, start) => path.slice(start)));
  const unnamed = fields.filter(({ name }) => wholeUsages.some((uses) => uses(name))).map(({ name }) => [name]);
  return portionsAlong([...paths, ...unnamed], fields, []);
}

/** Defines `TOPIC` over the feed. What is not `read` is null, or left out of its struct. */
export function withTopic(
  { fields }: StructShape,
  envelope: readonly EnvelopeColumn[],
  read: readonly Portion[],
): string {
  const fed = [
    ...read.map(({ shape }, index) => `"${index}" ${shape.sql}`),
    ...envelope.map(({ name, type }) => `${name} ${type}`),
    'i INTEGER',
  ];
  const valueSql = (shape: Shape, path: readonly number[]): string | undefined => {
    const within = read.findIndex((portion) => path.every((step, at) => portion.path[at] === step));
    if (within < 0) return undefined;
    if (shape.kind !== 'struct' || read[within]!.path.length === path.length) return `fed."${within}"`;
    const members = shape.fields.flatMap((field, index) => {
      const sql = valueSql(field.shape, [...path, index]);
      return sql ? `${identifier(field.name)} := ${sql}` : [];
    });
    return `struct_pack(${members.join(', ')})`;
  };
  const columns = [
    ...fields.map(
      ({ name, shape }, index) => `${valueSql(shape, [index]) ?? `null::${shape.sql}`} as ${identifier(name)}`,
    ),
    ...envelope.map(({ name }) => `fed.${name} as ${name}`),
    `fed.i as ${ROW}`,
  ];
  const type = literal(JSON.stringify(`STRUCT(${fed.join(', ')})[]`));
  return `with ${TOPIC} as (
    select ${columns.join(', ')} from (select unnest(from_json_strict(${FEED}(), ${type})) as fed))`;
}

function pathsIn(tree: unknown): string[][] {
  return expressionsOf(tree).map((it) => {
    // `meta.*` and `comment.upper()`.
    if (it.relation_name) return [it.relation_name];
    if (it.class === 'FUNCTION') return (it.qualified_name as { path: string[] }).path.slice(0, -1);
    return it.column_names ?? [];
  });
}

function portionsAlong(
  paths: readonly (readonly string[])[],
  fields: readonly Field[],
  above: readonly number[],
): Portion[] {
  return fields.flatMap(({ name, shape }, index) => {
    const rests = paths.filter(([first]) => sameName(first, name)).map((path) => path.slice(1));
    if (rests.length === 0) return [];
    const path = [...above, index];
    const inner = shape.kind === 'struct' ? shape.fields : [];
    const goesOn = rests.every(([next]) => inner.some((field) => sameName(field.name, next)));
    return goesOn ? portionsAlong(rests, inner, path) : { path, shape };
  });
}
