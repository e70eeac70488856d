import { postgresUrl } from '../../config/values.js';
import { identifier } from '../../duckdb/quote.js';
import type { Draft } from '../draft.js';
import { all, refuse } from '../refusal.js';
import { convert } from '../sql/casts.js';
import { plainCast, text } from '../sql/value.js';
import type { Table } from '../syntax/create-table.js';
import { duckdbType, mapLeaves, STRING, type Type } from '../types.js';
import type { Options } from './options.js';
import type { Source } from './source.js';

const TUNING =
  /^(slot\.name|decoding\.plugin\.name|changelog-mode|heartbeat\.|connect\.|connection\.|chunk-|scan\.(incremental|snapshot|lsn-commit)\.|debezium\.(slot\.|publication\.|plugin\.|max\.|poll\.|heartbeat\.|tombstones\.|snapshot\.fetch\.|database\.server\.name))/;
const FILTERS = /^debezium\.(skipped\.operations|column\.|transforms|converters|snapshot\.select\.|message\.key\.)/;

export function postgresSource(draft: Draft, table: Table): Source & { readonly path: readonly [string, string] } {
  const options = draft.optionsOf(table);
  const plainName = (key: string): string =>
    /[*+?|()[\]{}\\^,]/.test(options.required(key))
      ? options.refuse(key, 'is a pattern. Declare each table, and join them by UNION ALL.')
      : options.required(key);
  const [schema, name] = all(
    () => plainName('schema-name'),
    () => plainName('table-name'),
    () => connect(draft, table, options),
    () => options.refuseAny(FILTERS),
  );
  options.drop(TUNING);
  const { changes, todo } = draft.report;
  if (
    !['initial', 'always', 'exported'].includes(
      options.word('scan.startup.mode', 'debezium.snapshot.mode') ?? 'initial',
    )
  ) {
    changes.add(`lakejoin loads all of ${table.name} and then follows it, whatever its startup or snapshot mode was.`);
  }
  changes.add(
    "Postgres's columns are cast to their declared types. One that is declared STRING has Postgres's text, not Debezium's.",
  );
  todo.add("lakejoin makes its own slot and publication. Drop Flink's when its job is retired.");
  const constants = new Map(
    Object.entries({ database_name: options.required('database-name'), schema_name: schema, table_name: name }),
  );
  return {
    path: [schema, name],
    sql: `${identifier(schema)}.${identifier(name)}`,
    physical: (column, type, alias, site) => {
      if (!isStorable(type)) refuse(column.at, `The column ${column.name} has a type that postgres-cdc does not give.`);
      const sql = `${alias}.${identifier(column.name)}`;
      if (retype(draft, table, [schema, name, column.name], type)) return { sql, type };
      // A cast would drop the padding of a char(n), as it does in Postgres, if it could see the column's type.
      if (type.kind === 'string') return plainCast(`[${sql}][1]`, type);
      // Through its text, a number of any type is rounded as Flink does it.
      const stored = plainCast(type.kind === 'decimal' ? plainCast(sql, STRING).sql : sql, inMicroseconds(type));
      return convert(stored, type, site);
    },
    metadata: (key, _, at) => {
      if (key === 'op_ts')
        refuse(
          at,
          'op_ts is translated only as the ordering column of a Hudi table, which it cannot also filter, join, group or partition.',
          'op_ts',
        );
      return constants.has(key) ? text(constants.get(key)!) : undefined;
    },
  };
}

/** Changes are traced more quickly to a key than to a cast of it, so `source.columns` gives an integer key its type. */
function retype({ sourceColumns }: Draft, { key }: Table, path: readonly string[], type: Type): boolean {
  if (type.kind !== 'integer' || !key.includes(path[2]!) || !path.every((it) => /^[a-z_][a-z\d_]*$/.test(it)))
    return false;
  if (!sourceColumns.has(path.join('.'))) sourceColumns.set(path.join('.'), duckdbType(type));
  return sourceColumns.get(path.join('.')) === duckdbType(type);
}

function isStorable(type: Type): boolean {
  return type.kind === 'array' ? isStorable(type.item) : type.kind !== 'row' && type.kind !== 'map';
}

export function inMicroseconds(type: Type): Type {
  return mapLeaves(type, (leaf) => (leaf.kind === 'timestamp' ? { ...leaf, precision: 6 } : leaf));
}

function connect(draft: Draft, table: Table, options: Options): void {
  const [host, database, user] = all(
    () => options.required('hostname'),
    () => options.required('database-name'),
    () => options.required('username'),
  );
  const port = options.get('port') ?? '5432';
  if (!/^\d{1,5}$/.test(port)) options.refuse('port', 'is not a number.');
  if (/[@/?]/.test(host)) options.refuse('hostname', "is not a host's name.");
  draft.agree('Postgres database', [host, port, database], table);
  const encoded = (part: string): string => encodeURIComponent(part);
  const parameters = ['sslmode', 'sslrootcert', 'sslcert', 'sslkey'].flatMap((key) => {
    const value = options.get(`debezium.database.${key}`);
    return value ? `${key}=${encoded(value)}` : [];
  });
  const address = `${/^\[?[\da-f]*:[\da-f:]*\]?$/i.test(host) ? `[${host.replace(/[[\]]/g, '')}]` : encoded(host)}:${port}/${encoded(database)}`;
  const url = (password: string): string =>
    `postgres://${encoded(user)}${password}@${address}${parameters[0] ? '?' : ''}${parameters.join('&')}`;
  options.check('hostname', () => postgresUrl(url('')));
  const password =
    options.get('password') &&
    draft.report.variable('POSTGRES_PASSWORD', "Postgres's password, percent-encoded as in a URL");
  const postgres = url(password ? `:${password}` : '');
  draft.shared.source ??= { postgres };
  if (JSON.stringify(draft.shared.source) !== JSON.stringify({ postgres })) {
    draft.report.changes.add(
      `${table.name} is read with the user and the TLS settings of the first table of Postgres.`,
    );
  }
}
