/** The types that the config declares for topics and for the results of functions. */
import type { FunctionConfig, TopicConfig } from '../../config/kafka-config.js';
import { Mistake } from '../../config/mistake.js';
import { readTextFile } from '../../config/text-file.js';
import type { Database } from '../../duckdb/database.js';
import { LakejoinError } from '../../errors.js';
import { type DuckDBType, DuckDBTypeId } from '../../packages/duckdb.js';
import { sameName } from '../../sql/names.js';
import { parseQuery } from '../../sql/syntax.js';
import { readJsonSchema } from './json-schema.js';
import { ANY_JSON, integerOf, listOf, mapOf, MAX_TYPE_DEPTH, type Shape, structOf, type StructShape } from './shape.js';

const INTEGER_BITS: Readonly<Record<string, bigint>> = {
  TINYINT: 8n,
  SMALLINT: 16n,
  INTEGER: 32n,
  BIGINT: 64n,
  HUGEINT: 128n,
};
const TIMESTAMP_SCALES: Readonly<Record<string, number>> = {
  TIMESTAMP_S: 0,
  TIMESTAMP_MS: 3,
  TIMESTAMP: 6,
  'TIMESTAMP WITH TIME ZONE': 6,
  TIMESTAMP_NS: 9,
};
const PLAIN_KINDS = ['boolean', 'double', 'float', 'uuid', 'date', 'time'] as const;
const TYPE_REMEDY = 'Write a type such as VARCHAR, BIGINT[] or STRUCT(id BIGINT, tags MAP(VARCHAR, VARCHAR)).';

export async function topicShape(db: Database, { name, schema, columns = {} }: TopicConfig): Promise<StructShape> {
  if (schema !== undefined) {
    return about(`The schema of topic ${name}, ${schema},`, async () =>
      readJsonSchema(await readTextFile(schema, "Name a JSON Schema file, relative to the config's folder.")),
    );
  }
  const members: [string, Shape][] = [];
  for (const [column, type] of Object.entries(columns)) {
    members.push([column, await about(`The type of ${name}.${column}`, () => shapeOfText(db, type, TYPE_REMEDY))]);
  }
  if (members.length > 0) return structOf(members);
  throw new LakejoinError(
    'config',
    `Topic ${name} has no types.`,
    `Give \`topics.${name}\` a \`schema\` or \`columns\`.`,
  );
}

export async function resultShape(
  db: Database,
  topics: readonly TopicConfig[],
  { name, returns }: FunctionConfig,
): Promise<Shape> {
  const subject = `\`functions.${name}.returns\``;
  const path = splitPath(returns);
  const topic = topics.find((it) => sameName(it.name, path[0]));
  const asType = (): Promise<Shape> =>
    about(subject, () => shapeOfText(db, returns, `${TYPE_REMEDY} Or write the path of a column: topic.column.field.`));
  if (!topic) return asType();
  const whole = (): Promise<Shape> => topicShape(db, topic);
  if (path.length === 1) return asType().catch(whole);
  let shape = await whole();
  for (const step of path.slice(1)) {
    const fields = shape.kind === 'struct' ? shape.fields : [];
    const field = fields.find((it) => sameName(it.name, step));
    // Any key stands for a map's values.
    if (shape.kind === 'map') {
      shape = shape.item;
      continue;
    }
    if (!field) {
      const remedy =
        fields.length > 0 ? `Name one of ${fields.map((it) => it.name).join(', ')}.` : 'End the path sooner.';
      throw new LakejoinError('config', `${subject} names ${step}, which topic ${topic.name} lacks there.`, remedy);
    }
    shape = field.shape;
  }
  return shape;
}

/** The names in `a.b."c.d"`, or none if it is no path. */
function splitPath(text: string): string[] {
  const steps = text.trim().match(/"(?:[^"]|"")+"|[^."]+/g) ?? [];
  if (steps.join('.') !== text.trim()) return [];
  return steps.map((step) => (step.startsWith('"') ? step.slice(1, -1).replaceAll('""', '"') : step));
}

async function shapeOfText(db: Database, text: string, remedy: string): Promise<Shape> {
  const sql = `select cast(null as ${text}\n)`;
  const query = await parseQuery(db, sql).catch(() => undefined);
  const [cast, ...others] = query?.select_list ?? [];
  const hasClauses = query?.from_table?.type !== 'EMPTY' || query.where_clause || query.modifiers.length > 0;
  const isCast = cast?.class === 'CAST' && cast.child?.class === 'CONSTANT' && others.length === 0 && !hasClauses;
  const [column] = isCast ? await db.describe(sql).catch(() => []) : [];
  if (!column) throw new Mistake('is not a type of DuckDB', remedy);
  return shapeOfType(column.type, 1);
}

function shapeOfType(type: DuckDBType, depth: number): Shape {
  if (depth > MAX_TYPE_DEPTH) {
    throw new Mistake(`is nested more than ${MAX_TYPE_DEPTH} deep`, 'Give the inner part the type JSON.');
  }
  if (type.alias === 'JSON') return ANY_JSON;
  const sql = type.toString();
  const bits = INTEGER_BITS[sql.replace(/^U/, '')];
  if (bits) return integerOf(sql, bits);
  const scale = TIMESTAMP_SCALES[sql];
  if (scale !== undefined) return { kind: 'timestamp', sql, scale };
  const kind = sql === 'VARCHAR' ? 'text' : PLAIN_KINDS.find((it) => it === sql.toLowerCase());
  if (kind) return { kind, sql };
  if (type.typeId === DuckDBTypeId.DECIMAL) {
    return { kind: 'decimal', sql, whole: type.width - type.scale, scale: type.scale };
  }
  if (type.typeId === DuckDBTypeId.ENUM) return { kind: 'enum', sql, values: type.values };
  if (type.typeId === DuckDBTypeId.LIST) return listOf(shapeOfType(type.valueType, depth + 1));
  if (type.typeId === DuckDBTypeId.STRUCT && type.entryNames.some(Boolean)) {
    return structOf(type.entryNames.map((name, at) => [name, shapeOfType(type.entryTypes[at]!, depth + 1)]));
  }
  if (type.typeId === DuckDBTypeId.MAP) {
    const key = shapeOfType(type.keyType, depth + 1);
    if (key.kind === 'text' || key.kind === 'integer') return mapOf(key, shapeOfType(type.valueType, depth + 1));
    throw new Mistake(`has a map with keys of type ${key.sql}`, 'Give the keys the type VARCHAR, or an integer type.');
  }
  throw new Mistake(`uses ${sql}, which JSON has no form for`, 'Use VARCHAR or JSON, and convert it in the query.');
}

async function about<Result>(subject: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof Mistake ? new LakejoinError('config', `${subject} ${error.problem}.`, error.remedy) : error;
  }
}
