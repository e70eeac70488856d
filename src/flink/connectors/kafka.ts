import { kafkaName } from '../../config/values.js';
import { identifier, literal } from '../../duckdb/quote.js';
import type { Draft, TopicEntry } from '../draft.js';
import { all, type Place, Refusal, refuse } from '../refusal.js';
import { convert, convertLeaf, convertNested } from '../sql/casts.js';
import type { Item } from '../sql/query.js';
import { loose, plainCast, type Site, text, type Value } from '../sql/value.js';
import type { Table, TableColumn } from '../syntax/create-table.js';
import { BIGINT, INT, mapLeaves, STRING, timestamp, type Type, typeName } from '../types.js';
import { connectToKafka } from './kafka-cluster.js';
import { namesIn, type Options } from './options.js';
import { inMicroseconds } from './postgres.js';
import { requireColumns, type Source } from './source.js';

const TUNING =
  /^(sink\.(delivery-guarantee|semantic|transactional-id-prefix|parallelism|partitioner)|scan\.(parallelism|watermark\.|topic-partition-discovery\.)|properties\.(group\.id|client\.id|acks|retries|isolation\.level|auto\.|enable\.|fetch\.|max\.|batch\.|linger\.|buffer\.|compression\.|\w+\.timeout\.ms)|(value\.|key\.)?json\.(encode\.decimal-as-plain-number|decode\.json-parser\.enabled))/;
const START = 'scan.startup.mode';

/** How a table lays out its messages. */
interface Layout {
  readonly options: Options;
  readonly entry: TopicEntry;
  readonly keyFormat: string | undefined;
  readonly keyFields: readonly string[];
  readonly keyPrefix: string;
  readonly isInValue: (name: string) => boolean;
  readonly json: (key: string) => string | undefined;
}

function layoutOf(draft: Draft, table: Table): Layout {
  const options = draft.optionsOf(table);
  const keyFormat = options.word('key.format');
  const keyFields = namesIn(options.get('key.fields'), ';');
  const formatKey = options.get('format') === undefined ? 'value.format' : 'format';
  all(
    () => options.refuseAny(/^(topic-pattern|scan\.bounded\.|key\.raw\.|key\.json\.timestamp)/),
    () => options.required(formatKey) === 'json' || options.refuseChoice(formatKey, 'Only json is.'),
    () =>
      ['json', 'raw', undefined].includes(keyFormat) || options.refuseChoice('key.format', 'Only json and raw are.'),
    () => requireColumns(table, keyFields, 'option key.fields'),
    () => connectToKafka(draft, table),
  );
  const topic = options.required('topic');
  if (topic.includes(';')) options.refuse('topic', 'names several topics. Declare a table for each.');
  options.check('topic', () => kafkaName(topic));
  options.drop(TUNING);
  const name = draft.topicName(table);
  if (!draft.topics.has(name)) draft.topics.set(name, { topic });
  const hasAll = options.word('value.fields-include') !== 'except_key';
  return {
    options,
    entry: draft.topics.get(name)!,
    keyFormat,
    keyFields,
    keyPrefix: options.get('key.fields-prefix') ?? '',
    isInValue: (column) => hasAll || !keyFields.includes(column),
    json: (key) => options.word(`json.${key}`, `value.json.${key}`),
  };
}

/** The type as JSON holds it. */
function readType(type: Type): Type {
  return mapLeaves(inMicroseconds(type), (leaf) => (leaf.kind === 'bytes' ? STRING : leaf));
}

function decoded(sql: string, type: Type, site: Site): Value {
  return convertNested({ sql, type: readType(type) }, type, site, (value, to) =>
    to.kind === 'bytes' ? { sql: `from_base64(${value.sql})`, type: to } : convertLeaf(value, to, site),
  );
}

export function kafkaSource(draft: Draft, table: Table): Source {
  const { entry, keyFormat, keyPrefix, isInValue, options } = layoutOf(draft, table);
  const fields = table.columns.flatMap((it) =>
    it.kind === 'physical' && isInValue(it.name) && !(it.type instanceof Refusal)
      ? [[it.name, readType(it.type)] as const]
      : [],
  );
  if (fields.length === 0)
    refuse(table.at, `${table.name} has no column in its messages' values that can be translated.`);
  entry.columns = new Map(fields);
  const mode = options.word(START) ?? 'group-offsets';
  if (!/^(earliest-offset|latest-offset|group-offsets)$/.test(mode))
    options.refuseChoice(START, 'A topic starts at its earliest or its latest offset.');
  const isLatest =
    mode === 'group-offsets' ? options.word('properties.auto.offset.reset') === 'latest' : mode === 'latest-offset';
  entry.start = isLatest ? 'latest' : 'earliest';
  draft.report.changes.add(
    'Only committed messages are read. A tombstone, or a value of another JSON type than its column, is rejected, where Flink skips or converts it.',
  );
  const envelope = (name: string, alias: string, at: Place): string =>
    fields.some(([field]) => field.toLowerCase() === name)
      ? refuse(at, `The column ${name} hides what this needs. Leave it out.`)
      : `${alias}.${identifier(name)}`;
  return {
    sql: identifier(draft.topicName(table)),
    physical: ({ name, at }, type, alias, site) => {
      if (isInValue(name)) return decoded(`${alias}.${identifier(name)}`, type, site);
      const key = envelope('_key', alias, at);
      if (keyFormat === 'raw' && type.kind === 'string') return { sql: key, type };
      if (keyFormat === 'raw' && type.kind === 'bytes') return { sql: `encode(${key})`, type };
      if (keyFormat !== 'json' || !['string', 'integer', 'boolean'].includes(type.kind))
        refuse(at, `A key field of ${typeName(type)} in this format is not translated.`);
      const pointer = `/${name.slice(keyPrefix.length).replaceAll('~', '~0').replaceAll('/', '~1')}`;
      return plainCast(`json_extract_string(${key}, ${literal(pointer)})`, type);
    },
    metadata: (key, alias, at) => {
      if (key === 'topic') return text(entry.topic);
      if (key === 'timestamp') return plainCast(envelope('_timestamp', alias, at), timestamp(3, true));
      return key === 'partition' || key === 'offset'
        ? { sql: envelope(`_${key}`, alias, at), type: key === 'offset' ? BIGINT : INT }
        : undefined;
    },
  };
}

