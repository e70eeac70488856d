import type { Config } from '../config/config.js';
import type { TopicConfig } from '../config/kafka-config.js';
import type { Column, Database } from '../duckdb/database.js';
import { LakejoinError } from '../errors.js';
import { refuseNondeterminism } from '../sql/determinism.js';
import { type Functions, listFunctions } from '../sql/functions.js';
import { inlineDefinitions, outlineDefinitions } from '../sql/inline.js';
import { aliasOf } from '../sql/inputs.js';
import { foldCase, sameName } from '../sql/names.js';
import { bindingProblem } from '../sql/plan.js';
import { columnRef } from '../sql/scope.js';
import {
  expressionsOf,
  formatExpression,
  formatQuery,
  nodesOf,
  parseQuery,
  type QueryNode,
  tableRefsOf,
} from '../sql/syntax.js';
import { Bridge, LOOK_UP, MOVABLE_LOOK_UP } from './bridge.js';
import { ENVELOPE, type EnvelopeColumn } from './envelope.js';
import { calledName, rewriteCalls, type Site } from './query/calls.js';
import { type Copying, findCopies } from './query/copies.js';
import { integer, refusal } from './query/nodes.js';
import { namesIn, type Portion, portionsRead, TOPIC, withTopic } from './query/portions.js';
import { refuseBatchDependence } from './query/rules.js';
import { ROW, Tracer } from './query/tracing.js';
import { resultShape, topicShape } from './types/declared.js';
import type { Shape, StructShape } from './types/shape.js';

export interface BoundQuery {
  readonly topic: TopicConfig;
  readonly columns: readonly Column[];
  /** The names of the users' functions that it calls. */
  readonly functions: readonly string[];
  readonly plan: EventPlan;
}

export interface EventPlan {
  readonly shape: StructShape;
  readonly envelope: readonly EnvelopeColumn[];
  /** The query over `TOPIC`, with the message's index and the order within the message after its own columns. */
  readonly sql: string;
  readonly needsSort: boolean;
  readonly sites: readonly Site[];
  readonly results: ReadonlyMap<string, Shape>;
  readonly read: readonly Portion[];
  readonly copying: Copying;
}

const TOPIC_WORDING = {
  input: 'a message does',
  sources: 'a topic',
  remedy: "Use the message's _timestamp, or one of your own functions.",
};

/** Failures are `config` errors that call the query "it". */
export function bindQuery(
  db: Database,
  config: Pick<Config, 'topics' | 'functions'>,
  query: string,
): Promise<BoundQuery> {
  return Bridge.of(db).inTurn(() => bind(db, config, query));
}

