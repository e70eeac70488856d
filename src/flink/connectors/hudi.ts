import { endpointUrl, hudiName, regionName, storageUrl } from '../../config/values.js';
import { escaped } from '../../setup/config-text.js';
import { Names } from '../../setup/proposals.js';
import type { Draft } from '../draft.js';
import { all, each, type Refusal, refuse } from '../refusal.js';
import type { Item } from '../sql/query.js';
import type { Table } from '../syntax/create-table.js';
import { INT } from '../types.js';
import { namesIn, type Options } from './options.js';
import { requireColumns } from './source.js';

const TUNING =
  /^(table\.type|index\.|compaction\.|clean\.|clustering\.|archive\.|metadata\.|read\.|hive_sync\.|changelog\.enabled|cdc\.enabled|write\.(tasks|task\.|batch\.|bucket_assign\.|index_bootstrap\.|rate\.|merge\.|log|parquet\.|precombine$|retry\.|commit\.|sort\.)|hoodie\.(embed\.|bucket\.|parquet\.|clean|compact|keep\.|metadata\.|table\.name|database\.name|datasource\.(hive_sync\.|write\.(hive_style|partitionpath\.urlencode)))|hadoop\.fs\.s3a\.)/;
const PAYLOADS = /\.(EventTimeAvro|DefaultHoodieRecord|OverwriteWithLatestAvro)Payload$/;
const PRECOMBINE = [
  'precombine.field',
  'write.precombine.field',
  'hoodie.datasource.write.precombine.field',
  'ordering.fields',
];
const ORDERING = 'operation_ts';

export interface HudiTable {
  readonly name: string;
  readonly settings: object;
  /** Gives the columns of the query, from those of the sink. */
  readonly columns: (items: readonly Item[]) => Item[];
}

/** `clocks` are the sink's columns that come from `op_ts` or from the time of processing. */
export function hudiSink(
  draft: Draft,
  table: Table,
  readsTopic: boolean,
  clocks: ReadonlyMap<string, Refusal>,
): HudiTable {
  const options = draft.optionsOf(table);
  const { changes } = draft.report;
  const listed = (declared: string[], key: string): string[] => {
    const option = namesIn(options.get(`hoodie.datasource.write.${key}.field`), ',');
    return declared.length > 0 ? declared : option;
  };
  const has = (name: string | undefined): boolean => table.columns.some((it) => it.name === name);
  const [given, partitionBy] = [listed(table.key, 'recordkey'), listed(table.partitionBy, 'partitionpath')];
  const key = given.length === 0 && has('uuid') ? ['uuid'] : given;
  const field = options.get(...PRECOMBINE) ?? (has('ts') ? 'ts' : 'no_precombine');
  const ordering = clocks.has(field)
    ? field
    : [...clocks].find(([, { problems }]) => problems.every(({ clock }) => clock === 'op_ts'))?.[0];
  const payload = options.get('payload.class', 'write.payload.class');
  const [name] = all(
    () => locate(draft, table, options),
    () => key.length > 0 || refuse(table.at, `${table.name} has no PRIMARY KEY or record key, which lakejoin needs.`),
    () =>
      requireColumns(
        table,
        [...key, ...partitionBy, ...(field === 'no_precombine' ? [] : [field])],
        'key, partitioning or precombine field',
      ),
    () => each(table.columns, (it) => options.check(`column ${it.name}`, () => hudiName(it.name))),
    () =>
      each([...clocks], ([column, refusal]) => {
        if (column !== ordering || key.includes(column) || partitionBy.includes(column)) throw refusal;
      }),
    () =>
      (options.word('write.operation') ?? 'upsert') === 'upsert' ||
      options.refuseChoice('write.operation', 'lakejoin keeps one row for each key.'),
    () =>
      payload === undefined ||
      PAYLOADS.test(payload) ||
      options.refuse('payload.class', 'merges rows in a way that is not translated.'),
    () => options.refuseAny(/^(record\.merger\.impls|hoodie\.keygen\.)/),
    () => has('_hoodie_is_deleted') && refuse(table.at, '_hoodie_is_deleted is not translated.'),
  );
  options.drop(TUNING);
  changes.add(
    'Tables are merge-on-read, with folders named column=value, and a key is unique across partitions. docs/migrating.md lists what readers may notice.',
  );
  if (options.word('hive_sync.enable', 'hive_sync.enabled') === 'true')
    draft.report.todo.add('For what hive_sync did, set `catalog`, or run `lakejoin ddl`.');

  const names = new Names();
  for (const column of table.columns) if (column.name !== ordering) names.take(column.name);
  const precombine = names.take(ordering ?? ORDERING);
  const isOrdered = has(field) && field !== ordering;
  changes.add(
    `${name}.${precombine} is the ordering column, which lakejoin fills with the time of the commit, in microseconds.`,
  );
  if (isOrdered && !readsTopic)
    changes.add(`${name}.${field} no longer decides between rows: the table equals its query.`);
  if (isOrdered && readsTopic && payload?.includes('OverwriteWithLatest'))
    changes.add(`In ${name}, the highest ${field} now wins also between commits.`);
  const arrival = readsTopic && !isOrdered ? names.take('_same_rank') : undefined;
  if (arrival)
    changes.add(
      `${name} has no precombine field, so it gets the constant ${arrival}: the latest message of the highest partition wins.`,
    );
  if (readsTopic) changes.add(`${name} also has the columns _kafka_partition and _kafka_offset.`);
  return {
    name,
    settings: {
      key,
      partition_by: partitionBy.length > 0 ? partitionBy : undefined,
      order_by: readsTopic ? (arrival ?? field) : undefined,
      precombine: precombine === ORDERING ? undefined : precombine,
    },
    columns: (items) => [
      ...items.filter((it) => it.name !== ordering),
      ...(arrival ? [{ name: arrival, value: { sql: '0', type: INT } }] : []),
    ],
  };
}