/** The keys that a stream or a table takes from the topic that it reads. */
export function readerSettings(draft: Draft, source: Table, reader: string, isStream: boolean): object {
  const { options, entry, json } = layoutOf(draft, source);
  const { changes, todo } = draft.report;
  if (json('fail-on-missing-field') === 'true')
    changes.add(`A field that a message of ${source.name} lacks is null, and no error.`);
  const deadLetter = json('ignore-parse-errors') === 'true' ? `${entry.topic.slice(0, 240)}.dead` : undefined;
  if (deadLetter)
    todo.add(
      `Create the topic ${deadLetter}. It gets the whole of each message that json.ignore-parse-errors would skip or fill with nulls.`,
    );
  if ((options.word(START) ?? 'group-offsets') !== 'group-offsets') return { dead_letter: deadLetter };
  const group = options.get('properties.group.id');
  const isFree =
    isStream &&
    group !== undefined &&
    !draft.outputs.some(({ settings }) => 'group' in settings && settings.group === group);
  if (isFree) options.check('properties.group.id', () => kafkaName(group));
  if (isFree)
    todo.add(`Stop the Flink job before the stream ${reader} starts: it goes on from the offsets of the job's group.`);
  else
    changes.add(
      `${reader} starts at the ${entry.start} offset of ${source.name}, and not at those of the job's group.`,
    );
  return { dead_letter: deadLetter, group: isFree ? group : undefined };
}

/** Gives the fields of a message's value. A stream hands on the rest of a message, so the sink may only do the same. */
export function kafkaSink(draft: Draft, sink: Table, source: Table, items: readonly Item[], site: Site): Item[] {
  const [to, from] = [layoutOf(draft, sink), layoutOf(draft, source)];
  if (to.entry.topic === from.entry.topic) refuse(site.at, 'A stream cannot write the topic that it reads.');
  const valueOf = (name: string): Value => items.find((it) => it.name === name)!.value as Value;
  const originOf = (name: string): TableColumn | undefined => valueOf(name).origin as TableColumn | undefined;
  const isSameKey =
    to.keyFormat === from.keyFormat &&
    to.keyFields.length === from.keyFields.length &&
    to.keyFields.every((name, index) => {
      const own = source.columns.find((it) => it.name === from.keyFields[index])!;
      return (
        originOf(name) === own &&
        (to.keyFormat === 'raw' || name.slice(to.keyPrefix.length) === own.name.slice(from.keyPrefix.length))
      );
    });
  if (to.keyFields.length > 0 && !isSameKey)
    to.options.refuse('key.fields', "is not the key that was read. A stream hands on each message's own key.");
  const physical = sink.columns.filter((column) => {
    if (column.kind !== 'metadata' || column.isVirtual) return column.kind === 'physical';
    const origin = originOf(column.name);
    if (column.key === 'timestamp' && origin?.kind === 'metadata' && origin.key === 'timestamp') return false;
    refuse(
      column.at,
      `Writing the metadata column ${column.name} is not translated. A stream hands on each message's own timestamp and headers.`,
    );
  });
  draft.report.changes.add(
    `Messages in ${to.entry.topic} keep the key, headers and timestamp of their input. Their partition follows from that key, or else from the input's partition.`,
  );
  draft.report.todo.add(
    `Do not let Flink and lakejoin both write ${to.entry.topic}. To compare them, give lakejoin another topic.`,
  );
  const isIso = to.json('timestamp-format.standard') === 'iso-8601';
  from.json('timestamp-format.standard');
  return physical
    .filter(({ name }) => to.isInValue(name))
    .map(({ name }) => ({ name, value: encoded(valueOf(name), isIso, site) }));
}

/** Flink's JSON has a time with a space unless told otherwise, and with a Z only if it is an instant. */
function encoded(value: Value, isIso: boolean, site: Site): Value {
  const type = mapLeaves(value.type, (leaf) => (leaf.kind === 'timestamp' ? STRING : leaf));
  return convertNested(value, type, site, (part, to) => {
    if (part.type.kind !== 'timestamp') return convert(part, to, site);
    const spelled = plainCast(part.type.isInstant ? plainCast(part.sql, timestamp(6)).sql : part.sql, STRING).sql;
    const sql = isIso ? `replace(${spelled}, ' ', 'T')` : spelled;
    return part.type.isInstant ? loose(`${sql} || 'Z'`, STRING) : { sql, type: STRING };
  });
}
