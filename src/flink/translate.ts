import { hudiSink } from './connectors/hudi.js';
import { kafkaSink, readerSettings } from './connectors/kafka.js';
import { connectorOf } from './connectors/source.js';
import type { Draft, Output } from './draft.js';
import { all, attempt, each, type Problem, Refusal, refuse } from './refusal.js';
import { applySettings } from './settings.js';
import { convert } from './sql/casts.js';
import { type Item, orThrow, type Query, wrapped } from './sql/query.js';
import { bounded, type Value } from './sql/value.js';
import type { Table } from './syntax/create-table.js';
import type { Insert } from './syntax/job.js';
import { Translation } from './translation.js';

/** Fills the draft from its job, or refuses all that cannot be translated. */
export function translate(draft: Draft): void {
  const { job } = draft;
  const outcome = attempt(() =>
    all(
      () => applySettings(draft),
      () => translateInserts(draft),
    ),
  );
  const problems: Problem[] = [...job.problems, ...(outcome instanceof Refusal ? outcome.problems : [])];
  if (problems.length === 0 && job.inserts.length === 0)
    problems.push({ ...draft.settings.at, text: 'The job has no INSERT INTO. Name the file that has it too.' });
  if (problems.length === 0) return noteWhatIsLeftOut(draft);
  // A statement that was refused early may have hidden its tables.
  all(
    () => each(problems, (problem) => orThrow(new Refusal([problem]))),
    () =>
      each(
        draft.tables.filter(({ options }) => options.has('connector')),
        (table) => connectorOf(draft, table),
      ),
  );
}

function translateInserts(draft: Draft): void {
  const bySink = new Map<Table, Insert[]>();
  const group = (insert: Insert): void => {
    const sink = draft.job.lookUp(insert.into, insert.namespace);
    if (sink.kind !== 'table') refuse(insert.at, `${sink.name} is a view, and cannot be written.`);
    bySink.set(sink, [...(bySink.get(sink) ?? []), insert]);
  };
  all(
    () => each(draft.job.inserts, group),
    () =>
      each([...bySink], ([sink, inserts]) =>
        sink.options.get('connector')?.value === 'hudi'
          ? addTable(draft, sink, inserts)
          : each(inserts, (it) => addStream(draft, sink, it)),
      ),
  );
}

function addTable(draft: Draft, sink: Table, inserts: readonly Insert[]): void {
  connectorOf(draft, sink);
  const translation = new Translation(draft);
  const { at } = inserts[0]!;
  const rows = attempt(() => each(inserts, (insert) => rowsFor(sink, insert, translation)).flat());
  const topic = [...translation.sources.keys()].find((table) => connectorOf(draft, table) === 'kafka');
  const selects = rows instanceof Refusal ? [] : rows;
  const clocks = new Map(
    selects.flatMap(({ items }) =>
      items.flatMap(({ name, value }) => (value instanceof Refusal ? [[name, value] as const] : [])),
    ),
  );
  // One row is kept for each key, so a DISTINCT at the top of a topic's query has nothing to do.
  const distincts = topic ? selects.filter(({ isDistinct }) => isDistinct).length : 0;
  const isNeedless = distincts === translation.spans.length;
  if (isNeedless) translation.spans.length = 0;
  const [, , table] = all(
    () => orThrow(rows),
    () => checkSources(translation, topic),
    () => hudiSink(draft, sink, topic !== undefined, clocks),
  );
  if (translation.sources.size === 0) refuse(at, 'An INSERT that reads no table is not translated.');
  if (inserts.length > 1 && !topic)
    draft.report.changes.add(
      `The INSERTs into ${sink.name} are one UNION ALL. A key that two of them give stops the table.`,
    );
  const query = selects.map((it) => ({
    ...it,
    operator: it === selects[0] ? '' : it.operator || 'union all',
    isDistinct: it.isDistinct && !topic,
    items: table.columns(it.items),
  }));
  const settings = { ...table.settings, ...(topic && readerSettings(draft, topic, table.name, false)) };
  addOutput(draft, translation, query, { section: 'tables', name: table.name, settings, at });
}

