import { type CatalogColumn, type CatalogTable, displayName } from './catalog.js';

/** What we must notice about the catalog, because Postgres changes rows or drops events without telling the stream. */
export interface Fingerprint {
  readonly publication: string;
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
}

export function printTable(table: CatalogTable, used: readonly CatalogColumn[]): [string, TablePrint] {
  const columns = used.map(({ name, number, typeOid, modifier, generated, version, type }): [string, ColumnPrint] => [
    name,
    { shape: `${number} ${typeOid} ${modifier} ${generated}`, version, labels: type.labels },
  ]);
  const partitions = table.descendants.map(
    ({ oid, file, attachment, isBornEmpty, key }) =>
      [oid, { storage: `${file} ${attachment} ${key?.join()}`, isBornEmpty: isBornEmpty && key !== null }] as const,
  );
  const { oid, file } = table;
  const key = JSON.stringify(table.key);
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
  return before.publication === after.publication ? undefined : 'the publication was edited';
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
    if (isRenamed) return `had the type of its column ${name} altered`;
  }
  for (const [oid, { storage }] of Object.entries(before.partitions)) {
    if (after.partitions[oid]?.storage !== storage) return 'had a partition detached, truncated or rewritten';
  }
  const isAttached = Object.entries(after.partitions).some(([oid, it]) => !before.partitions[oid] && !it.isBornEmpty);
  return isAttached ? 'had a partition attached' : undefined;
}