async function bind(db: Database, config: Pick<Config, 'topics' | 'functions'>, text: string): Promise<BoundQuery> {
  const parsed = await parseQuery(db, text);
  const query = inlineDefinitions(parsed);
  if (!query)
    throw refusal('has a WITH that is recursive or very large', 'Use list functions, or a function of your own.');
  const topic = topicOf(query, config.topics);
  const shape = await topicShape(db, topic);
  const results = new Map<string, Shape>();
  for (const it of config.functions) {
    const isCalled = expressionsOf(query).some((expression) => calledName(expression, [it.name]));
    if (isCalled) results.set(it.name, await resultShape(db, config.topics, it));
  }

  const functions = withoutNames(await listFunctions(db), [...results.keys()]);
  const topicColumns = shape.fields.map(({ name }) => name);
  refuseBatchDependence(query, functions);
  const rewritten = (node: QueryNode, lookUp: string, row = columnRef(ROW)): { node: QueryNode; sites: Site[] } => {
    const copy = structuredClone(node);
    return { node: copy, sites: rewriteCalls(copy, { results, lookUp, row }) };
  };
  refuseNondeterminism(rewritten(query, MOVABLE_LOOK_UP).node, functions, [{ columns: shape.fields }], TOPIC_WORDING);
  const mentioned = namesIn(query);
  const envelope = ENVELOPE.filter(({ name }) => mentioned.has(name) && !topicColumns.some((it) => sameName(it, name)));
  const read = portionsRead(query, shape);
  const original = structuredClone(query);

  await nameItems(db, query, [...results.keys()]);
  for (const ref of tableRefsOf(query)) {
    Object.assign(ref, { alias: aliasOf(ref), table_name: TOPIC, qualified_name: { path: [TOPIC] } });
  }
  const whole = shape.fields.map((field, index) => ({ path: [index], shape: field.shape }));
  const { cte_map: definition } = await parseQuery(db, `${withTopic(shape, envelope, whole)} select 1`);
  const describe = async (node: QueryNode): Promise<Column[]> =>
    db.describe(await formatQuery(db, { ...node, cte_map: { map: [...definition.map, ...node.cte_map.map] } }));
  const [star, rowNumber] = (await parseQuery(db, 'select *, row_number() over ()')).select_list!;
  const tracer = new Tracer({
    functions,
    topicColumns,
    envelope: envelope.map(({ name }) => name),
    star: star!,
    rowNumber: rowNumber!,
    describe: (node) => describe(rewritten(node, MOVABLE_LOOK_UP, integer(0)).node),
  });

  const bindWith = async (lookUp: string): Promise<{ sql: string; columns: Column[]; sites: Site[] }> => {
    const { node, sites } = rewritten(query, lookUp);
    const outlined = outlineDefinitions(node);
    return { columns: (await describe(outlined)).slice(0, -2), sql: await formatQuery(db, outlined), sites };
  };
  try {
    await tracer.trace(query);
    const { sql, columns, sites } = await bindWith(LOOK_UP).catch(() => bindWith(MOVABLE_LOOK_UP));
    refuseRepeatedNames(columns);
    const copying = findCopies(original, shape, columns);
    const plan = { shape, envelope, sql, needsSort: tracer.needsSort, sites, results, read, copying };
    return { topic, columns, functions: [...results.keys()], plan };
  } catch (cause) {
    if (cause instanceof LakejoinError) throw cause;
    if (results.size > 0 && bindingProblem(cause).startsWith(`Referenced column "${ROW}"`)) {
      throw refusal('calls a function where no message is in reach', 'Call it in a SELECT that reads the topic.');
    }
    const remedy = `Check its names against the types of topic ${topic.name}, and its functions against \`functions\` and DuckDB's dialect.`;
    throw new LakejoinError('config', `It cannot run: ${bindingProblem(cause)}`, remedy, { cause });
  }
}

function topicOf(query: QueryNode, topics: readonly TopicConfig[]): TopicConfig {
  const remedy = `Read one entry of \`topics\`: ${topics.map(({ name }) => name).join(', ')}.`;
  const read = tableRefsOf(query).map((ref) => {
    const topic = ref.schema_name ? undefined : topics.find(({ name }) => sameName(name, ref.table_name));
    if (!topic) throw refusal(`reads ${ref.spelling ?? ref.table_name}, which is not a topic`, remedy);
    return topic;
  });
  const [topic, other] = new Set(read);
  if (!topic) throw refusal('reads no topic', remedy);
  if (other) throw refusal(`reads two topics, ${topic.name} and ${other.name}`, 'Give each a query of its own.');
  return topic;
}

/** A user's function hides DuckDB's of the same name. */
function withoutNames(functions: Functions, names: readonly string[]): Functions {
  const without = (set: ReadonlySet<string>): Set<string> =>
    new Set([...set].filter((it) => !names.some((name) => sameName(name, it))));
  return {
    aggregates: without(functions.aggregates),
    expanding: without(functions.expanding),
    unstable: without(functions.unstable),
  };
}

/** A column without an alias is named for its text, which must be the user's. */
async function nameItems(db: Database, query: QueryNode, functions: readonly string[]): Promise<void> {
  for (const item of (nodesOf(query) as QueryNode[]).flatMap(({ select_list: items = [] }) => items)) {
    const hasCall = expressionsOf(item).some((it) => calledName(it, functions));
    if (hasCall && !item.alias && item.class !== 'STAR') item.alias = await formatExpression(db, item);
  }
}

function refuseRepeatedNames(columns: readonly Column[]): void {
  const names = new Set<string>();
  for (const { name } of columns) {
    if (names.has(foldCase(name))) throw refusal(`has two columns named ${name}`, 'Rename one with AS.');
    names.add(foldCase(name));
  }
}
