/** The text of the config and of its query files. */
import { Document, isScalar, visit } from 'yaml';
import { comment, escaped } from '../setup/config-text.js';
import { oneLine } from '../text.js';
import { inMicroseconds } from './connectors/postgres.js';
import type { Draft, Output } from './draft.js';
import { duckdbType, STRING, type Type } from './types.js';

const SHARE_MB = 128;
const DEFAULT_SHARES = 7;
/** A comment may be an option that was switched off. */
const MAY_BE_SECRET = /pass|pwd|secret|token|credential|jaas|key['"]? *[=:]|[._-]key|:\/\/.*@|' *= *'|^\/\*\+/i;

/** A stream and a table may have the same name. */
export function queryPath({ section, name }: Output): string {
  return `${section}/${name}.sql`;
}

export function modulePath(name: string): string {
  return `./functions/${name}.mjs`;
}

/** Takes the quotes off the names that do not need them. */
export function tidied(sql: string, keywords: ReadonlySet<string>): string {
  return sql.replace(/'[^']*'|"((?:[^"]|"")*)"/g, (whole, name?: string) =>
    name !== undefined && /^[a-z_][a-z\d_]*$/.test(name) && !keywords.has(name) ? name : whole,
  );
}

export function queryText({ job }: Draft, { sql, comments }: Output, keywords: ReadonlySet<string>): string {
  const options = [...job.relations.values()].flatMap((it) => ('options' in it ? [...it.options] : []));
  const secrets = [...options, ...job.settings].flatMap(([key, { value }]) => (MAY_BE_SECRET.test(key) && value) || []);
  const lines = [...new Set(comments)]
    .filter((it) => !MAY_BE_SECRET.test(it) && !secrets.some((secret) => it.includes(secret)))
    .flatMap((it) =>
      it
        .replace(/^--|^\/\*|\*\/$/g, '')
        .trim()
        .split('\n'),
    );
  return lines.map((line) => `-- ${oneLine(line.trim())}\n`).join('') + tidied(sql, keywords);
}

/** `queryOf` gives an output's `file`, or its `query`. */
export function configText(
  draft: Draft,
  header: { name: string; schemaFile: string },
  keywords: ReadonlySet<string>,
  queryOf: (output: Output) => object,
): string {
  const { shared, sourceColumns, outputs, topics, functions, report } = draft;
  const typeText = (type: Type): string => escaped(tidied(duckdbType(type), keywords));
  const section = (name: Output['section']): [string, object][] =>
    outputs.filter((it) => it.section === name).map((it) => [it.name, { ...queryOf(it), ...it.settings }]);
  const shares = section('streams').length + 2;
  const sections = {
    topics: [...topics].map(([name, { topic, start, columns }]) => [
      name,
      { topic, start, columns: columns && new Map([...columns].map(([column, type]) => [column, typeText(type)])) },
    ]),
    functions: [...functions.values()].map(({ name, returns }) => [
      name,
      { module: modulePath(name), returns: typeText(inMicroseconds(returns ?? STRING)) },
    ]),
    tables: section('tables'),
    streams: section('streams'),
  };
  const document = new Document(
    {
      name: header.name,
      checkpoint: shared.checkpoint,
      memory: shares > DEFAULT_SHARES ? `${shares * SHARE_MB}MB` : undefined,
      source: shared.source && { ...shared.source, columns: sourceColumns.size > 0 ? sourceColumns : undefined },
      storage: shared.storage,
      kafka: shared.kafka,
      ...Object.fromEntries(
        Object.entries(sections).flatMap(([name, entries]) =>
          entries.length > 0 ? [[name, new Map(entries as [string, object][])]] : [],
        ),
      ),
    },
    { aliasDuplicateObjects: false },
  );
  visit(document, {
    Seq: (_, list) => void (list.flow = list.items.every(isScalar)),
    Pair: (index, { key, value }, path) =>
      void (path.length === 2 && !isScalar(value) && isScalar(key) && (key.spaceBefore = true)),
  });
  const todo = [...report.todo].map((it) => comment(`- ${it}`));
  return [
    comment(`yaml-language-server: $schema=${header.schemaFile}`),
    comment('Imported from Flink SQL. Before `lakejoin check`:'),
    ...todo,
    '',
    document.toString({ lineWidth: 120, flowCollectionPadding: false, singleQuote: true }),
  ].join('\n');
}