function addStream(draft: Draft, sink: Table, insert: Insert): void {
  const translation = new Translation(draft);
  const { at } = insert;
  const sourceOf = (): Table | undefined =>
    [...translation.sources.keys()].find((it) => connectorOf(draft, it) === 'kafka');
  const [connector, rows] = all(
    () => connectorOf(draft, sink),
    () => rowsFor(sink, insert, translation),
    () => sourceOf() && checkSources(translation, sourceOf()),
  );
  if (connector !== 'kafka') refuse(at, `${sink.name} is a table of ${connector}, and cannot be written.`);
  const source = sourceOf() ?? refuse(at, 'Only a topic can be written to a topic. Postgres goes to a Hudi table.');
  each(
    rows.flatMap(({ items }) => items),
    ({ value }) => orThrow(value),
  );
  const query = rows.map((it) => ({ ...it, items: kafkaSink(draft, sink, source, it.items, translation.site(at)) }));
  // A stream has the name of its entry in `topics`, so a second one needs another entry.
  const first = draft.topicName(sink);
  const name = draft.outputs.some((it) => it.section === 'streams' && it.name === first)
    ? draft.topicNames.take(first)
    : first;
  if (name !== first) draft.topics.set(name, { topic: draft.topics.get(first)!.topic });
  addOutput(draft, translation, query, {
    section: 'streams',
    name,
    settings: readerSettings(draft, source, name, true),
    at,
  });
}

function addOutput(
  draft: Draft,
  translation: Translation,
  query: Query,
  output: Pick<Output, 'section' | 'name' | 'settings' | 'at'>,
): void {
  const { comments, postgres } = translation;
  draft.outputs.push({ ...output, sql: translation.sqlOf(query), comments, postgres });
}

/** The INSERT's rows with the sink's columns, which are matched by position. */
function rowsFor(sink: Table, insert: Insert, translation: Translation): Query {
  const translated = translation.query(insert);
  const query = translated.every(({ operator }) => operator === '' || operator === 'union all')
    ? translated
    : [wrapped(translated)];
  const columns = sink.columns
    .filter((it) => it.kind !== 'computed')
    .filter((it) => it.kind === 'physical' || !it.isVirtual);
  const names = insert.columns ?? columns.map(({ name }) => name);
  const stray = names.find((name, index) => !columns.some((it) => it.name === name) || names.indexOf(name) < index);
  if (stray !== undefined) refuse(insert.at, `${sink.name} has no column ${stray} to write, or it is named twice.`);
  const { length } = query[0]!.items;
  if (length !== names.length)
    refuse(insert.at, `The query has ${length} columns, and ${sink.name} takes ${names.length}.`);
  return query.map((select) => ({
    ...select,
    items: each(columns, ({ name, type }): Item => {
      const value =
        select.items[names.indexOf(name)]?.value ?? ({ sql: 'null', type: { kind: 'null' } } satisfies Value);
      if (value instanceof Refusal && value.isClock) return { name, value };
      const site = translation.site(insert.at);
      return { name, value: bounded(convert(orThrow(value), orThrow(type), site), insert.at) };
    }),
  }));
}

function checkSources({ sources, spans, calls, merged }: Translation, topic: Table | undefined): void {
  if (topic) {
    all(
      () =>
        each(
          [...sources],
          ([table, at]) =>
            table === topic || refuse(at, `A query over the topic ${topic.name} cannot also read ${table.name}.`),
        ),
      () =>
        each(spans, ({ what, at }) =>
          refuse(at, `${what} over a topic is not translated: each message is handled alone.`),
        ),
    );
    return;
  }
  const isCounted = spans.some(({ what }) => ['COUNT', 'SUM', 'AVG'].includes(what));
  all(
    () =>
      each(calls, ({ what, at }) =>
        refuse(
          at,
          `The function ${what} cannot be called over Postgres. Only a query over a topic can call your own code.`,
        ),
      ),
    () =>
      each(isCounted ? merged : [], (at) =>
        refuse(at, 'op_ts in a DISTINCT or a UNION is not translated beside an aggregate.'),
      ),
  );
}

function noteWhatIsLeftOut({ job, tables, options, functions, settings, report }: Draft): void {
  for (const table of tables)
    if (!options.has(table)) report.changes.add(`The table ${table.name} is left out: no INSERT uses it.`);
  for (const it of job.functions.values())
    if (!functions.has(it)) report.changes.add(`The function ${it.name} is left out: no INSERT calls it.`);
  for (const { file, line, word } of job.skipped)
    report.changes.add(`The ${word} statement at ${file}:${line} is left out.`);
  for (const it of [settings, ...options.values()]) it.listLeftovers(report);
}
