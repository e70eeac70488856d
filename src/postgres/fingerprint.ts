import { type CatalogColumn, type CatalogTable, displayName, holdsOneLabel } from './catalog.js';

/** What we must notice about the catalog, because Postgres changes rows or drops events without telling the stream. */
export interface Fingerprint {
  /** The publication's version. */
  readonly publication: string;
  /** Its name, if someone else keeps it. */
  readonly sharedPublication?: string | undefined;
  readonly tables: Readonly<Record<string, TablePrint>>;
}

interface TablePrint {
  readonly oid: number;
  readonly file: number;
  readonly key: string;
  readonly columns: Readonly<Record<string, ColumnPrint>>;
  /** By OID. */
  readonly partitions: Readonly<Record<string, { readonly storage: string; readonly isBornEmpty: boolean }>>;
}

interface ColumnPrint {
  readonly shape: string;
  readonly version: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly holdsOneLabel: boolean;
}

/** What the stream has shown of the catalog. */
export interface Sightings {
  /** Every partition of our tables that it has described. */
  readonly relationOids: ReadonlySet<number>;
  /** The values of enum columns. */
  readonly labels: readonly { readonly table: string; readonly column: string; readonly label: string }[];
}

export function printTable(table: CatalogTable, used: readonly CatalogColumn[]): [string, TablePrint] {
  const columns = used.map((column): [string, ColumnPrint] => {
    const { name, number, typeOid, modifier, generated, version, type } = column;
    const shape = `${number} ${typeOid} ${modifier} ${generated}`;
    return [name, { shape, version, labels: type.labels, holdsOneLabel: holdsOneLabel(column) }];
  });
  const partitions = table.descendants.map(
    ({ oid, file, attachment, isBornEmpty, key }) =>
      [oid, { storage: `${file} ${attachment} ${key?.join()}`, isBornEmpty: isBornEmpty && key !== null }] as const,
  );
  const { oid, file } = table;
  const key = JSON.stringify([table.key, table.keyOid]);
  return [
    displayName(table),
    { oid, file, key, columns: Object.fromEntries(columns), partitions: Object.fromEntries(partitions) },
  ];
}

/** Says what has made the stream insufficient, if anything has. */
export function breakingChange(before: Fingerprint, after: Fingerprint): string | undefined {
  for (const name of new Set([...Object.keys(before.tables), ...Object.keys(after.tables)])) {
    const change = tableChange(before.tables[name], after.tables[name]);
    if (change) return `the table ${name} ${change}`;
  }
  if (before.sharedPublication !== after.sharedPublication) return 'source.publication has changed';
  if (before.publication === after.publication) return undefined;
  return `the publication was edited${after.sharedPublication ? ', or a table may have left it for a while' : ''}`;
}

/** Says what came and went between two looks at the catalog, if the stream saw anything of the kind. */
export function passingChange({ relationOids, labels }: Sightings, { tables }: Fingerprint): string | undefined {
  const known = new Set(
    Object.values(tables).flatMap(({ oid, partitions }) => [oid, ...Object.keys(partitions).map(Number)]),
  );
  if ([...relationOids].some((oid) => !known.has(oid))) return 'a partition was dropped or detached';
  const renamed = labels.find(({ table, column, label }) =>
    Object.values(tables[table]!.columns[column]!.labels).every((it) => it.slice(it.indexOf(' ') + 1) !== label),
  );
  return renamed && `the table ${renamed.table} had the type of its column ${renamed.column} altered`;
}

function tableChange(before: TablePrint | undefined, after: TablePrint | undefined): string | undefined {
  if (!before) return 'is new';
  if (!after) return 'is gone';
  if (before.oid !== after.oid) return 'was replaced';
  if (before.key !== after.key) return 'has another key';
  for (const name of new Set([...Object.keys(before.columns), ...Object.keys(after.columns)])) {
    const [old, now] = [before.columns[name], after.columns[name]];
    if (!old || !now) return `${old ? 'lost' : 'gained'} the column ${name}`;
    // A new file alone is a TRUNCATE or a VACUUM FULL, and a new version alone is a change such as SET NOT NULL.
    const isRewritten = before.file !== after.file && old.version !== now.version;
    if (old.shape !== now.shape || isRewritten) return `had its column ${name} altered`;
    const isRenamed = Object.entries(old.labels).some(([id, label]) => now.labels[id] !== label);
    // A new label may have been used and renamed already. `passingChange` sees that, but not inside a larger value.
    const mayBeRenamed = !now.holdsOneLabel && Object.keys(now.labels).some((id) => !(id in old.labels));
    if (isRenamed || mayBeRenamed) return `had the type of its column ${name} altered`;
  }
  for (const [oid, { storage }] of Object.entries(before.partitions)) {
    if (after.partitions[oid]?.storage !== storage) return 'had a partition detached, truncated or rewritten';
  }
  const isAttached = Object.entries(after.partitions).some(([oid, it]) => !before.partitions[oid] && !it.isBornEmpty);
  return isAttached ? 'had a partition attached' : undefined;
}