/** Sets the config's `storage`, and gives the table's name, which is also its folder's. */
function locate(draft: Draft, table: Table, options: Options): string {
  const { report, shared } = draft;
  const path = options
    .required('path')
    .replace(/^(\w+:\/\/).*@/s, '$1')
    .replace(/^s3[an]:/i, 's3:')
    .replace(/^file:(\/\/)?/i, '')
    .replace(/\/+$/, '');
  const [, parent, folder = table.name] = /^(\w+:\/\/[^/]*.*?|.*?)(?:(?:^|\/)([^/]+))?$/s.exec(path)!;
  const isS3 = path.startsWith('s3://');
  const url =
    isS3 || !/^[\w+.-]+:/.test(path)
      ? escaped(parent && parent !== '.' ? parent : './lake')
      : report.variable('LAKE_URL', 'an s3:// URL or a folder: lakejoin cannot write where the job does');
  if (!url.startsWith('${')) options.check('path', () => storageUrl(url, '.'));
  const name = draft.tableNames.take(/^[A-Za-z_]\w*$/.test(folder) ? folder : table.name);
  if (name !== table.name)
    report.changes.add(`The table ${table.name} is called ${name}, since a table has the name of its folder.`);
  const storage = { url, ...(isS3 && storeOf(draft, options)) };
  shared.storage ??= storage;
  if (name !== folder || JSON.stringify(shared.storage) !== JSON.stringify(storage)) {
    report.changes.add(`${table.name} moves to the folder ${name} under storage.url, which all tables share.`);
  }
  report.todo.add(
    'Change storage.url to a new prefix. It is now where the Flink job writes, and lakejoin refuses a folder that Flink wrote.',
  );
  return name;
}

function storeOf({ settings, report }: Draft, options: Options): object {
  const get = (key: string): string | undefined =>
    options.get(`hadoop.fs.s3a.${key}`) ?? settings.get(`fs.s3a.${key}`, `s3.${key}`);
  const [host, region, isPlain] = [get('endpoint'), get('endpoint.region'), get('connection.ssl.enabled') === 'false'];
  const endpoint =
    host && !/^(https:\/\/)?s3[\w.-]*\.amazonaws\.com\/?$/.test(host)
      ? host.includes('://')
        ? host
        : `http${isPlain ? '' : 's'}://${host}`
      : undefined;
  if (endpoint) options.check('hadoop.fs.s3a.endpoint', () => endpointUrl(endpoint));
  if (region) options.check('hadoop.fs.s3a.endpoint.region', () => regionName(region));
  report.todo.add(
    "Give S3 credentials by AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or by a role. The job's are not copied.",
  );
  return { endpoint: endpoint && escaped(endpoint), region: region || undefined };
}
